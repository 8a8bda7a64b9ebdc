"""One set of cases, which both `Catalog.search` and the site's search run."""

from itertools import islice, permutations

import pytest
from example import copy_example
from playwright.sync_api import expect

# Each query with its first hit, or None where nothing is found.
SHOP = {
    "price": "products",
    "products.price": "products",
    "customer_value": "customer_value",
    "customerValue": "customer_value",
    "customervalue": "customer_value",
    "custmer_value": "customer_value",
    "CUST val": "customer_value",
    "forcast": "forecast",
    "refund": "refunds",
    "the refunds": "refunds",
    "refund zebra": "refunds",
    "tag:pii": "customers",
    "email layer:mart": "customer_value",
    "column:postcode": "customers",
    "tag:pii rows>0": "customers",
    "^ref.*s$": "refunds",
    "zebra": None,
    "tag:pi": None,
    "rows>2.5m": None,
    "%": None,
}
AWKWARD = {
    "tag:pii": "people",
    "TAG:P-II": "people",
    "tag:non_pii": "OrderItems",
    "tag:pii tag:gold": "mailing",
    'owner:"data team"': "people",
    "owner:data": None,
    "layer:mart layer:raw": "people",
    "column:email": "people",
    "column:unit_price": "OrderItems",
    "type:csv": "people",
    "type:date": "superyachts",
    "order items": "OrderItems",
    "orderitems": "OrderItems",
    '"unit price"': "OrderItems",
    "unit price": "OrderItems",
    "cafe": "Café",
    "lodz": "Café",
    "strasse": "Café",
    "category": "categories",
    "yacht": "superyachts",
    "emial": "people",
    "注文": "顧客注文履歴",
    "2024": "superyachts",
    "2025": None,
    "rows=0": None,
}
DECLARED = """
    people: {type: csv, layer: raw, owner: Data Team,
             columns: {id: integer, email: {type: text, tags: [pii]}}}
    mailing: {type: csv, layer: mart, tags: [gold], columns: {id: integer, recipient: text},
              sql: "select id, email as recipient from people"}
    OrderItems: {type: parquet, tags: [non_pii], columns: {unitPrice: float, category: text}}
    categories: {type: parquet, description: "The price of a unit, <b>by kind</b>.", columns: {price: float}}
    superyachts: {type: parquet, description: Sold in 2024., columns: {sold: date, billing_email: text}}
    Café: {type: parquet, description: Łódź and the Straße.}
    顧客注文履歴: {type: pandas.CSVDataset, filepath: history.csv}
"""

FIND = """queries => queries.map((query) => {
    const box = document.getElementById("search");
    box.value = query;
    box.dispatchEvent(new Event("input"));
    return [...document.querySelectorAll(".results .name")].map((name) => name.textContent);
})"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    catalog = copy_example(tmp_path_factory.mktemp("searched")).open()
    return catalog, catalog.docs()


def answers(page, catalog, queries):
    """The site's hits and the command's, each by query."""
    site = dict(zip(queries, page.evaluate(FIND, list(queries)), strict=True))
    return site, {query: [hit.name for hit in catalog.search(query)] for query in queries}


def firsts(found):
    return {query: next(iter(names), None) for query, names in found.items()}


def assert_agreement(page, catalog, queries):
    site, command = answers(page, catalog, queries)
    assert {query: set(site[query]) for query in site} == {query: set(command[query]) for query in site}
    assert firsts(site) == firsts(command)
    return site


def test_both_find_the_same_in_the_example(visit, shop):
    catalog, site = shop
    page = visit(site)
    assert firsts(assert_agreement(page, catalog, SHOP)) == SHOP
    names = [*catalog.list(), "amount", "month", "finance", "order id", "dollars", "csv", "type:date"]
    assert all(assert_agreement(page, catalog, names).values())


def test_both_find_the_same_among_awkward_names(visit, project):
    project.declare(DECLARED)
    catalog = project.open()
    found = assert_agreement(visit(catalog.docs()), catalog, AWKWARD)
    assert firsts(found) == AWKWARD
    assert found["tag:pii"] == ["people", "mailing"]


def test_both_rank_450_datasets_alike(visit, project):
    words = ["order", "customer", "item", "price", "refund", "region", "daily", "stock", "invoice"]
    project.declare(
        "\n".join(
            f"{a}_{b}_{c}: {{type: csv, description: Each {c}., columns: {{{b}_id: text, {c}_{a}: text}}}}"
            for a, b, c in islice(permutations(words, 3), 450)
        )
    )
    catalog = project.open()
    queries = ["refunds", "invoce", "reg", "price item", "stock.order", "dailyprice", "item column:order_id"]
    site, command = answers(visit(catalog.docs()), catalog, queries)
    assert all(site.values())
    assert site == {query: names[:50] for query, names in command.items()}  # The list opens with 50.


def test_a_question_is_no_regex(visit, shop):
    page = visit(shop[1])
    asked = ["Which customers have refunds?", "customers refunds", "What is the forecast (if any)?"]
    question, bare, forecast = page.evaluate(FIND, asked)
    assert question == bare
    assert {"customers", "refunds"} <= set(question[:3])
    assert forecast[0] == "forecast" == shop[0].search(asked[2])[0].name


def test_a_corrected_typo_and_a_faulty_query_are_announced(visit, shop):
    page = visit(shop[1])
    for query, note in [
        ("forcast", "No word starts with “forcast”. Showing results for “forecast”."),
        ("tag:", "The filter tag: has no value."),
        ("rows>many", "Rows are compared with a number"),
        ("<b>(", "<b>( is not a valid regex."),
        ("(.*)*!", "repeats too much"),
        ("x" * 101, "at most 32 words of 100 characters"),
    ]:
        page.get_by_role("searchbox").fill(query)
        expect(page.locator(".search-note")).to_contain_text(note)
        expect(page.locator("#status")).to_contain_text(note)
    page.get_by_role("searchbox").fill("forecast")
    expect(page.locator(".search-note")).to_have_count(0)


def test_a_tag_filter_lists_held_and_inherited_columns(visit, shop):
    columns = ["email", "email from customers.email", "recipient from customers.email"]
    for fragment in ["#/?q=tag:pii", "#/?tag=pii"]:
        page = visit(shop[1], fragment)
        expect(page.locator(".tagged .line > span")).to_contain_text(columns)
    page.locator(".tagged").get_by_role("link", name="recipient").click()
    expect(page.locator(".following")).to_have_text("recipient")


@pytest.mark.parametrize("width", [1400, 375])
def test_a_search_scrolls_to_its_results(visit, shop, width):
    page = visit(shop[1], viewport={"width": width, "height": 400})
    page.evaluate("document.querySelector('.filters').open = true; scrollTo(0, 600)")
    page.evaluate(FIND, ["layer:raw layer:mart"])
    expect(page.locator(".results .name").first).to_be_in_viewport()
    expect(page.get_by_role("searchbox")).to_be_in_viewport()


def test_a_long_list_of_matching_columns_opens(visit, project):
    project.declare(
        f"wide: {{type: external, columns: {dict.fromkeys([f'cost_{n}' for n in range(9)], 'text')}}}"
    )
    page = visit(project.open().docs(), "#/?q=cost")
    page.get_by_role("button", name="Show more (3 left)").click()
    expect(page.locator(".matches a")).to_have_count(9)
