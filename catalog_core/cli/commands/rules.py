import click

from catalog_core.cli.options import Command, format_option
from catalog_core.cli.render.terminal import show_json, show_table
from catalog_core.model.findings import error
from catalog_core.model.rule_help import rule_help
from catalog_core.util.text import did_you_mean


@click.command("rules", cls=Command, examples=["catalog rules schema-drift", "catalog rules"])
@click.argument("rule", required=False)
@format_option()
def command(rule: str | None, format: str) -> None:
    """Explain a rule and its fix, or list all rules."""
    known = rule_help()
    if rule is not None and rule not in known:
        hint = did_you_mean(rule, sorted(known)) or "`catalog rules` lists them"
        raise error("unknown-rule", f"there is no rule '{rule}'", hint=hint)
    chosen = [*known.values()] if rule is None else [known[rule]]
    if format == "json":
        show_json([each._asdict() for each in chosen])
    elif rule is None:
        show_table(("rule", "severity", "meaning"), [(r.rule, r.severity, r.meaning) for r in chosen])
    else:
        (found,) = chosen
        click.echo(f"{rule} ({found.severity}): {found.meaning}\n  fix: {found.fix or 'None is needed.'}")
