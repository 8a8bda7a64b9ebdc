"""How a Kedro node calls its function, in the keys of a transform."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from catalog_core.edit.yaml_text import Value

Pairs = tuple[tuple[str, str], ...]


def is_param(name: str) -> bool:
    return name == "parameters" or name.startswith("params:")


def dataset_name(name: str) -> str:
    """A name that would be a template or a reserved key here gets a namespace."""
    return f"kedro.{name}" if name.startswith("_") or name == "transforms" else name


class NodeCall(NamedTuple):
    python: str
    inputs: Pairs
    """Each dataset with its parameter, which is empty if they come in order."""
    params: Pairs
    outputs: Pairs
    """Each dataset with its key in the result, which is empty if it is the whole result."""

    @classmethod
    def of(cls, described: Mapping[str, Any]) -> "NodeCall":
        """From the probe's description."""
        given, made = described["inputs"] or [], described["outputs"] or []
        if isinstance(given, dict):
            bound = list(given.items())
        else:
            bound = _bound([given] if isinstance(given, str) else given, described["parameters"])
        if isinstance(made, list):
            made = {f"${at}": name for at, name in enumerate(made, 1)}
        return cls(
            described["python"],
            tuple((key, dataset_name(name)) for key, name in bound if not is_param(name)),
            tuple((key, f"${{params:{name.partition(':')[2]}}}") for key, name in bound if is_param(name)),
            tuple(
                (key, dataset_name(name))
                for key, name in ({"": made} if isinstance(made, str) else made).items()
            ),
        )

    def entry(self, outputs: Collection[str]) -> dict[str, Value]:
        """`outputs` are those that no other transform makes."""
        kept = {key: name for key, name in self.outputs if name in outputs}
        is_plain = "" in kept or (len(kept) == len(self.outputs) > 1 and "$1" in kept)
        is_named = any(key for key, _ in self.inputs)
        return {
            "python": self.python,
            "call": "kedro",
            "inputs": dict(self.inputs) if is_named else [name for _, name in self.inputs],
            "params": dict(self.params),
            "outputs": list(kept.values()) if is_plain else kept,
        }


def _bound(names: list[str], parameters: list[str | None]) -> list[tuple[str, str]]:
    """The plainest keys that give the same call: none, the parameters' names, or else positions."""
    first = next((at for at, name in enumerate(names) if is_param(name)), len(names))
    keywords = [each for each in parameters[: len(names)] if each and each != "credentials"]  # Ours.
    if len(keywords) < len(names):
        return [(f"${at}" if is_param(name) else "", name) for at, name in enumerate(names, 1)]
    skipped = first if all(map(is_param, names[first:])) else 0
    return list(zip([""] * skipped + keywords[skipped:], names, strict=True))


def differences(name: str, described: Mapping[str, Any]) -> Iterator[str]:
    """What of a node does not carry over."""
    if not described["python"]:
        yield f"the node '{name}' will not run here, since its function cannot be found again; name the node"
    if described["yields"]:
        yield f"the node '{name}' yields chunks, which `build` saves only to a partitioned dataset"
    for dataset in described["confirms"]:
        yield f"the node '{name}' confirms '{dataset}', but here each run gets all partitions"
