import pytest

CATALOG = """
zoo.staff: {type: external, columns: {name: text, salary: float}}
shop.staff: {type: external, columns: {name: text, salary: float}}
shop.deliveries: {type: external, columns: {van: text, delivered: date}}
keepers: {type: external, columns: {name: text}}
pilots: {type: external, columns: {id: text, name: text}}
flights: {type: external, columns: {runway: text, who: {references: pilots.id}}}
wide: {type: external, columns: {x_a: text, x_b: text, x_c: text, x_d: text, x_e: text, x_f: text, x_g: text}}
"""


@pytest.fixture
def catalog(project):
    project.declare(CATALOG)
    return project.open()


def names(catalog, query, **options):
    return [hit.name for hit in catalog.search(query, **options)]


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("Who is delivering (by van)?", "shop.deliveries"),
        ("how many flights are there", "flights"),
        ("List the keepers' names, please.", "keepers"),
        ("What is each pilot's name? type:external", "pilots"),
    ],
)
def test_a_question_finds_what_it_is_about(catalog, question, first):
    assert names(catalog, question)[0] == first


def test_neighbours_that_match_too_break_a_tie(catalog):
    found = names(catalog, "What are the salaries of those with a van?")
    assert found.index("shop.staff") < found.index("zoo.staff")
    found = names(catalog, "Which names were on the runway?")
    assert found.index("pilots") < found.index("keepers")


def test_only_one_word_is_taken_for_a_regex(catalog):
    assert names(catalog, "^zoo|^keep") == ["zoo.staff", "keepers"]
    assert names(catalog, "van (delivered") == ["shop.deliveries"]
    assert names(catalog, "^zoo|a b", regex=True) == ["zoo.staff"]
    assert names(catalog, "What is it?") == []


def test_a_cut_list_of_columns_says_so(catalog):
    assert catalog.search("x")[0].matched[-1] == "column: and 2 more"
