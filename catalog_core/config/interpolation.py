"""Filling in `${...}`. What has no value stays in the text, marked with the reason."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from catalog_core.config.credentials import looks_secret
from catalog_core.config.files import ProjectFiles
from catalog_core.config.ties import Ties
from catalog_core.config.yaml import limits
from catalog_core.config.yaml.nodes import (
    Hidden,
    Map,
    Plain,
    Sensitive,
    Unresolved,
    as_param,
    hidden,
    real,
    unresolved,
)
from catalog_core.model.findings import Finding, Place
from catalog_core.model.secrets import MASK
from catalog_core.util.text import Suggestions

_CALL = re.compile(r"([\w.-]+)\s*:(.*)", re.S)
_STEP = re.compile(r"[^.\[\]]+")
_SECRET_VARIABLE = re.compile(r"(PASSWORD|SECRET|TOKEN|SIGNATURE|(API|ACCESS|SECRET)_?KEY)$", re.I)
_ABSENT: Any = object()
# As Kedro writes them into text.
_SPELLED = {"true": "True", "false": "False", "null": "None", "~": "None"}

_OPENING = re.compile(r"(?<!\\)(\\*)\$\{")
_TOKEN = re.compile(r"""(?<=[:,\[\s])(?:'[^']*'|"[^"]*")|\\.|[][{},]""")


@dataclass
class Context:
    """What all the layers of one environment share."""

    sources: ProjectFiles
    params: Mapping[str, Any]
    findings: list[Finding]
    globals: Map = field(default_factory=Map.of)
    parameters: Callable[[], Map] = Map.of
    """Kedro's `parameters*.yml`, which are read only if they are used."""
    used_params: set[str] = field(default_factory=set)
    ties: Ties = field(default_factory=Ties)


class Variables:
    """One layer's variables. A key that it lacks is looked for in the inherited layers, then the globals."""

    def __init__(self, layer: Map, inherited: Sequence[Map], context: Context) -> None:
        self._layer, self._inherited, self._context = layer, inherited, context
        self._done: dict[int | str, Any] = {}
        self._open: set[str] = set()
        self._characters = 0
        self._known = [*context.globals, *(key for key in layer if key.startswith("_"))]
        self._suggestions = Suggestions()
        self._place: Place | None = None

    def resolved(self) -> Map:
        """The layer with its variables filled in. Raises if that takes it past a limit."""
        made, ruler, total = Map.of(self._layer), limits.Ruler(), 0
        for key, value in self._layer.items():
            self._place = self._layer.key_place(key)
            try:
                made[key] = self._value(value)
                nodes, levels = ruler.measure(made[key])
            except RecursionError:
                raise limits.too_deep(self._place) from None
            if levels >= limits.MOST_LEVELS:
                raise limits.too_deep(self._place)
            if (total := total + nodes) > limits.MOST_NODES:
                raise limits.too_many(self._place)
        shares = total / limits.MOST_NODES, self._characters / limits.MOST_BYTES, self._suggestions.share_used
        self._context.ties.note_fullness(max(shares))
        return made

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value) if "${" in value else value
        if not hasattr(value, "marks"):  # A number or the like, from `--param`.
            return value
        if id(value) not in self._done:
            items = value.items() if isinstance(value, Map) else enumerate(value)
            made = type(value)(value)
            made.marks = value.marks
            for key, each in items:
                made[key] = self._value(each)
            self._done[id(value)] = made
        return self._done[id(value)]

    def _text(self, text: str) -> Any:
        if text in self._open:
            message = "a variable here is defined in terms of itself"
            self._context.findings.append(Finding("variable-cycle", message, place=self._place))
            return unresolved(text)
        if text not in self._done:
            self._open.add(text)
            parts = [self._evaluate(p) if type(p) is Expression else p for p in pieces(text) if p]
            self._done[text] = parts[0] if len(parts) == 1 else self._joined(text, parts)
            self._open.remove(text)
        return self._done[text]

    def _joined(self, source: str, parts: list[Any]) -> str:
        if any(isinstance(part, dict | list) for part in parts):
            return unresolved(source, "a list or mapping cannot stand inside text")
        texts = [_SPELLED.get(part, part) if type(part) is Plain else part for part in parts]
        texts = [text if isinstance(text, str) else str(text) for text in texts]
        self._characters += sum(len(getattr(text, "real", text)) for text in texts)
        if self._characters > limits.MOST_BYTES:
            raise limits.too_large(self._place, "the text that variables expand to")
        if missing := [text for text in texts if isinstance(text, Unresolved)]:
            reasons = dict.fromkeys(reason for part in missing for reason in part.reasons)
            return unresolved("".join(texts), *reasons, hint=missing[0].hint)
        if secrets := {secret for text in texts if isinstance(text, Hidden) for secret in text.secrets}:
            return hidden("".join(texts), "".join(map(real, texts)), *secrets)
        return "".join(texts)

    def _evaluate(self, expression: str) -> Any:
        if call := _CALL.fullmatch(expression):
            resolver, (key, *defaults) = call[1], arguments(call[2])
        else:
            resolver, (key, *defaults) = "", expression.split("|", 1)
        name = self._argument(key.strip())
        if isinstance(name, Unresolved):
            return name
        if resolver == "oc.decode":
            return self._argument(name) if type(name) in (str, Plain) else name
        if resolver not in ("", "oc.select", "globals", "params", "runtime_params", "oc.env"):
            return self._gap(expression, f"the resolver '{resolver}' is not supported")
        if not isinstance(name, str) or name.startswith("."):
            return self._gap(expression, f"'{key}' is not a full key; relative keys are not supported")
        if (found := self._look_up(resolver, real(name))) is not _ABSENT:
            return found
        if not defaults:
            return self._unset(expression, resolver, name)
        default = self._argument(defaults[0].strip())
        return (
            str(default) if resolver == "oc.env" and type(default) is Plain and default != "null" else default
        )

    def _argument(self, text: str) -> Any:
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            return self._value(text[1:-1])
        if text[:1] + text[-1:] == "[]":
            return [self._argument(each) for each in arguments(text[1:-1]) if each]
        if text[:1] + text[-1:] == "{}":
            made, pairs = Map.of(), (each.partition(":") for each in arguments(text[1:-1]) if each)
            made.update({key.strip(): self._argument(value.strip()) for key, _, value in pairs})
            return made
        return self._text(text) if "${" in text else Plain(text)

    def _look_up(self, resolver: str, name: str) -> Any:
        context, steps = self._context, _STEP.findall(name) or [""]
        if resolver == "oc.env":
            value = context.sources.variable(name)
            if value is None:
                return _ABSENT
            return hidden(MASK, value, Sensitive(value) if _SECRET_VARIABLE.search(name) else value)
        if resolver == "params":
            return _masked(name, _descend(context.parameters(), steps)) if name else context.parameters()
        if resolver == "runtime_params":
            context.used_params.update((name, steps[0]))
            return _masked(
                name, context.params[name] if name in context.params else _descend(context.params, steps)
            )
        if resolver != "globals":
            context.ties.referred.add(steps[0])
            if steps[0] in self._layer:
                return self._own(steps)
        scopes = [context.globals] if resolver == "globals" else [*self._inherited, context.globals]
        return _descend(next((scope for scope in scopes if steps[0] in scope), {}), steps)

    def _own(self, steps: list[str]) -> Any:
        """Only what lies on the path is resolved, so that an entry may refer to its own keys."""
        value: Any = self._layer
        for taken, step in enumerate(steps):
            if isinstance(value, str):
                return _descend(self._value(value), steps[taken:])
            if (value := _descend(value, [step])) is _ABSENT:
                return _ABSENT
        return self._value(value)

    def _unset(self, expression: str, resolver: str, name: str) -> Unresolved:
        if resolver == "oc.env":
            return self._gap(expression, f"the environment variable '{name}' is not set")
        if resolver == "runtime_params":
            return self._gap(expression, f"the parameter '{name}' is not set", f"pass `--param {name}=VALUE`")
        if resolver == "params":
            hint = self._suggestions.near(name, list(self._context.parameters()))
            return self._gap(expression, f"'{name}' is not in parameters.yml", hint)
        kind = "global" if resolver == "globals" else "variable"
        return self._gap(
            expression, f"the {kind} '{name}' is not defined", self._suggestions.near(name, self._known)
        )

    def _gap(self, expression: str, reason: str, hint: str | None = None) -> Unresolved:
        return unresolved(f"${{{expression}}}", reason, hint=hint)


def _masked(name: str, value: Any) -> Any:
    """A param that is named like a secret stays one under any other name."""
    is_text = looks_secret(name, value) and value and isinstance(as_param(value), str)
    return hidden(MASK, str(value), Sensitive(value)) if is_text else value


def _descend(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(value, Unresolved):
            break
        if isinstance(value, Mapping) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step[:20]) < len(value):
            value = value[int(step[:20])]
        else:
            return _ABSENT
    return value


class Expression(str):
    """What stands between `${` and `}`."""

    __slots__ = ()


def pieces(text: str) -> Iterator[str]:
    """Literal text and expressions, in order. A `${` that is escaped or never closed is literal."""
    at = 0
    while found := _OPENING.search(text, at):
        pairs, escaped = divmod(len(found[1]), 2)
        yield text[at : found.start()] + "\\" * pairs
        at = found.end()
        if escaped:
            yield "${"
        elif (end := _next_outside(text, at, "}")) is None:
            at -= 2
            break
        else:
            yield Expression(text[at:end].strip())
            at = end + 1
    yield text[at:]


def arguments(text: str) -> list[str]:
    """The parts between commas, leaving those in quotes and brackets alone."""
    text, parts, at = f" {text}", [], 0
    while (end := _next_outside(text, at, ",")) is not None:
        parts.append(text[at:end].strip())
        at = end + 1
    return [*parts, text[at:].strip()]


def _next_outside(text: str, at: int, wanted: str) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, at):
        if token[0] == wanted and depth <= 0:
            return token.start()
        depth += (token[0] in "{[") - (token[0] in "}]")
    return None
