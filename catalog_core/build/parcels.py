"""A call on its way to a worker, with proof of the local folders that it must be able to see there."""

import io
import pickle
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import filterfalse
from typing import Any, NamedTuple

from catalog_core.access.located import stands_alone
from catalog_core.build.witnesses import Witnesses
from catalog_core.build.work import Done, Work, perform
from catalog_core.formats.storage import open_storage
from catalog_core.formats.storage.base import Storage
from catalog_core.model.extras import require
from catalog_core.model.finding import CatalogError, error
from catalog_core.python.importing import importing


class Parcel:
    """Opaque to Dask, which would otherwise search it for tasks, and print it, secrets too, in its logs."""

    def __init__(self, function: Callable[..., Any], arguments: Any, witnesses: Witnesses) -> None:
        storages: list[Storage] = []

        class Packer(pickle.Pickler):
            def reducer_override(self, part: Any) -> Any:
                if isinstance(part, Storage):
                    storages.append(part)
                elif isinstance(part, Work):
                    placed = filterfalse(stands_alone, part.writes.datasets.values())
                    storages.extend(open_storage(each, part.writes.root) for each in placed)
                return NotImplemented

        Packer(packed := io.BytesIO(), protocol=5).dump((function, arguments))
        self.content = packed.getvalue()
        self.witnesses = sorted(set(filter(None, map(witnesses.of, storages))))


class Reply(NamedTuple):
    """A failure travels as a value, so that no worker logs it."""

    value: Any
    failure: BaseException | None = None

    def result(self) -> Any:
        if self.failure:
            raise self.failure
        return self.value


def deliver(parcel: Parcel, *more: Any) -> Reply:
    """Runs on a worker."""
    try:
        for witness in parcel.witnesses:
            witness.verify()
        function, arguments = pickle.loads(parcel.content)
        return Reply(function(*arguments, *more))
    except CatalogError as refusal:
        return Reply(None, refusal)
    except Exception as failure:
        return Reply(
            None, error("cluster-error", f"a worker failed with {type(failure).__name__}: {failure}")
        )


def perform_packed(work: Work, fed: Mapping[str, Reply]) -> tuple[Done, dict[str, bytes]]:
    """`memory` values travel as bytes, since the project's classes can be found only inside a step."""
    cloudpickle = require("cloudpickle", "dask")

    program = work.program
    with ExitStack() as stack:
        if program.sources:
            stack.enter_context(importing(program.sources, alone=program.alone))
        done, kept = perform(work, {name: pickle.loads(each.result()[1][name]) for name, each in fed.items()})
        try:
            return done, {name: cloudpickle.dumps(value) for name, value in kept.items()}
        except Exception as failure:
            message = (
                f"a `memory` output of '{program.transform.name}' cannot be sent between workers: {failure}"
            )
            raise error("cluster-error", message) from None


def without_values(reply: Reply) -> Reply:
    return reply if reply.failure else Reply((reply.value[0], {}))
