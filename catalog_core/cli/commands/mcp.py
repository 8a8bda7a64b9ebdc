import click

from catalog_core.cli.options import Command, given_params, open_catalog


@click.command("mcp", cls=Command, examples=["catalog mcp", "catalog mcp -e prod --allow-query"])
@click.option("--allow-query", is_flag=True, help="Add a tool that runs SQL.")
def command(allow_query: bool) -> None:
    """Serve read-only tools to a coding agent, over MCP on stdio."""
    from catalog_core.util.extras import require

    require("mcp.server.mcpserver", "mcp")
    from catalog_core.agents.server import serve
    from catalog_core.agents.tools import Tools

    root = open_catalog(allow_errors=True).root  # An agent may be asked to fix a broken catalog.
    ctx = click.get_current_context()
    serve(Tools(root, ctx.meta.get("env"), given_params(ctx)), allow_query=allow_query)
