import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from catalog_core import CatalogError

SHOP = """
    reviews:
      type: csv
      description: What customers say of an order, its price and its delivery.
      owner: Data Team
      layer: raw
    order_items_daily_summary:
      {type: parquet, layer: mart, columns: {day: date, unit: text, list_price: float}}
    order_items: {type: csv, layer: raw, columns: {order_id: text, unitPrice: float, sku: text}}
    orders: {type: csv, layer: raw, owner: sales, columns: {id: text, customer_id: text, placed: date}}
    customers: {type: csv, tags: [crm], columns: {email: {tags: [pii]}, Straße: text, email_opt_in: boolean}}
    products: {type: pandas.CSVDataset, filepath: suppliers/acme.csv, columns: {price: float, category: text}}
    price_history: {type: parquet, description: Ventes du café à Kraków et Łódź.}
    games.megaYahtzee-2024: {type: external}
    superyachts: {type: external}
    HTTPLogs: {type: jsonl, columns: {userIDs: {description: Who was signed in.}}}
    顧客注文履歴: {type: external, description: 东京地区的销售数据}
    ПродажиМосквы: {type: external, description: बिक्री रिपोर्ट}
"""


@pytest.fixture
def shop(project):
    project.declare(SHOP)
    return project


def names(project, query, **options):
    return [hit.name for hit in project.open().search(query, **options)]


def test_a_name_beats_a_column_which_beats_a_description(shop):
    found = names(shop, "price")
    assert (found[:2], found[-1], len(found)) == (["price_history", "products"], "reviews", 5)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("orders", "orders"),
        ("order", "orders"),
        ("order items", "order_items"),
        ("ORDER_ITEMS", "order_items"),
        ("orderitems", "order_items"),
        ("orderItems", "order_items"),
        ("order_itmes", "order_items"),
        ("unit price", "order_items"),
        ("the price of a product", "products"),
        ("products.price", "products"),
        ("cust", "customers"),
        ("yaht", "games.megaYahtzee-2024"),
        ("yacht", "superyachts"),
        ("2024", "games.megaYahtzee-2024"),
        ("http logs", "HTTPLogs"),
        ("user", "HTTPLogs"),
        ("signed", "HTTPLogs"),
        ("categories", "products"),
        ("acme.csv", "products"),
        ("sales", "orders"),
        ("crm", "customers"),
        ("CAFE", "price_history"),
        ("lodz krakow", "price_history"),
        ("cafe\u0301", "price_history"),
        ("strasse", "customers"),
        ("注文", "顧客注文履歴"),
        ("销售", "顧客注文履歴"),
        ("москвы", "ПродажиМосквы"),
        ("रिपोर्ट", "ПродажиМосквы"),
        *((typo, "customers") for typo in ["custmers", "cusotmers", "kustomers", "custommers", "custmer"]),
        ("emial", "customers"),
    ],
)
def test_the_dataset_that_is_meant_comes_first(shop, query, first):
    assert names(shop, query)[0] == first


@pytest.mark.parametrize("query", ["zebra", "cstmers", "2025", "order_zebra", "文注", "%"])
def test_what_is_not_there_is_not_found(shop, query):
    assert shop.run("search", query, "--format", "json").json == []


def test_a_typo_ranks_as_the_word_would(project):
    project.declare("customer_value: {type: csv, columns: {customer_id: text}}\ncustomers: {type: csv}\n")
    assert names(project, "custmer") == names(project, "customer") == ["customers", "customer_value"]


def test_a_known_word_is_not_taken_for_a_typo(project):
    project.declare("prices: {type: csv}\nprizes: {type: csv}\n")
    assert names(project, "prices") == ["prices"]


def test_those_that_match_every_term_come_first(shop):
    hits = shop.open().search("order delivery")
    assert hits[0].name == "reviews"
    assert "orders" in [hit.name for hit in hits]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("tag:pii", ["customers"]),
        ("TAG:CRM tag:pii", ["customers"]),
        ("tag:crm tag:other", []),
        ('owner:"data team"', ["reviews"]),
        ("layer:mart layer:raw type:date", ["order_items_daily_summary", "orders"]),
        ("column:unit_price", ["order_items"]),
        ("column:price", ["products"]),
        ("type:parquet", ["order_items_daily_summary", "price_history"]),
        ("type:pandas.CSVDataset type:csv", ["products"]),
        ("price layer:raw", ["order_items", "reviews"]),
        ("^order layer:raw", ["order_items", "orders"]),
    ],
)
def test_filters(shop, query, found):
    assert names(shop, query) == found


def test_a_quoted_filter_survives_the_shell(shop):
    assert shop.run("search", "owner:Data Team").lines == ["reviews\towner: Data Team"]
    assert shop.run("search", "layer:raw delivery").out.startswith("reviews\t")


@pytest.mark.parametrize("query", ["tag:", "rows>many", "rows>", "a " * 5 + "b" * 200])
def test_a_query_that_cannot_be_answered_says_why(shop, query):
    assert "bad-query" in shop.run("search", query, code=1).err


def test_columns_and_rows_come_from_the_index_as_it_changes(project):
    project.write("a.csv", "sold_on,price\n" + "2024-01-31,1.5\n" * 1200)
    project.declare("a: {type: csv, filepath: a.csv}\nb: {type: external}")
    assert names(project, "price") == []
    project.run("scan")
    for query in ["price", "type:date", "rows>1000", "rows >= 1.2k", "rows=1,200", "rows<2000 rows>0"]:
        assert names(project, query) == ["a"]
    assert names(project, "rows>1200") == []


def test_hits_say_what_matched(shop, snapshot):
    queries = ["price", "custmer email", "signed", "price layer:raw", "type:date", "tag:pii", "^ord"]
    assert "".join(f"$ {each}\n{shop.run('search', each).out}" for each in queries) == snapshot


def test_a_regex_is_answered_in_full_and_terms_stop_at_a_screenful(project):
    declared = [f"part_{number}" for number in range(30, 0, -1)]
    project.declare("".join(f"{name}: {{type: external}}\n" for name in declared))
    assert project.run("search", "^part").lines == declared
    assert project.run("search", "--regex", "t.3").lines == ["part_30", "part_3"]
    assert len(project.run("search", "type:external").lines) == 30
    cut = project.run("search", "--terms", "^part")
    assert (len(cut.lines), "--limit 0" in cut.err) == (20, True)
    assert len(project.run("search", "part", "--limit", "0").lines) == 30
    assert len(project.run("search", "part", "--limit", "3", "--format", "json").json) == 3


def test_a_view_is_searched_within_itself(shop):
    assert [hit.name for hit in shop.open().filter(layer="raw").search("price")] == ["order_items", "reviews"]


def test_tags_follow_values(project):
    project.declare("""
        people: {type: csv, filepath: people.csv, columns: {email: {tags: [pii]}}}
        domains: {type: csv, sql: "select split_part(email, '@', 2) as domain from people"}
        adults: {type: csv, sql: select age from people where email is not null}
        model: {type: csv, python: "m:f", inputs: [domains], columns: {guess: text}}
    """)
    project.write("people.csv", "email,age\na@example.com,30\n")
    project.run("scan")
    hits = {hit.name: hit.matched for hit in project.open().search("tag:pii")}
    assert hits == {
        "people": ("tag: pii (email)",),
        "domains": ("tag: pii (domain, from people.email)",),
        "model": ("tag: pii (guess, possibly from people.email)",),
    }
    assert project.open().list(tag="pii") == list(hits)


@pytest.mark.parametrize(
    "query", ['"orders', "orders*", "NOT orders", "name:orders OR", "NEAR(a) orders", "-orders"]
)
def test_nothing_typed_is_taken_for_full_text_syntax(shop, query):
    assert {"orders"} & set(names(shop, query + " orders", regex=False))


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters() | st.sampled_from("\"'*:^¦ -\ud800"), max_size=12))
def test_any_text_gives_hits_or_a_finding(shop, query):
    try:
        hits = shop.open().search(query, regex=False)
    except CatalogError as refusal:
        assert refusal.findings[0].rule == "bad-query"
    else:
        assert all(0 < hit.score <= 1 and hit.matched for hit in hits)


def test_a_column_of_just_that_name_beats_scattered_words(project):
    project.declare("""
        ship_log: {type: external, columns: {entry_date: date}}
        orders: {type: external, columns: {ship_date: date, total: float}}
    """)
    assert [hit.name for hit in project.open().search("ship_date")] == ["orders", "ship_log"]


def test_a_views_columns_are_found(project):
    project.declare("a: {type: csv, columns: {n: integer}}\nv: {type: view, sql: select n as hits from a}")
    assert names(project, "hits") == ["v"]


def test_columns_of_a_query_are_found_before_it_is_built(project):
    project.declare("""
        orders: {type: csv, columns: {id: integer}}
        totals: {type: parquet, sql: select count(id) as headcount from orders}
    """)
    assert [(hit.name, hit.matched) for hit in project.open().search("headcount")] == [
        ("totals", ("column: headcount",))
    ]


def test_an_inherited_description_is_found_and_follows_its_source(project):
    project.write("orders.csv", "id,net\n1,2\n")
    text = """
        orders: {type: csv, filepath: orders.csv, columns: {net: {description: Before levies.}}}
        copied: {type: parquet, sql: select net as amount from orders}
        summed: {type: parquet, sql: select sum(net) as net from orders}
    """
    project.declare(text)
    project.run("build")
    catalog = project.open()
    assert {hit.name: hit.matched for hit in catalog.search("levies")} == {
        "orders": ("description: Before levies. (net)",),
        "copied": ("description: Before levies. (amount)",),
    }
    project.declare(text.replace("levies", "duties"))
    assert (len(catalog.search("levies")), len(catalog.search("duties"))) == (0, 2)
