"""The datasets that a query reads, as the resolver and the binder need them."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from catalog_core.sql.analysis import ALL_ROWS, NOTHING, ROWS, UNKNOWN, VALUE, Column, Origin, Origins, Shape
from catalog_core.sql.binder import is_settled
from catalog_core.sql.relation import Field, Relation, joined, weakened
from catalog_core.sql.sandbox import fold
from catalog_core.sql.syntax import Syntax, descendants
from catalog_core.sql.tables import match_name


class Inputs:
    def __init__(self, shapes: Mapping[str, Shape], param_origins: Mapping[str, Origins]) -> None:
        self.shapes = shapes
        self.param_origins = {fold(name): each for name, each in param_origins.items()}
        self._read: dict[tuple[str, ...], Shape] = {}

    def table(self, path: tuple[str, ...]) -> Relation:
        """The dataset that a name in FROM means."""
        name = ".".join(path)
        dataset = match_name(name, self.shapes) or match_name(name.partition("@")[0], self.shapes)
        self._read[path] = Shape() if dataset is None else self.shapes[dataset]
        return Relation(rest=NOTHING) if dataset is None else self.relation(dataset)

    def relation(self, dataset: str) -> Relation:
        def only(column: str | None, via: int = VALUE) -> Origins:
            return frozenset([Origin(dataset, column, via)])

        shape = self.shapes[dataset]
        fields = [Field(each.name, only(each.name), each.type) for each in shape.columns]
        return Relation(fields, only(ALL_ROWS, ROWS), only(None) if shape.open else None)

    def anything(self) -> Origins:
        """The origins of what nobody can see into."""
        relations = map(self.relation, self.shapes)
        return weakened(joined(each.values | each.rows for each in relations), UNKNOWN)

    def stand_ins(self, syntax: Syntax) -> dict[tuple[str, ...], Sequence[Column]]:
        """The tables read so far. An open one gets each named column that none is known to have."""
        guesses: list[Column] = []
        if not self.are_closed:
            known = {fold(each.name) for shape in self._read.values() for each in shape.columns}
            named = {fold(name) for each in descendants(syntax.root) for name in each.get("column_names", ())}
            guesses = [Column(name) for name in sorted(named - known)]
        return {path: [*each.columns, *(guesses if each.open else ())] for path, each in self._read.items()}

    @property
    def are_closed(self) -> bool:
        return not any(shape.open for shape in self._read.values())

    @property
    def are_known(self) -> bool:
        """A struct of unknown fields may spread into columns that the binder cannot know of."""
        columns = (each for shape in self._read.values() for each in shape.columns)
        return self.are_closed and all(is_settled(each) or each.type == "empty" for each in columns)

    def settle(self, origins: Origins) -> bool:
        """Whether the binder knew the real types of all the values among these."""
        return all(each.via == ROWS or each[:2] in self._settled for each in origins)

    @cached_property
    def _settled(self) -> set[tuple[str, str | None]]:
        columns = ((name, each) for name, shape in self.shapes.items() for each in shape.columns)
        keys = {each[:2] for origins in self.param_origins.values() for each in origins}
        return {(name, each.name) for name, each in columns if is_settled(each)} | keys
