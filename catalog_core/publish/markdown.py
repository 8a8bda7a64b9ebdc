"""Markdown as a tree of elements. The page builds them one by one, and so never parses HTML."""

import re
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from catalog_core.model.secrets import mask_urls

_ALLOWED = re.compile(r"https?://|mailto:", re.I)
_BARE_URL = re.compile(r"""(https?://(?:[^\s<>"()]|\([^\s<>"()]*\))+(?<![.,;:!?']))""")

Node = str | list[Any]
"""Text, or a tag, its attributes and then its children."""


class _SafeLinks(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_ALLOWED.match(url))


# Without entities, text that looks like HTML is shown as it was typed.
_PARSER = _SafeLinks("commonmark", {"html": False}).enable("table").disable("entity")


@cache
def markdown_tree(text: str | None) -> list[Node] | None:
    """None for plain text, which the page has already."""
    if not text:
        return None
    text = mask_urls(text)  # First, since markup could split a URL from its password.
    nodes = _nodes(SyntaxTreeNode(_PARSER.parse(text)), in_link=False)
    return None if nodes == [["p", {}, text.strip()]] else nodes


def _nodes(node: SyntaxTreeNode, *, in_link: bool) -> list[Node]:
    kind = node.type
    if kind == "text":
        parts = [node.content] if in_link else _BARE_URL.split(node.content)
        return [["a", {"href": part}, part] if at % 2 else part for at, part in enumerate(parts) if part]
    if kind in ("softbreak", "hardbreak"):
        return ["\n"]
    if kind == "code_inline":
        return [["code", {}, node.content]]
    if kind in ("fence", "code_block"):
        return [["pre", {}, ["code", {}, node.content]]]
    is_link = kind in ("link", "image")
    children = [each for child in node.children for each in _nodes(child, in_link=in_link or is_link)]
    if kind in ("root", "inline") or node.hidden or (is_link and in_link):
        return children
    if is_link:
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        return [["a", {"href": address}, *(children or [address])]] if address else children
    if kind == "heading":  # The page's own headings keep their order.
        return [["p", {}, ["strong", {}, *children]]]
    return [[node.tag, {"start": node.attrs.get("start")} if kind == "ordered_list" else {}, *children]]
