import json
import re
from typing import get_args, get_origin, get_type_hints

import attr
import pytest
from example import copy_example
from openlineage.client import event_v2, facet_v2
from openlineage.client.naming import dataset as naming
from openlineage.client.serde import Serde

DATASET_FACETS = {
    "schema": facet_v2.schema_dataset.SchemaDatasetFacet,
    "columnLineage": facet_v2.column_lineage_dataset.ColumnLineageDatasetFacet,
    "symlinks": facet_v2.symlinks_dataset.SymlinksDatasetFacet,
    "documentation": facet_v2.documentation_dataset.DocumentationDatasetFacet,
    "ownership": facet_v2.ownership_dataset.OwnershipDatasetFacet,
    "tags": facet_v2.tags_dataset.TagsDatasetFacet,
}
JOB_FACETS = {
    "jobType": facet_v2.job_type_job.JobTypeJobFacet,
    "sql": facet_v2.sql_job.SQLJobFacet,
    "documentation": facet_v2.documentation_job.DocumentationJobFacet,
    "ownership": facet_v2.ownership_job.OwnershipJobFacet,
    "tags": facet_v2.tags_job.TagsJobFacet,
}


def typed(kind, value):
    """Build the client's object, all the way down. A key that it lacks or needs is a TypeError."""
    if origin := get_origin(kind):
        inner = get_args(kind)
        if origin is list:
            return [typed(inner[0], each) for each in value]
        if origin is dict:
            facets = {"DatasetFacet": DATASET_FACETS, "JobFacet": JOB_FACETS}.get(inner[1].__name__)
            return {key: typed(facets[key] if facets else inner[1], each) for key, each in value.items()}
        return typed(inner[0], value)
    if not attr.has(kind):
        assert isinstance(value, kind)
        return value
    hints = get_type_hints(kind)
    given = {key: each for key, each in value.items() if not key.endswith("schemaURL")}
    return kind(**{key.lstrip("_"): typed(hints[key], each) for key, each in given.items()})


def essence(value):
    """Without the empty lists that the client adds, and the versions, which move with its releases."""
    if isinstance(value, dict):
        return {key: essence(each) for key, each in value.items() if each not in ([], {})}
    if isinstance(value, list):
        return [essence(each) for each in value]
    return re.sub(r"/\d+-\d+-\d+/", "/", value) if isinstance(value, str) else value


def datasets_of(events):
    found = [event["dataset"] for event in events if "dataset" in event]
    aliases = (each["facets"].get("symlinks", {"identifiers": [each]})["identifiers"][0] for each in found)
    return {alias["name"]: each for alias, each in zip(aliases, found, strict=True)}


@pytest.fixture
def events(project):
    return copy_example(project.root).run("export", "openlineage").json


def test_the_clients_types_accept_every_event_and_give_it_back(project):
    copy_example(project.root)
    project.write(
        "conf/transforms.yml",
        "transforms: {ship: {inputs: [win_back], outputs: [mailer], owner: marketing, tags: [weekly]}}",
    )
    project.write("conf/catalog_more.yml", "mailer: {type: external}")
    events = project.open().openlineage()
    assert len(events) == 18 + 12
    for event in events:
        kind = event_v2.JobEvent if "job" in event else event_v2.DatasetEvent
        assert essence(Serde.to_dict(typed(kind, event))) == essence(event)


def test_a_job_has_its_query_inputs_and_column_lineage(events):
    datasets = datasets_of(events)
    event = next(each for each in events if each.get("job", {}).get("name") == "sales")
    assert event["job"]["namespace"] == "project"
    assert "from orders o" in event["job"]["facets"]["sql"]["query"]
    assert [each["name"] for each in event["inputs"]] == [datasets[n]["name"] for n in ("orders", "products")]
    assert event["outputs"] == [datasets["sales"]]

    def fields(inputs):
        return {(each["field"], each["transformations"][0]["type"]) for each in inputs}

    lineage = datasets["sales"]["facets"]["columnLineage"]
    assert fields(lineage["fields"]["amount"]["inputFields"]) == {
        (column, "DIRECT") for column in ("qty", "price", "discount")
    }
    assert {("status", "INDIRECT"), ("id", "INDIRECT")} <= fields(lineage["dataset"])


def test_a_dataset_has_its_schema_owner_and_inherited_tags(events):
    facets = datasets_of(events)["win_back"]["facets"]
    assert [(each["name"], each["type"]) for each in facets["schema"]["fields"]] == [
        ("recipient", "text"),
        ("postcode", "text"),
        ("spent", "decimal"),
    ]
    assert facets["ownership"]["owners"] == [{"name": "marketing"}]
    assert facets["documentation"]["description"].startswith("Subscribers")
    assert facets["tags"]["tags"] == [
        {"key": "pii", "value": "true", "source": "INTEGRATION", "field": "recipient"},
        {"key": "layer", "value": "report", "source": "USER"},
    ]


def test_datasets_are_named_as_the_client_names_them(project):
    project.declare("""
        local: {type: csv, filepath: data/a.csv}
        s3: {type: csv, filepath: "s3a://bucket/raw/a.csv"}
        gcs: {type: csv, filepath: "gcs://bucket/a.csv"}
        azure: {type: csv, filepath: "abfss://lake@shop.dfs.core.windows.net/raw/a.csv"}
        hdfs: {type: parquet, filepath: "hdfs://node:8020/raw/a"}
        months: {type: csv, filepath: "s3://bucket/months/{month}.csv"}
        days_csv: {type: csv, filepath: "s3://bucket/days/{day}.csv"}
        days_json: {type: json, filepath: "s3://bucket/days/{day}.json"}
        split: {type: memory}
        board: {type: external}
    """)
    datasets = datasets_of(project.run("export", "openlineage", "--namespace", "shop").json)
    expected = {
        "local": naming.LocalFileSystem(f"{project.root}/data/a.csv"),
        "s3": naming.S3("bucket", "raw/a.csv"),
        "gcs": naming.GCS("bucket", "a.csv"),
        "azure": naming.ABFSS("lake", "shop", "/raw/a.csv"),
        "hdfs": naming.HDFS("node", "8020", "/raw/a"),
        "months": naming.S3("bucket", "months"),
        "days_csv": naming.S3("bucket", "days/{day}.csv"),
        "days_json": naming.S3("bucket", "days/{day}.json"),
    }
    assert {name: (each["namespace"], each["name"]) for name, each in datasets.items()} == {
        **{name: (each.get_namespace(), each.get_name()) for name, each in expected.items()},
        "split": ("inmemory://", "shop.split"),
        "board": ("shop", "board"),
    }


def test_jsonl_has_an_event_a_line_and_environments_keep_their_jobs_apart(project):
    lines = copy_example(project.root).run("export", "openlineage", "-e", "prod", "--format", "jsonl").lines
    jobs = [event["job"] for event in map(json.loads, lines) if "job" in event]
    assert (len(lines), {job["namespace"] for job in jobs}) == (17 + 11, {"project.prod"})
