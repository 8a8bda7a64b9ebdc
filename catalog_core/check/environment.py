"""The environments that `check` looks at, and saying which of them a finding is about."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from catalog_core.check.indexes import Scanned
from catalog_core.config.loader import Loader
from catalog_core.model.finding import Finding, errors_in
from catalog_core.model.project import Project
from catalog_core.store.store import Store


@dataclass(frozen=True, eq=False)
class Environment:
    project: Project
    store: Store
    is_at_hand: bool
    """It is the chosen one, or shares its index, as the base does with `local`."""

    @property
    def name(self) -> str | None:
        return self.project.env

    @cached_property
    def index(self) -> Scanned:
        return Scanned(self.project, self.store)

    def may_hide(self, name: str) -> bool:
        """Whether a mistake in the YAML may be all that keeps a dataset out of this environment."""
        return name in self._broken or None in self._broken

    @cached_property
    def _broken(self) -> set[str | None]:
        return {each.dataset for each in errors_in(self.project.findings)}


def environments(loader: Loader) -> list[Environment]:
    """The base first, and `local` only if it is the chosen one."""
    found = []
    for name in dict.fromkeys([None, *loader.environments(), loader.env]):
        own = loader if name == loader.env else loader.for_env(name, keep_params=True)
        found.append(Environment(own.project(), own.store, own.store.index.file == loader.store.index.file))
    return found


def merged(found: Mapping[Environment, Iterable[Finding]]) -> list[Finding]:
    """Each finding once. One that does not hold everywhere says where it does."""
    first: dict[object, Finding] = {}
    holds: dict[object, dict[str | None, None]] = {}
    for environment, findings in found.items():
        for each in findings:
            key = (each.rule, each.message, each.severity, each.dataset, each.column, each.place)
            first.setdefault(key, each)
            holds.setdefault(key, {})[environment.name] = None
    return [
        each if len(holds[key]) == len(found) else only_in([*holds[key]], each) for key, each in first.items()
    ]


def only_in(names: Sequence[str | None], finding: Finding) -> Finding:
    if None in names:  # What holds in the base holds in one person's base too.
        names = [name for name in names if name != "local"]
    head, newline, rest = finding.message.partition("\n")
    return replace(finding, message=f"{head} (in {named(names)}){newline}{rest}")


def named(names: Sequence[str | None]) -> str:
    """Environments as prose: the base, 'prod' and 'staging'."""
    words = ["the base" if name is None else f"'{name}'" for name in names]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
