"""Everything that goes wrong is a finding: collected first, rendered later."""

from collections.abc import Callable, Iterable
from dataclasses import field, fields
from typing import Any, Literal, NamedTuple, TypeVar

from catalog_core.model.frozen import frozen
from catalog_core.model.rules import Rule
from catalog_core.model.secrets import scrub

T = TypeVar("T")
Severity = Literal["error", "warning", "note"]


class Place(NamedTuple):
    """A file, relative to the project where it can be, and a position in it that counts from 1."""

    file: str
    line: int | None = None
    col: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.shown_file, self.line, self.col) if part is not None)

    @property
    def shown_file(self) -> str:
        """Only a URL can hold a secret. A path stays whole, even if a user name is one of its words."""
        return scrub(self.file) if "://" in self.file else self.file


@frozen
class Finding:
    """An error, a warning or a note. It is made without the secrets that are known by then."""

    rule: Rule
    message: str
    severity: Severity = "error"
    dataset: str | None = None
    column: str | None = None
    place: Place | None = None
    hint: str | None = None
    in_data: bool = False
    """The place is in a data file, so its line is never quoted."""
    cells: tuple[str, ...] = field(default=(), repr=False)
    """Offending values. They are shown on a terminal only, and belong in no other field."""
    redacted: str | None = field(default=None, repr=False, compare=False)
    """The message without an exception's text or a partition's key, either of which may quote a cell."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", scrub(self.message))
        object.__setattr__(self, "hint", self.hint and scrub(self.hint))
        object.__setattr__(self, "redacted", self.redacted and scrub(self.redacted))
        if self.place and "://" in self.place.file:
            object.__setattr__(self, "place", self.place._replace(file=self.place.shown_file))

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that a finding from a worker loses the secrets known here.
        return Finding, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def first_line(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def file(self) -> str | None:
        return self.place.shown_file if self.place else None

    @property
    def line(self) -> int | None:
        return self.place.line if self.place else None

    @property
    def col(self) -> int | None:
        return self.place.col if self.place else None

    def to_json(self) -> dict[str, Any]:
        keys = ("rule", "severity", "message", "dataset", "column", "file", "line", "col", "hint")
        return {key: getattr(self, key) for key in keys}

    @classmethod
    def from_json(cls, stored: dict[str, Any], *, in_data: bool = False) -> "Finding":
        place = Place(stored["file"], stored["line"], stored["col"]) if stored["file"] else None
        keys = ("rule", "severity", "message", "dataset", "column", "hint")
        return cls(**{key: stored[key] for key in keys}, place=place, in_data=in_data)

    def __str__(self) -> str:
        place = f"{self.place}: " if self.place else ""
        return f"{place}{self.message}" + (f" ({self.hint})" if self.hint else "")


class CatalogError(Exception):
    """What every call raises for an error in a project or its data. `findings` says what and where."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = list(findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


def error(rule: Rule, message: str, **details: Any) -> CatalogError:
    """An exception that holds one finding; `details` are its other fields."""
    return CatalogError(Finding(rule, message, **details))


def error_from(failure: BaseException, rule: Rule, lead: str, **details: Any) -> CatalogError:
    """As `error`, with the type and the text of an exception after `lead`."""
    named = f"{lead} {type(failure).__name__}"
    return error(rule, f"{named}: {failure}", redacted=named, **details)


def attempt(work: Callable[..., T], *arguments: Any) -> T | CatalogError:
    """Its error as a value."""
    try:
        return work(*arguments)
    except CatalogError as failure:
        return failure


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]
