"""What to type here, for the commands and options that people know from dbt, Kedro, DVC and the shell."""

_BUILD = "use `catalog build`"
_ROWS = 'use `catalog query "from NAME limit 10"` for rows, or `catalog show NAME` for columns'
_SITE = "use `catalog docs --open`; the site is one file and needs no server"
_PYTHON = "in any Python session, use `from catalog_core import Catalog` and `Catalog.open()`"

_COMMANDS = {
    **dict.fromkeys(("run", "repro", "materialize"), _BUILD),
    "retry": f"{_BUILD}, which runs only what failed or is stale",
    "seed": "a CSV file is read where it is; declare it with `catalog add FILE`",
    "snapshot": f"{_BUILD}, which also updates the datasets that have `write: history`",
    "compile": "use `catalog check --no-data` to check the SQL, or `catalog build --dry-run`",
    **dict.fromkeys(("parse", "debug", "lint"), "use `catalog validate` or `catalog check`"),
    **dict.fromkeys(("source", "freshness"), "use `catalog check`, which also tests freshness"),
    **dict.fromkeys(("ls", "catalog", "registry"), "use `catalog list`"),
    **dict.fromkeys(("head", "cat", "preview", "describe", "info"), _ROWS),
    **dict.fromkeys(("viz", "serve"), _SITE),
    **dict.fromkeys(("dag", "graph"), "use `catalog lineage NAME`"),
    **dict.fromkeys(("ipython", "jupyter"), _PYTHON),
    **dict.fromkeys(("rm", "delete", "drop"), "use `catalog remove NAME`"),
    **dict.fromkeys(("rename", "mv"), "change the name in the catalog file, and run `catalog check`"),
    "new": "use `catalog init`",
    "help": "use `catalog --help`",
}

# Each with the parameter that a command must have for the advice to hold.
_OPTIONS = {
    **dict.fromkeys(
        ("--select", "-s", "--models", "-m", "--nodes", "--to-nodes", "--to-outputs"),
        ("names", "give the names as arguments: NAME, NAME+ with all downstream, or +NAME with all upstream"),
    ),
    **dict.fromkeys(("--from-nodes", "--from-inputs"), ("names", "give NAME+ for it and all downstream")),
    **dict.fromkeys(
        ("--pipeline", "--pipelines", "-p"), ("tag", "use --tag; pipelines are imported as tags")
    ),
    **dict.fromkeys(("--target", "-t", "--profile"), ("env", "use -e ENV, for the environment conf/ENV/")),
    **dict.fromkeys(("--vars", "--params"), ("param", "use --param NAME=VALUE, once for each")),
    **dict.fromkeys(("--threads", "--runner"), ("jobs", "use -j N; steps run in parallel by default")),
    **dict.fromkeys(("--upstream", "--downstream"), ("direction", "use --direction upstream or downstream")),
    **dict.fromkeys(
        ("--encoding", "--sep"), ("load_args", "use --load-arg, as in --load-arg encoding=cp1252")
    ),
    "--state": ("changed", "use --changed GIT_REF"),
    "--project-dir": ("directory", "use -C DIR"),
    "--limit": ("name", 'for rows, use `catalog query "from NAME limit 10"`'),
}


def for_command(name: str) -> str | None:
    return _COMMANDS.get(name)


def for_option(option: str, parameters: set[str | None]) -> str | None:
    """`parameters` are the names of those that the command has."""
    needed, advice = _OPTIONS.get(option, ("", None))
    return advice if needed in parameters else None
