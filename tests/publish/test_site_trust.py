import shlex
import socket

import pytest
from playwright.sync_api import expect

SHOP = """
    orders:
      type: csv
      filepath: orders.csv
      columns: {id: {unique: true}, qty: {min: 1, severity: warning}, who: {references: people.who}}
    people: {type: csv, filepath: people.csv, columns: {who: {required: true}}}
    totals: {type: csv, owner: finance, sql: "select who, sum(qty) as qty from orders group by who"}
"""


@pytest.fixture
def shop(project):
    project.declare(SHOP)
    project.write("orders.csv", "id,qty,who\n1,2,hush-ann\n2,3,hush-bob\n")
    project.write("people.csv", "who,age\nhush-ann,30\nhush-bob,40\n")
    return project


def outcomes(page):
    return dict(each.locator("span").all_text_contents() for each in page.locator(".outcomes li").all())


def test_a_page_follows_builds_and_tests(visit, shop):
    page = visit(shop.open().docs(), "#/dataset?name=orders")
    assert set(outcomes(page).values()) == {"never tested"}

    shop.run("scan")
    shop.run("build")
    shop.commit()
    site = shop.open().docs()
    page.reload()
    assert set(outcomes(page).values()) == {"held"}
    expect(page.locator(".trust")).to_contain_text("Scanned")
    expect(page.locator(".written code")).to_have_text(shop.git("rev-parse", "HEAD")[:12])
    expect(page.locator(".written")).not_to_contain_text("uncommitted")
    page.goto(f"{site.as_uri()}#/dataset?name=totals")
    expect(page.locator(".trust .verdict")).to_have_text("fresh")
    expect(page.locator(".trust")).to_contain_text("Built")

    shop.write("orders.csv", "id,qty,who\n1,0,hush-ann\n1,3,hush-bob\n")
    shop.run("check", code=1)
    assert "hush" not in shop.open().docs().read_text("utf-8")
    page.reload()
    expect(page.locator(".trust")).to_contain_text("An input changed")
    expect(page.locator(".written")).to_contain_text("with uncommitted changes")
    page.goto(f"{site.as_uri()}#/?state=stale")
    expect(page.locator(".results .name")).to_have_text(["totals"])
    page.goto(f"{site.as_uri()}#/?rules=failed")
    page.get_by_role("link", name="orders", exact=True).click()
    expect(page.locator("h1")).to_have_text("orders")
    found = outcomes(page)
    assert (found["id: unique"], found["qty: min"]) == ("failed", "warned")
    assert found["who: references"] == "no failure found"


def test_absent_data_and_servers_are_unknown(visit, project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project.declare(f"""
            gone: {{type: csv}}
            far: {{type: csv, filepath: "http://127.0.0.1:{silent.getsockname()[1]}/far.csv"}}
            tool: {{type: external}}
            a: {{type: csv, sql: select * from gone}}
            b: {{type: csv, sql: select * from far}}
        """)
        site = project.open().docs()
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert site.read_text("utf-8").count('"state":"unknown"') == 5
    assert "not asked" in site.read_text("utf-8")
    project.run("docs", "--remote")
    assert "could not be reached" in site.read_text("utf-8")
    expect(visit(site, "#/?state=unknown").locator(".results .name")).to_have_count(5)


def test_declared_keys_are_listed_and_others_counted(visit, project):
    project.declare("""
        sales: {type: csv, filepath: "sales/{region}.csv", keys: [north, south]}
        visits: {type: csv, filepath: "visits/{who}.csv", freshness: {column: day, warn_after: 1d}}
    """)
    for file in ("sales/north", "visits/hush-ann", "visits/hush-bob"):
        project.write(f"{file}.csv", "day,n\n2020-01-31,1\n")
    site = project.open().docs()
    assert "hush" not in site.read_text("utf-8")
    page = visit(site, "#/dataset?name=sales")
    expect(page.locator(".partitions .line")).to_contain_text(["with datanorth", "without datasouth"])
    page.goto(f"{site.as_uri()}#/dataset?name=visits")
    expect(page.locator(".partitions")).to_contain_text("2 partitions with data")
    expect(page.locator(".trust .verdict")).to_have_text("stale")


def test_copied_lines_run_and_columns_name_owners_and_referrers(visit, shop):
    shop.run("scan")
    site = shop.open().docs()
    page = visit(site, "#/dataset?name=people", permissions=["clipboard-read", "clipboard-write"])
    expect(page.get_by_role("table")).to_contain_text("referred to by orders.who")
    page.get_by_role("button", name="Copy the Shell lines").click()
    expect(page.locator("#status")).to_have_text("Copied")
    assert "hush-ann" in shop.run(*shlex.split(page.evaluate("navigator.clipboard.readText()"))[1:]).out
    scope = {}
    exec(page.locator(".copyable code").first.text_content(), scope)
    assert list(scope["data"]["age"]) == [30, 40]
    page.goto(f"{site.as_uri()}#/dataset?name=orders&column=qty")
    expect(page.locator("aside .owner")).to_have_text(["finance"])


def test_descriptions_are_markdown_with_safe_links_only(visit, project):
    project.declare("""
        a:
          type: csv
          filepath: data/a.csv
          description: |
            **Net** of `tax`, see [the guide](http://127.0.0.1/guide) or http://127.0.0.1/faq.

            - [bad](javascript:alert(1)) <b>raw</b> [file](data:text/html,x)
            - ![chart](http://127.0.0.1/chart.png)
          columns: {x: {description: "[Ask](mailto:data@shop.invalid)"}}
        copy: {type: csv, sql: select x as y from a}
    """)
    project.write("data/a.csv", "x\n1\n")
    project.run("scan", "a")
    page = visit(project.open().docs())
    expect(page.locator(".results p").first).to_contain_text("Net of tax, see the guide or")
    page.locator(".results .name").first.click()
    expect(page.locator(".description strong")).to_have_text("Net")
    assert [each.get_attribute("href") for each in page.locator(".prose a").all()] == [
        *(f"http://127.0.0.1/{each}" for each in ("guide", "faq", "chart.png")),
        "mailto:data@shop.invalid",
    ]
    expect(page.locator(".description li").first).to_contain_text("[bad](javascript:alert(1)) <b>raw</b>")
    expect(page.locator(".prose img, .prose b")).to_have_count(0)
    page.locator(".neighbours a").click()
    expect(page.get_by_role("table")).to_contain_text("AskDescribed in a.x")


def test_a_large_catalog_is_filtered_by_state(visit, project):
    project.declare("".join(f"t{n}: {{type: csv, filepath: t{n}.csv}}\n" for n in range(450)))
    project.write("t449.csv", "n\n1\n")
    project.run("scan", "t449")
    page = visit(project.open().docs())
    page.get_by_role("checkbox", name="fresh").click()
    expect(page.locator(".results .name")).to_have_text(["t449"])
    expect(page.locator(".filters label", has_text="unknown")).to_contain_text("449")
