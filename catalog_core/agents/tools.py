"""The tools. Their docstrings and signatures are what an agent reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from catalog_core.catalog import Catalog
from catalog_core.config.loader import Loader


class Answer(NamedTuple):
    value: Any
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Tools:
    """Each call opens the catalog anew, so it sees the files as they are then."""

    root: Path
    env: str | None
    params: Mapping[str, Any] | None

    def search(self, query: str, limit: Annotated[int, Field(ge=1, le=200)] = 20) -> Answer:
        """Find datasets by a question or by words, in names, columns and descriptions. Best hits first.

        Start here. These filters narrow a query or stand alone: tag:T owner:O layer:L column:C type:T rows>N.
        """
        hits = self._open().search(query, limit=limit + 1)
        cut = f"Cut to the best {limit}. Raise `limit` or narrow the query to see others."
        return Answer([each.to_json() for each in hits[:limit]], [cut] if len(hits) > limit else [])

    def show(self, name: str) -> Answer:
        """All that is known of a dataset: columns, rules, owner, its SQL, and where it is declared."""
        return Answer(self._open()[name].to_json())

    def lineage(
        self,
        name: str,
        column: str | None = None,
        direction: Literal["downstream", "upstream", "both"] = "downstream",
        depth: Annotated[int, Field(ge=0)] | None = None,
        to: str | None = None,
    ) -> Answer:
        """What a dataset or one `column` feeds (downstream), or where it comes from (upstream).

        `depth` is the most transforms to go through. `to` keeps only the shortest path to that dataset.
        """
        trace = self._open().lineage(name, direction=direction, depth=depth, to=to, column=column)
        return Answer(trace.to_json())

    def check(self, names: tuple[str, ...] = (), data: bool = False) -> Answer:
        """What would break the pipeline, with file, line and a hint. Call it after editing YAML or SQL.

        An empty list means that all is well. `names` selects datasets; NAME+ adds what one feeds.
        With `data`, the data is also read and tested against its rules, which takes longer.
        """
        findings = self._open(allow_errors=True).check(*names, data=data)
        return Answer([each.to_json() for each in findings])

    def diff(self, ref: str = "HEAD") -> Answer:
        """What changed in datasets, columns and transforms since a git commit, and what that breaks.

        The working tree is compared with the merge base of `ref` and HEAD. No data is compared.
        """
        return Answer([each.to_json() for each in self._open(allow_errors=True).diff(ref)])

    def status(self, names: tuple[str, ...] = ()) -> Answer:
        """Whether datasets are fresh, stale, missing or failed, why, and whether their rules last held.

        `names` selects datasets; +NAME adds what feeds one.
        """
        catalog = self._open()
        found = [each.to_json() for each in catalog.status(*names)]
        for each in found:
            # What Python code or a program said as it failed may quote a cell. Errors of SQL never do.
            if each["run"] and (step := catalog[each["dataset"]].producer) and step.sql is None:
                each["reason"] = f"'{step.name}' failed; `catalog runs {each['run']}` shows the error"
        return Answer(found)

    def query(self, sql: str, limit: Annotated[int, Field(ge=1, le=1000)] = 100) -> Answer:
        """Run one DuckDB SELECT over datasets by name, and give its first `limit` rows.

        Columns tagged pii or confidential, and those made from them, are absent. Files cannot be read.
        """
        from catalog_core.agents.query import first_rows

        loader = Loader.open(self.root, self.env, params=self.params)
        with TemporaryDirectory(ignore_cleanup_errors=True) as spill:
            return Answer(*first_rows(loader, sql, limit, Path(spill)))

    def _open(self, *, allow_errors: bool = False) -> Catalog:
        return Catalog.open(self.root, self.env, params=self.params, allow_errors=allow_errors)
