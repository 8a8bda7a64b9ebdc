"""Serving the tools through the official SDK: their answers capped, their errors as tool errors."""

import inspect
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from catalog_core.agents.address import Address
from catalog_core.agents.caps import capped, capped_text
from catalog_core.agents.tools import Answer, Tools
from catalog_core.model.findings import CatalogError
from catalog_core.model.secrets import scrub
from catalog_core.model.version import VERSION

_INSTRUCTIONS = (
    "This project's data catalog. Find datasets with `search`, read one with `show`, and follow a column "
    "with `lineage`. After an edit, call `check` and `diff`. An answer's first text is JSON; any further "
    "text says what was cut or withheld."
)


def serve(address: Address, *, allow_query: bool) -> None:
    """Until the client closes stdin. Meanwhile the SDK sends all else that is printed to stderr."""
    server = MCPServer("catalog", instructions=_INSTRUCTIONS, version=VERSION, log_level="WARNING")
    tools = Tools(address)
    one_at_a_time = threading.Lock()  # Each call has a thread, and they share the caches in `.catalog/`.
    for tool in (tools.search, tools.show, tools.lineage, tools.check, tools.diff, tools.status):
        _add(server, tool, one_at_a_time)
    if allow_query:
        _add(server, tools.query, nullcontext())  # It has a process of its own.
    server.run("stdio")


def _add(server: MCPServer, tool: Callable[..., Answer], turn: AbstractContextManager[Any]) -> None:
    @wraps(tool)
    def call(**arguments: Any) -> CallToolResult:
        try:
            with turn:
                answer = tool(**arguments)
            text, cut = capped(answer.value)
        except (CatalogError, OSError) as failure:
            return _result(capped_text(scrub(str(failure))), is_error=True)
        finally:
            sys.stdout.flush()  # What a plug-in printed would otherwise reach the client at exit.
        return _result(text, *map(capped_text, answer.notes), *filter(None, [cut]))

    hints = ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)
    server.add_tool(call, description=inspect.getdoc(tool), annotations=hints, structured_output=False)


def _result(*texts: str, is_error: bool = False) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=each) for each in texts], is_error=is_error)
