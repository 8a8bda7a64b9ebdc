"""Serving the tools over stdio, through the official SDK."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import wraps
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from catalog_core.agents.tools import Answer, Tools
from catalog_core.agents.worker import TimeLimit, ToolWorker
from catalog_core.model.version import VERSION
from catalog_core.sql.engine.memory import VARIABLE

_INSTRUCTIONS = (
    "This project's data catalog. Find datasets with `search`, read one with `show`, and follow a column "
    "with `lineage`. After an edit, call `check` and `diff`. An answer's first text is JSON; any further "
    "text says what was cut or withheld."
)
_TOOL_LIMIT = TimeLimit(300, "CATALOG_MCP_SECONDS")
_QUERY_LIMIT = TimeLimit(30, "CATALOG_MCP_QUERY_SECONDS")
_QUERY_MEMORY = {VARIABLE: "2GB"}


def serve(tools: Tools, *, allow_query: bool) -> None:
    """Until the client closes stdin."""
    server = MCPServer("catalog", instructions=_INSTRUCTIONS, version=VERSION, log_level="WARNING")
    with ExitStack() as stack:
        worker = stack.enter_context(closing(ToolWorker(_TOOL_LIMIT, {})))
        for tool in (tools.search, tools.show, tools.lineage, tools.check, tools.diff, tools.status):
            _add(server, tool, worker)
        if allow_query:  # A slow query must not keep the other tools waiting.
            _add(server, tools.query, stack.enter_context(closing(ToolWorker(_QUERY_LIMIT, _QUERY_MEMORY))))
        server.run("stdio")


def _add(server: MCPServer, tool: Callable[..., Answer], worker: ToolWorker) -> None:
    @wraps(tool)
    def call(**arguments: Any) -> CallToolResult:
        texts, is_error = worker.call(tool, arguments)
        return CallToolResult(
            content=[TextContent(type="text", text=each) for each in texts], is_error=is_error
        )

    hints = ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)
    server.add_tool(call, description=inspect.getdoc(tool), annotations=hints, structured_output=False)
