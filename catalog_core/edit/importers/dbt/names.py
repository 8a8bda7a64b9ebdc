"""A dataset's name for each of dbt's tables. In dbt, several may share a name."""

import re
from collections.abc import Callable
from itertools import chain

from catalog_core.edit.importers.dbt.manifest import Manifest, Node
from catalog_core.util.text import numbered


class NodeNames:
    """`is_free` says whether a node may have a name, as far as the rest of the catalog goes."""

    def __init__(self, manifest: Manifest, is_free: Callable[[str, Node | None], bool]) -> None:
        self._is_free = is_free
        self._taken = {"transforms"}
        self._by_id: dict[str, str] = {}
        self.first: dict[str, Node] = {}
        """By name. A source that points at a seed, a model or another source is the same dataset."""
        by_relation: dict[str, str] = {}
        nodes = [*manifest.tables(), *manifest.of("exposure")]
        for node in sorted(nodes, key=lambda each: _rank(each, manifest)):
            relation = _relation(node)
            if node["resource_type"] != "source" or relation not in by_relation:
                name = self._claim(_candidates(node), node)
                self.first[name], by_relation[relation] = node, name
            self._by_id[node["unique_id"]] = by_relation[relation]

    def __getitem__(self, node: Node) -> str:
        return self._by_id[node["unique_id"]]

    def beside(self, name: str, suffix: str) -> str:
        """For a further dataset that a node needs."""
        return self._claim([f"{name}_{suffix}"], None)

    def _claim(self, candidates: list[str], node: Node | None) -> str:
        *preferred, last = map(_usable, candidates)
        names = chain(preferred, numbered(last))
        name = next(
            each for each in names if each.casefold() not in self._taken and self._is_free(each, node)
        )
        self._taken.add(name.casefold())
        return name


def _rank(node: Node, manifest: Manifest) -> tuple[bool, bool, bool]:
    kind = node["resource_type"]
    return kind == "exposure", kind == "source", node["package_name"] != manifest.project


def _relation(node: Node) -> str:
    relation: str = node.get("relation_name") or node["unique_id"]
    return relation if "'" in relation else re.sub(r'["`]', "", relation).lower()


def _candidates(node: Node) -> list[str]:
    name = f"{node['name']}_v{node['version']}" if "version" in node else node["name"]
    if node["resource_type"] == "exposure":
        return [name, f"{name}_exposure"]
    return [name, f"{node.get('source_name', node['package_name'])}_{name}"]


def _usable(name: str) -> str:
    """It is a file's name too, and one that starts with `_` would be a template."""
    return re.sub(r"^(?=_)", "dbt", re.sub(r"[^\w-]", "_", name))
