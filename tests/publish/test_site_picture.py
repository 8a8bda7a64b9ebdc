"""The site's picture, and keeping the reader's place."""

import json

import pytest
from playwright.sync_api import expect

from catalog_core import Catalog

PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}

# The lowest WCAG ratio among some elements, each against the backgrounds behind it.
CONTRAST = """(nodes) => Math.min(...nodes.map((node) => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const paint = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data]
      .map((v) => (v / 255 <= 0.04045 ? v / 255 / 12.92 : ((v / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const styles = [];
  for (let at = node; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
  const behind = styles.map((style) => paint(style.backgroundColor)).at(-1);
  pen.globalAlpha = styles.reduce((all, style) => all * style.opacity, 1);
  const text = paint(styles.at(-1).color);
  return Math.max(text / behind, behind / text);
}))"""


@pytest.fixture(scope="module")
def large_site(tmp_path_factory):
    """450 datasets: 224 sources, a clean copy of each, a report on 22 of those, and a summary of them all."""
    root = tmp_path_factory.mktemp("large")
    columns = {f"c{n}": "integer" for n in range(12)}
    entries = {}
    for n in range(224):
        owner = "finance" if n < 4 else "sales"
        entries[f"raw_{n}"] = {"type": "csv", "layer": "raw", "columns": columns}
        entries[f"clean_{n}"] = {"type": "csv", "owner": owner, "sql": f"select * from raw_{n}"}
    entries["report"] = {"type": "external", "owner": "finance"}
    entries["summary"] = {"type": "external"}
    entries["transforms"] = {
        name: {"inputs": [f"clean_{n}" for n in range(count)], "outputs": [name.removeprefix("make_")]}
        for name, count in [("make_report", 22), ("make_summary", 224)]
    }
    (root / "conf").mkdir()
    (root / "conf/catalog.yml").write_text(json.dumps(entries))
    return Catalog.open(root).docs()


def card(page, name):
    return page.locator(".card").filter(has=page.locator(f'.head[title="{name}"]'))


def corner(locator):
    box = locator.bounding_box()
    return pytest.approx((box["x"], box["y"]), abs=1)


def is_at(locator, place):
    box = locator.bounding_box()
    return (box["x"], box["y"]) == place


def test_a_card_counts_the_inputs_that_a_filter_or_the_limit_hides(visit, large_site):
    page = visit(large_site, "#/lineage?owner=finance")
    expect(card(page, "clean_0").locator(".note")).to_have_text("1 input not shown")
    card(page, "report").get_by_role("link", name="18 of 22 inputs not shown").click()
    expect(page.locator(".card")).to_have_count(45)
    expect(page.locator(".card .note")).to_have_count(0)
    page.goto(f"{large_site.as_uri()}#/dataset?name=summary")
    expect(card(page, "summary").locator(".note")).to_have_text("75 of 224 inputs not shown")


def test_a_search_keeps_the_feeders_that_the_filters_allow(visit, large_site):
    page = visit(large_site, "#/lineage?q=report")
    expect(page.locator(".card")).to_have_count(45)
    expect(page.locator(".card.match strong")).to_have_text(["report"])
    expect(card(page, "report")).to_be_in_viewport(ratio=0.99)
    page.get_by_role("checkbox", name="finance").click()
    expect(page.locator(".card")).to_have_count(5)
    expect(card(page, "report")).to_contain_text("18 of 22 inputs not shown")


def test_an_address_with_no_real_column_says_so(visit, shop_site):
    page = visit(shop_site, "#/dataset?name=sales&column=<b>gone")
    expect(page.locator(".unknown-column")).to_contain_text("sales has no column named “<b>gone”")
    expect(page.locator(".following, .card [aria-current]")).to_have_count(0)
    expect(page.locator("aside")).not_to_contain_text("gone")
    page.goto(f"{shop_site.as_uri()}#/dataset?name=sales&column=AMOUNT")
    page.get_by_role("link", name="Follow amount").click()
    expect(page.locator(".following")).to_have_text("amount")
    expect(page.locator(".unknown-column")).to_have_count(0)


def test_back_and_a_reload_return_to_the_same_place_in_a_list(visit, large_site):
    page = visit(large_site)
    names = page.locator(".results .name")
    page.locator(".results + .more").click()
    names.nth(180).scroll_into_view_if_needed()
    before = corner(names.nth(180))
    names.nth(180).click()
    expect(page.locator(".dataset")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(names).to_have_count(250)
        expect(names.nth(180)).to_be_focused()
        assert is_at(names.nth(180), before)


def test_back_returns_to_the_same_part_of_the_picture(visit, shop_site):
    page = visit(shop_site, "#/lineage")
    for key in ("+", "ArrowUp"):
        page.locator(".frame").press(key)
    before = corner(card(page, "sales"))
    card(page, "sales").click()
    expect(page.locator("h1")).to_have_text("sales")
    page.go_back()
    expect(page.locator("h1")).to_have_text("Lineage")
    assert is_at(card(page, "sales"), before)


def test_a_chosen_column_stays_under_the_pointer(visit, shop_site):
    page = visit(shop_site, "#/dataset?name=customers")
    page.get_by_role("button", name="Zoom out").click()
    for name, column, chosen in [
        ("customers", "email", 1),
        ("win_back", "recipient", 1),
        ("win_back", "recipient", 0),
    ]:
        row = card(page, name).get_by_role("link", name=column, exact=True)
        before = corner(row)
        row.click()
        expect(page.locator(".following")).to_have_text([column] * chosen)
        assert is_at(row, before)


def test_more_columns_open_on_the_card(visit, large_site):
    page = visit(large_site, "#/dataset?name=raw_0")
    raw = card(page, "raw_0")
    before = corner(raw)
    raw.get_by_role("button", name="and 3 more").click()
    expect(raw.locator("a.row")).to_have_count(12)
    assert is_at(raw, before)
    raw.get_by_role("link", name="c10").click()
    expect(page.locator(".following")).to_have_text("c10")
    expect(raw.locator("a.row")).to_have_count(12)
    raw.get_by_role("button", name="Show fewer").press("Enter")
    expect(raw.get_by_role("button", name="and 3 more")).to_be_focused()


def test_the_picture_fills_the_screen_until_escape(visit, shop_site):
    page = visit(shop_site, "#/dataset?name=sales")
    page.get_by_role("button", name="Fill the screen").click()
    card(page, "sales").get_by_role("link", name="amount").click()
    expect(page.locator(".card [aria-current]")).to_have_text("amount")
    assert page.locator(".picture").bounding_box() == {"x": 0, "y": 0, **page.viewport_size}
    expect(page.get_by_role("searchbox")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.locator(".following")).to_be_visible()


def test_the_focus_stays_in_view(visit, shop_site):
    page = visit(shop_site, "#/dataset?name=sales", viewport={"width": 900, "height": 420})
    page.locator(".frame").focus()
    for _ in range(12):
        page.keyboard.press("Tab")
        expect(page.locator(":focus")).to_be_in_viewport(ratio=0.9)
    amount = page.locator("table.columns").get_by_role("link", name="amount", exact=True)
    amount.press("Enter")
    expect(amount).to_have_attribute("aria-current", "true")
    expect(page.locator(":focus")).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_highlights_meet_wcag_aa(visit, shop_site, scheme):
    page = visit(shop_site, "#/?q=customer", color_scheme=scheme)
    assert 4.5 <= page.locator("mark").evaluate_all(CONTRAST) <= 21
    page.goto(f"{shop_site.as_uri()}#/dataset?name=sales&column=ordered_on")
    expect(page.locator(".card.faded").first).to_be_visible()
    assert (
        4.5
        <= page.locator(".card :is(strong, small, .row), .following, .chosen a").evaluate_all(CONTRAST)
        <= 21
    )


def test_a_phone_starts_at_a_size_that_can_be_read(visit, shop_site):
    page = visit(shop_site, "#/dataset?name=sales", **PHONE)
    head = card(page, "sales").locator(".head")
    assert head.bounding_box()["height"] / head.evaluate("(head) => head.offsetHeight") >= 0.89
    page.get_by_role("button", name="Fill the screen").tap()
    expect(card(page, "sales")).to_be_in_viewport(ratio=0.99)
    assert page.locator(".frame").bounding_box()["height"] > 640
