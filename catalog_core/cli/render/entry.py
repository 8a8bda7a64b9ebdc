"""One dataset, for `show`."""

from typing import Any

import click

from catalog_core.cli.render.terminal import printable, show_table
from catalog_core.describe.entry import Entry, Fact, column_table, facts, in_words

_ALIGN_UP_TO = 48


def show_entry(entry: Entry) -> None:
    known = entry.to_json()
    _heading(entry.name, known["declared_at"])
    if known["description"]:
        _paragraph(known["description"], indent="")
    click.echo()
    _show_facts(_with_origins(entry))
    if entry.columns:
        click.echo()
        show_table(*column_table(entry), right=["nulls"])
        if any(column.known_from == "query" for column in entry.columns):
            click.secho("These are the columns that its query gives.", dim=True)
    for check in known["checks"]:
        click.echo()
        _heading(f"Check {check['name']}", check["severity"])
        _paragraph(check["sql"])
    if known["transform"]:
        click.echo()
        _show_transform(known["transform"], entry.name)


def _with_origins(entry: Entry) -> list[Fact]:
    """A value's place is worth showing once the entry is put together from more than one file."""
    found, origins = facts(entry), entry.declared.origins
    if len({place.file for place in (entry.declared.place, *origins.values()) if place}) <= 1:
        return [fact._replace(origin=None) for fact in found]
    shown_apart = [key for key in ("description", "columns", "checks") if key in origins]
    return [
        *found,
        *(Fact(key, "(above)" if key == "description" else "(below)", origins[key]) for key in shown_apart),
    ]


def _show_facts(found: list[Fact]) -> None:
    labels = max(len(fact.label) for fact in found)
    width = max(
        (len(fact.text) for fact in found if fact.origin and len(fact.text) <= _ALIGN_UP_TO), default=0
    )
    for label, text, origin in found:
        start = click.style(printable(label).ljust(labels), fg="cyan")
        rest = (
            f"{printable(text):{width}}  {click.style(printable(origin), dim=True)}"
            if origin
            else printable(text)
        )
        click.echo(f"{start}  {rest}")


def _show_transform(transform: dict[str, Any], dataset: str) -> None:
    """Code on a dataset is a transform of the same name, which would say nothing."""
    languages = {"sql": "SQL", "python": "Python", "cmd": "a command"}
    language = next((name for key, name in languages.items() if transform[key]), None)
    producer = language if language and transform["name"] == dataset else transform["name"]
    _heading(f"{'Built' if language else 'Made elsewhere'} by {producer}", transform["declared_at"])
    refresh = transform["refresh"]
    details = {
        key: transform[key]
        for key in ("description", "python", "cmd", "deps", "sql_file", "params", "window", "credentials")
    }
    details["refresh"] = refresh if refresh in (None, "never") else _period(refresh)
    for label, value in details.items():
        if value:
            click.echo(f"  {click.style(label, fg='cyan')}  {printable(in_words(value))}")
    if transform["sql"]:
        _paragraph(transform["sql"])


def _period(seconds: float) -> str:
    units = ((86400, "d"), (3600, "h"), (60, "m"))
    size, unit = next((each for each in units if seconds % each[0] == 0), (1, "s"))
    return f"every {seconds / size:g}{unit}" if seconds else "always"


def _heading(title: str, aside: str | None) -> None:
    click.echo(
        click.style(printable(title), bold=True)
        + (click.style(f"  {printable(aside)}", dim=True) if aside else "")
    )


def _paragraph(text: str, indent: str = "  ") -> None:
    click.echo(
        "\n".join(f"{indent}{printable(line.expandtabs(4))}".rstrip() for line in text.strip().splitlines())
    )
