"""What commands have in common: the project's options, `--format`, selection, and an example."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from catalog_core.catalog import Catalog
from catalog_core.config.loader import typed_params
from catalog_core.model.findings import CatalogError
from catalog_core.util.logging import on_first_use

if TYPE_CHECKING:
    from logging import Logger

F = TypeVar("F", bound=Callable[..., Any])
FILTERS = {
    "changed": ("GIT_REF", "changed since the merge base, and those downstream"),
    "exclude": ("NAME", "other than NAME, NAME+ or +NAME"),
    "type": ("TYPE", "of this type"),
    "owner": ("OWNER", "with this owner"),
    "layer": ("LAYER", "in this layer"),
    "tag": ("TAG", "with this tag, also on a column"),
    "match": ("REGEX", "whose name matches"),
}


class Command(click.Command):
    """A command that takes the project's options, and ends its help with examples."""

    def __init__(self, *args: Any, examples: list[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += project_options()
        self.examples = examples

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as unknown:
            from catalog_core.cli.other_tools import for_option

            if advice := for_option(unknown.option_name, {each.name for each in self.params}):
                ctx.fail(f"no such option '{unknown.option_name}'; {advice}")
            raise

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example" if len(self.examples) == 1 else "Examples"):
            formatter.write("".join(f"  {example}\n" for example in self.examples))


def project_options() -> list[click.Parameter]:
    """They may stand before or after the command's name, so their values gather in the context."""
    shared: dict[str, Any] = {"expose_value": False, "callback": _keep}
    folder = click.Path(file_okay=False, path_type=Path)
    return [
        click.Option(["-C", "directory"], type=folder, metavar="DIR", help="Run as if in DIR.", **shared),
        click.Option(["-e", "--env"], metavar="ENV", help="Use the environment conf/ENV/.", **shared),
        click.Option(["--param"], multiple=True, metavar="K=V", help="Set a param or a variable.", **shared),
        click.Option(["-v", "--verbose"], is_flag=True, help="Log what is being done.", **shared),
    ]


def pairs(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    parts = [each.partition("=") for each in given]
    if not all(key and equals for key, equals, _ in parts):
        raise click.BadParameter("write it as KEY=VALUE")
    return {key: text for key, _, text in parts}


def _keep(ctx: click.Context, option: click.Parameter, value: Any) -> None:
    if option.name == "param" and value:
        ctx.meta.setdefault("params", {}).update(pairs(ctx, option, value))
    elif value:
        ctx.meta[str(option.name)] = value


def working_directory() -> Path:
    """Where paths on the command line start."""
    return Path(click.get_current_context().meta.get("directory", "."))


def given_params(ctx: click.Context) -> dict[str, Any] | None:
    return typed_params(ctx.meta["params"]) if "params" in ctx.meta else None


def open_catalog(*, allow_errors: bool = False, ctx: click.Context | None = None) -> Catalog:
    """The catalog that the command line asks for."""
    ctx = ctx or click.get_current_context()
    meta = ctx.meta
    if not (ctx.resilient_parsing or meta.get("logs")):
        meta["logs"] = True
        ctx.with_resource(on_first_use(partial(_show_logs, ctx)))
    catalog = Catalog.open(
        meta.get("directory"), meta.get("env"), params=given_params(ctx), allow_errors=True
    )
    meta["root"] = catalog.root  # Findings quote their lines from here, those of a broken catalog too.
    if not allow_errors:
        catalog.raise_for_errors()
    return catalog


def _show_logs(ctx: click.Context, logger: "Logger") -> None:
    from catalog_core.cli.render.logs import show_logs

    show_logs(ctx, logger)


def format_option(*more: str, default: str = "text") -> Callable[[F], F]:
    """`--format`, passed on as `format`."""
    choices = list(dict.fromkeys([default, "text", "json", *more]))
    return click.option("--format", type=click.Choice(choices), default=default, help="The output format.")


def filter_options(command: F) -> F:
    """Passed on as the keywords that `Catalog` takes for filters."""
    for name, (metavar, which) in FILTERS.items():
        add = click.option(f"--{name}", multiple=True, metavar=metavar, help=f"Only datasets {which}.")
        command = add(command)
    return command


def select_options(command: F) -> F:
    """`[SELECT]`: passed on as `names` and the filters."""
    return click.argument("names", nargs=-1, shell_complete=complete_name)(filter_options(command))


def key_option(verb: str) -> Callable[[F], F]:
    """`--key`, passed on as a mapping by placeholder."""
    about = f"{verb} only these partitions. VALUE may be a range, FIRST..LAST."
    return click.option("--key", multiple=True, metavar="NAME=VALUE", callback=_keys, help=about)


def _keys(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, _, value in (each.partition("=") for each in given):
        if not (name and value):
            raise click.BadParameter("write it like day=2026-03-06 or day=2026-03-02..2026-03-05")
        found.setdefault(name, []).append(value)
    return found


def complete_name(ctx: click.Context, option: click.Parameter, start: str) -> list[str]:
    try:
        return [name for name in open_catalog(ctx=ctx).list() if name.startswith(start)]
    except CatalogError:
        return []


now_option = click.option("--now", metavar="TIME", help="Set the clock, as in 2026-03-06T14:30Z.")
