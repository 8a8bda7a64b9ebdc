import json
import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations
from threading import Thread

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}


def names(page):
    return page.locator(".results .name")


def card(page, name):
    return page.locator(".card").filter(has=page.get_by_text(name, exact=True).and_(page.locator("strong")))


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_search_answers_as_one_types(visit, shop_site):
    page = visit(shop_site)
    expect(names(page)).to_have_count(17)
    for query, first in [("price", "products"), ("CUST val", "customer_value"), ("forcast", "forecast")]:
        page.get_by_role("searchbox").fill(query)
        expect(names(page).first).to_have_text(first)
    page.get_by_role("searchbox").fill("column:postcode")
    expect(names(page)).to_have_text(["customers", "customer_value", "win_back"])
    expect(page.locator(".matches mark")).to_have_text(["postcode"] * 3)
    page.get_by_role("searchbox").fill("zebra (")
    expect(page.get_by_text("No dataset matches")).to_be_visible()


def test_filters_narrow_each_other_and_are_kept_in_the_address(visit, shop_site):
    page = visit(shop_site)
    page.get_by_role("checkbox", name="pii").click()
    expect(names(page)).to_have_text(["customers", "customer_value", "win_back"])
    page.get_by_role("checkbox", name="mart").click()
    expect(names(page)).to_have_text(["customer_value"])
    page.get_by_role("checkbox", name="raw").click()
    expect(names(page)).to_have_text(["customers", "customer_value"])
    page.reload()
    page.get_by_role("link", name="Lineage").click()
    expect(page.locator(".card strong")).to_have_text(["customers", "customer_value"])
    page.get_by_role("checkbox", name="finance").click()
    expect(page.get_by_text("No dataset matches")).to_be_visible()
    page.get_by_role("link", name="Clear filters").click()
    expect(page.locator(".card")).to_have_count(17)


def test_a_shared_link_opens_the_dataset_on_a_static_host(visit, shop_site):
    handler = partial(SimpleHTTPRequestHandler, directory=shop_site.parent.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        page = visit(f"http://127.0.0.1:{server.server_port}/site/", "#/dataset?name=customer_value")
        server.shutdown()
    expect(page.locator("h1")).to_have_text("customer_value")
    expect(page.locator(".description")).to_contain_text("What each customer has spent")
    expect(page.locator(".facts")).to_contain_text(re.compile(r"Rows\s*\d+"))
    expect(page.get_by_role("row", name="email")).to_contain_text("pii from customers.email")
    expect(page.locator("pre")).to_contain_text("lower(c.email) as email,")
    expect(page.locator(".neighbours a")).to_contain_text(["customers", "sales", "win_back"])


def test_choosing_a_column_lights_its_path(visit, shop_site):
    page = visit(shop_site, "#/dataset?name=customers")
    page.get_by_role("table").get_by_role("link", name="email").click()
    expect(page.locator(".card .row.via-value")).to_have_text(["email", "email", "recipient"])
    expect(page.locator(".links .via-value")).to_have_count(2)
    card(page, "win_back").get_by_role("link", name="recipient").click()
    expect(page.locator("h1")).to_have_text("win_back")
    page.keyboard.press("Escape")
    expect(page.locator(".links .via-value")).to_have_count(0)
    page.go_back()
    expect(page.locator(".following")).to_have_text("recipient")


def test_paths_agree_with_the_lineage_command(visit, project):
    project.declare("""
        a: {type: csv, columns: {x: integer, y: integer, z: integer}}
        b: {type: csv, sql: "select x + 1 as p, z as q from a where y > 0"}
        c: {type: csv, sql: "select p, sum(p) over (order by q) as running from b"}
        d: {type: csv, columns: {guess: float, told: {from: [c.p]}}, python: "m:f", inputs: [c]}
        model: {type: pickle, python: "m:g", inputs: [b]}
        e: {type: csv, columns: {score: float}, python: "m:h", inputs: [model]}
    """)
    page = visit(project.open().docs())
    for name, column in [("a", "x"), ("a", "y"), ("a", "z"), ("c", "running"), ("d", "told"), ("e", "score")]:
        page.goto(f"{page.url.partition('#')[0]}#/dataset?name={name}&column={column}")
        expect(page.locator(".following")).to_have_text(column)
        for side, direction in zip(
            page.locator("aside section").all(), ["upstream", "downstream"], strict=True
        ):
            for more in side.locator(".more").all():
                more.click()
            options = ("--column", column, "--direction", direction, "--format", "json")
            reached = project.run("lineage", name, *options).json["columns"]
            expected = [".".join(filter(None, [r["dataset"], r["column"]])) + r["via"] for r in reached]
            assert sorted(side.locator("li").all_text_contents()) == sorted(expected)


def test_the_picture_pans_zooms_and_opens_datasets(visit, shop_site):
    page = visit(shop_site, "#/lineage")
    boxes = [each.bounding_box() for each in page.locator(".card").all()]
    for a, b in combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) > a["width"] or abs(a["y"] - b["y"]) > a["height"]
    sales = card(page, "sales")
    before = sales.bounding_box()
    assert card(page, "orders").bounding_box()["x"] < before["x"] < card(page, "revenue").bounding_box()["x"]

    sales.hover()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 80, before["y"] + before["height"] / 2, steps=8)
    page.mouse.up()
    assert round(sales.bounding_box()["x"] - before["x"]) == 80
    assert page.url.endswith("#/lineage")

    page.mouse.wheel(0, -300)
    page.wait_for_function(
        "([c, w]) => c.getBoundingClientRect().width > w * 1.2", arg=[sales.element_handle(), before["width"]]
    )
    page.get_by_role("button", name="Fit to the frame").click()
    assert sales.bounding_box() == before
    sales.click()
    expect(page.locator("h1")).to_have_text("sales")


def test_the_keyboard_reaches_everything(visit, shop_site):
    page = visit(shop_site)
    page.get_by_role("checkbox", name="mart").press("Space")
    expect(names(page)).to_have_count(4)
    expect(page.get_by_role("checkbox", name="mart")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("revenue")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("revenue")

    before = card(page, "revenue").bounding_box()
    page.locator(".frame").press("ArrowLeft")
    assert card(page, "revenue").bounding_box()["x"] > before["x"]
    for _ in range(5):
        page.keyboard.press("+")
    page.keyboard.press("Tab")
    expect(page.locator(".card a:focus")).to_be_in_viewport(ratio=0.99)

    total = page.get_by_role("table").get_by_role("link", name="total")
    total.press("Enter")
    expect(total).to_have_attribute("aria-current", "true")
    expect(total).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_chosen(visit, shop_site):
    page = visit(shop_site, color_scheme="dark")

    def brightness():
        return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

    assert brightness() < 50
    page.get_by_role("button", name="light and dark").click()
    assert brightness() > 200
    page.reload()
    assert brightness() > 200


def test_it_works_on_a_phone(visit, shop_site):
    page = visit(shop_site, **PHONE)
    page.get_by_text("Filters").tap()
    page.get_by_role("checkbox", name="clean").tap()
    expect(names(page)).to_have_text(["sales", "refunds", "category_history"])
    assert fits_the_screen(page)
    names(page).first.tap()
    card(page, "sales").get_by_role("link", name="amount").tap()
    expect(page.locator(".following")).to_have_text("amount")
    assert fits_the_screen(page)

    before = card(page, "sales").bounding_box()
    touch = partial(page.context.new_cdp_session(page).send, "Input.dispatchTouchEvent")
    for kind, apart in [("touchStart", 30), ("touchMove", 45), ("touchMove", 60)]:
        fingers = [{"x": 190 + side * apart, "y": before["y"] + 100} for side in (-1, 1)]
        touch({"type": kind, "touchPoints": fingers})
    touch({"type": "touchEnd", "touchPoints": []})
    assert card(page, "sales").bounding_box()["width"] > 1.5 * before["width"]


def test_markup_in_names_and_descriptions_stays_text(visit, project):
    odd = "</script><script>alert(1)</script><!-- <img src=x onerror=alert(2)>"
    odd += " \"a\" 'b' | {{ 7*7 }} &amp; #?%+ é🫖"
    name = 'a<b>&"c|#?%'
    said = {"description": odd, "owner": odd, "tags": [odd]}
    entries = {
        name: {
            "type": "csv",
            "filepath": "a.csv",
            "layer": odd,
            "columns": {odd: {"description": odd}},
            **said,
        },
        "__proto__": {"type": "csv"},
        "constructor": {"type": "csv"},
        "transforms": {
            odd: {"sql": f'select * from "a<b>&""c|#?%" -- {odd}', "outputs": "constructor", **said}
        },
    }
    project.declare(json.dumps(entries, ensure_ascii=False))
    page = visit(project.open().docs())
    page.get_by_role("searchbox").fill("<script>")
    expect(page.locator(".results p").first).to_have_text(odd)
    names(page).first.click()
    page.get_by_role("table").get_by_role("link", name=odd).click()
    page.reload()
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator(".description")).to_have_text(odd)
    expect(page.locator(".card .row.via-value")).to_have_text([odd, odd])
    card(page, "constructor").locator(".head").click()
    expect(page.locator("pre")).to_contain_text(odd)
    expect(page.locator("main script, main img")).to_have_count(0)


def test_loops_transcoded_names_and_dead_links_have_pages(visit, project):
    project.declare("""
        a@pandas: {type: pandas.ParquetDataset, filepath: a.parquet}
        a@spark: {type: spark.SparkDataset, filepath: a.parquet}
        b: {type: external}
        transforms:
          there: {inputs: [a@spark], outputs: [b]}
          back: {inputs: [b], outputs: [a@pandas]}
    """)
    site = project.open().docs()
    page = visit(site, "#/dataset?name=a")
    expect(page.locator(".card")).to_have_count(2)
    expect(page.locator(".links g")).to_have_count(2)
    page.goto(f"{site.as_uri()}#/dataset?name=gone%")
    expect(page.get_by_text("no dataset named")).to_be_visible()


def test_an_empty_catalog_says_so(visit, project):
    project.declare("")
    expect(visit(project.open().docs(), "#/lineage").get_by_text("No datasets are declared")).to_be_visible()


def test_a_large_catalog_is_drawn_in_part_and_searched_in_full(visit, project):
    tables = "".join(f"t{n}: {{type: external}}\n" for n in range(2000))
    steps = "".join(f"  s{n}: {{inputs: [t{n - 1}], outputs: [t{n}]}}\n" for n in range(1, 2000))
    project.declare(f"{tables}transforms:\n{steps}")
    page = visit(project.open().docs())
    expect(names(page)).to_have_count(50)
    page.get_by_role("button", name="Show more").click()
    expect(names(page)).to_have_count(250)
    page.get_by_role("searchbox").fill("t1999")
    page.keyboard.press("Enter")
    expect(page.locator("figcaption")).to_contain_text("Showing 150 of 2,000 datasets")
    expect(card(page, "t1998")).to_be_in_viewport()
