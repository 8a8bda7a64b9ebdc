"""After an edit, the entries that are kept must give just what a load from nothing gives."""

import random
import shutil
from dataclasses import asdict

import pytest
from internals import Loader, patch

WORDS = ["apple", "berry", "cherry", "grape", "hunter22", "R&D", "é"]
TOP = """\
_csv: &csv
  type: csv
  owner: anchored
  columns: {id: integer}
_root: lake
_template: {type: parquet, layer: mart, columns: {id: {description: From a template.}}}
_catalog: {output_root: built, macros: macros.sql, models: {models: }, params: {least: 1}}
"{name}_made": {type: csv, filepath: "made/{name}.csv"}
"""
PLAIN = [
    " {{type: csv, description: {word} pie}}",
    "\n  type: pandas.CSVDataset\n  filepath: data/{word}.csv\n  metadata:\n    layer: {word}",
    "\n  <<: *csv\n  tags: [{word}]",
    " ${{_template}}",
    "\n  type: csv\n  filepath: ${{_root}}/${{globals:folder}}/${{oc.env:PLACE,here}}.csv",
    "\n  type: csv\n  columns:\n    id: {{description: The {word}., tags: [pii]}}\n    {word}: text",
    "\n  type: csv\n  description: |+\n    {word}\n",
    "\n  type: csv\n  filepath: s3://bucket/{word}.csv\n  credentials: store",
    "\n  type: csv\n  filepath: 'days/{{day}}.csv'\n# A comment",
    " {{\n  type: csv,\n  owner: {word}\n}}",
]
TANGLED = [
    "\n  type: csv\n  columns: {{id: {{references: {other}.id}}}}",
    "\n  type: csv\n  description: ${{{other}.type}}",
    "\n  type: csv\n  inputs: [{word}_made]",
    "\n  type: csv\n  python: steps:make\n  inputs: [{other}]",
    "\n  type: csv\n  cmd: cp {{{other}}} {{{name}}}",
    "\n  type: csv\n  filepath: ftp://me:hunter22@localhost/x.csv",
    "\n  type: csv\n  filepath: ${{_unset}}",
    "\n  type: pandas.CSVDataset\n  filepath: x.csv\n  metadata: {{descriptoin: {word}}}",
    " &csv\n  type: json\n  owner: {word}",
    '\n  type: csv\n  owner: "\\x24{{_root}}"',
]
SQL = [
    "\n  type: parquet\n  sql: |\n    select twice(id) as id2, *\n    from {other}",
    "\n  type: parquet\n  sql_file: query.sql",
    "\n  type: view\n  sql: select id from {other}\n  checks: {{some: from {other}}}",
    "\n  type: parquet\n  sql: select id from {other} where id > $least",
    "\n  type: parquet\n  filepath: '{name}/{{day}}.parquet'\n  keys: [a]\n  sql: select $day as d",
    "\n  type: csv\n  sql: from {other}\n  tests:\n    one:\n      given: {{{other}: [{{id: 1}}]}}\n"
    "      expect:\n        - {{id: 1}}",
]
ODD = [
    'open: {type: csv, owner: "one\nswallowed: {type: csv}\nclosed: two"}\n',
    "...\n",
    "---\n",
    "? explicit\n: {type: csv}\n",
    "<<: {merged: {type: csv}}\n",
    "broken: {type: csv\n",
    "lone: {type: csv}\r",
    'wide: {type: csv, description: "a\u2028b"}\n',
    "model: {owner: me}\n",
    "d1@spark: {type: csv, python: 'steps:make'}\n",
    "transforms:\n  step: {python: 'steps:make', inputs: d0, outputs: d2}\n",
    "_root: sea\n",
]
SQL_FILES = ["models/early.sql", "models/model.sql", "models/other.sql", "query.sql"]
QUERIES = ["apple", "pie berry", "id2", "tag:pii", "owner:anchored", "hunter22", "which grape is in a pie?"]


class Editor:
    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.has_sql, self.count = seed % 3 == 0, 0
        self.env = self.random.choice([None, "prod", "local"])
        self.line_end = self.random.choice(["\n", "\n", "\r\n"])
        self.files = {"conf/catalog.yml": [TOP, *(self.entry() for _ in range(14))], "conf/catalog_2.yml": []}
        if not self.has_sql:
            self.files["conf/catalog.yml"][0] = TOP.replace("macros: macros.sql, models: {models: }, ", "")
        self.files["conf/catalog_2.yml"] += [self.entry().replace("<<: *csv", "type: csv") for _ in range(3)]
        if self.env:
            self.files[f"conf/{self.env}/catalog.yml"] = ["d3: {filepath: moved.csv}\n", "d4: {owner: me}\n"]
        project.write("conf/globals.yml", "folder: raw")
        project.write("conf/credentials.yml", "store: {key: me, secret: cherry}")
        project.write("steps.py", 'def make(*tables):\n    "Made by a grape."')
        project.write("macros.sql", "create macro twice(x) as x * 2;")
        for path in SQL_FILES:
            project.write(path, "select id from d0")
        project.write(
            "conf/index.json",
            '{"version": 2, "datasets": {"d0": {"rows": 3, "columns": [{"name": "id", "type": "integer"}]}}}',
        )

    def entry(self, name=None):
        pick = self.random.choice
        if name is None:
            name, self.count = f"d{self.count}", self.count + 1
        kinds = pick([PLAIN, PLAIN, PLAIN, TANGLED, SQL if self.has_sql else PLAIN])
        earlier = range(min(int(name[1:]), 8))
        body = pick(kinds if earlier else PLAIN)
        return f"{name}:{body}\n".format(name=name, word=pick(WORDS), other=f"d{pick(earlier or [0])}")

    def edit(self):
        pick = self.random.choice
        blocks = self.files[pick(["conf/catalog.yml", *self.files])]
        at = self.random.randrange(len(blocks) + 1)
        name = blocks[at].partition(":")[0] if at < len(blocks) else ""
        action = pick(["change"] * 5 + ["add", "add", "remove", "move", "comment", "comment", "odd", "other"])
        if action == "change" and name[1:].isdigit():
            blocks[at] = self.entry(name)
        elif action in ("remove", "move") and name[1:].isdigit():
            block = blocks.pop(at)
            if action == "move":
                blocks.insert(self.random.randrange(len(blocks) + 1), block)
        elif action in ("other", "comment") and self.has_sql and pick([True, True, False]):
            source = pick(["d0", "d1", "early", "apple_made"])
            self.project.write(
                pick([*SQL_FILES[1:] * 2, "models/new.sql"]), f"select *, twice(1) as id2 from {source}"
            )
        elif action == "other":
            self.project.write("conf/globals.yml", f"folder: {pick(WORDS)}")
        else:
            blocks.insert(at, {"comment": "\n# Note\n", "odd": pick(ODD)}.get(action) or self.entry())

    def save(self):
        for path, blocks in self.files.items():
            self.project.write(path, "")
            (self.project.root / path).write_bytes("".join(blocks).replace("\n", self.line_end).encode())


def seen(project, env, monkeypatch):
    """The model with every place in it, and what searches find."""
    patch(monkeypatch, "known_secrets", [])
    model = Loader.open(project.root, env).project()
    groups = (model.datasets, model.factories, model.transforms)
    entries = [[(name, _plain(asdict(each))) for name, each in group.items()] for group in groups]
    is_sound = all(each.severity != "error" for each in model.findings)
    catalog = project.open(env) if is_sound else None
    hits = [catalog.search(query) for query in QUERIES if catalog]
    return model, (entries, model.findings, model.ignore_place, model.macros, hits)


def _plain(entry):
    return entry | {"origins": {key: tuple(each) for key, each in entry.get("origins", {}).items()}}


@pytest.fixture(autouse=True)
def _keep_in_small_catalogs(monkeypatch):
    patch(monkeypatch, "fewest_to_keep", 1)
    patch(monkeypatch, "least_kept", 0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_series_of_edits_gives_what_a_cold_load_does(project, monkeypatch, seed):
    editor, state, aside = Editor(project, seed), project.root / ".catalog", project.root / ".aside"
    patched = 0
    for step in range(8):
        before = {path: list(blocks) for path, blocks in editor.files.items()}
        if step:
            editor.edit()
        editor.save()
        model, warm = seen(project, editor.env, monkeypatch)
        patched += model.edited_from is not None
        state.rename(aside)
        cold = seen(project, editor.env, monkeypatch)[1]
        assert warm == cold
        shutil.rmtree(state)
        aside.rename(state)
        if not warm[-1]:
            editor.files = before
    assert patched


@pytest.fixture
def saved(project, load):
    """A loaded catalog, and a way to load it again with some of its text replaced."""
    text = "_csv: &csv {type: csv}\n" + "".join(f"d{n}:\n  <<: *csv\n  owner: o{n}\n" for n in range(5))
    load(text)
    return lambda old, new: load(text.replace(old, new))


def test_only_the_edited_entry_is_read_and_the_others_move(saved):
    model = saved("owner: o1\n", "owner: me\n  layer: raw\n\n")
    assert (model.edited, model.datasets["d1"].layer) == (("d1",), "raw")
    moved = model.datasets["d2"]
    assert (moved.place.line, moved.origins["owner"].line, moved.origins["type"].line) == (10, 12, 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{type: csv}", "{type: json}"),
        ("owner: o1", "owner: ${d3.owner}"),
        ("o1\nd2:\n  <<: *csv\n  owner: o2\nd3:\n  <<: *csv\n", '"\nd2:\n  <<: *csv\n  owner: o2\nd3:"\n#'),
        ("o4\n", "o4\ntransforms: {step: {sql: select 1, outputs: d2}}"),
        ("owner: o1", "ownre: o1"),
    ],
)
def test_an_edit_that_reaches_other_entries_reads_all(saved, old, new):
    assert saved(old, new).edited_from is None


def test_only_the_edited_model_is_read_unless_a_macro_changes(project, load):
    project.write("macros.sql", "create macro n() as 1;")
    for name in "abc":
        project.write(f"models/{name}.sql", "select n() as n")
    load("_catalog: {macros: macros.sql, models: {models: }}")
    project.write("models/b.sql", "from a")
    model = load()
    assert (list(model.datasets), model.edited, model.transforms["b"].inputs) == (list("abc"), ("b",), ("a",))
    project.write("macros.sql", "create macro n() as 2;")
    assert "2" in load().transforms["c"].sql


def test_edits_cannot_add_up_to_more_than_a_limit(saved, monkeypatch):
    patch(monkeypatch, "most_nodes", 60)
    assert [each.rule for each in saved("owner: o1", f"tags: {list(range(25))}").findings] == [
        "catalog-limit"
    ]


def test_damaged_edits_are_read_again(project, saved):
    saved("o1", "me")
    file = project.root / ".catalog/edits.base.jsonl"
    file.write_bytes(file.read_bytes().replace(b'"me"', b'"us"'))
    result = project.run("list", "--owner", "me")
    assert (result.lines, "rebuilt" in result.err) == (["d1"], True)


def test_diff_and_remove_start_from_the_saved_model(project, saved):
    project.commit()
    saved("owner: o1\n", "owner: me\n  layer: raw\n")
    project.run("remove", "d3")
    changes = [(each.dataset, each.change, each.detail) for each in project.open().diff()]
    assert changes == [("d1", "edited", "owner, layer"), ("d3", "removed", "")]
    assert project.open()["d4"].declared.place.line == 12
