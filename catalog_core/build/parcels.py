"""A call on its way to a worker, with proof of the local folders that it must be able to see there."""

import io
import os
import pickle
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.build.once import Once
from catalog_core.build.work import Done, Work, perform
from catalog_core.formats.storage.base import Storage
from catalog_core.formats.storage.paths import is_remote, local_location
from catalog_core.model.dataset import Dataset
from catalog_core.model.extras import require
from catalog_core.model.finding import CatalogError, error
from catalog_core.python.importing import importing
from catalog_core.store import atomic


class Witness(NamedTuple):
    """A path as the coordinator saw it. A worker on another disk, even a copy, sees otherwise."""

    dataset: str
    location: str
    path: str
    modified: int

    def verify(self) -> None:
        with suppress(OSError):
            if os.stat(self.path).st_mtime_ns == self.modified:
                return
        message = f"the workers cannot reach '{self.dataset}', which is on this machine at {self.location}"
        hint = "keep it in an object store, or mount it on every worker at the same path"
        raise error("unreachable-path", message, dataset=self.dataset, hint=hint)


class Witnesses:
    """Leaves a temporary file in each local folder that is used, until `clear`."""

    def __init__(self) -> None:
        self._once = Once()
        self._left: list[Path] = []

    def of(self, dataset: Dataset, root: Path) -> Witness | None:
        if (location := _local_location(dataset, root)) is None:
            return None
        start = (root / location.partition("{")[0].rpartition("/")[0]).resolve()
        folder = next(each for each in (start, *start.parents) if each.is_dir())
        return Witness(dataset.name, location, *self._once.get(start, lambda: self._mark(folder)))

    def clear(self) -> None:
        for path in self._left:
            path.unlink(missing_ok=True)
        self._left, self._once = [], Once()

    def _mark(self, folder: Path) -> tuple[str, int]:
        """A folder that we cannot write to stands for itself."""
        mark = atomic.temporary_beside(folder / "witness")
        try:
            mark.touch()
        except OSError:
            return str(folder), folder.stat().st_mtime_ns
        self._left.append(mark)
        return str(mark), mark.stat().st_mtime_ns


def _local_location(dataset: Dataset, root: Path) -> str | None:
    if dataset.location is not None:
        return None if is_remote(dataset.location) else local_location(dataset.location, root)
    urls = (each for each in dataset.credentials.values() if isinstance(each, str))
    return next((each.partition(":///")[2] for each in urls if each.startswith("sqlite")), None)


class Parcel:
    """Opaque to Dask, which would otherwise search it for tasks, and print it, secrets too, in its logs."""

    def __init__(self, function: Callable[..., Any], arguments: Any, witnesses: Witnesses) -> None:
        seen: set[Witness | None] = set()

        class Packer(pickle.Pickler):
            def reducer_override(self, part: Any) -> Any:
                if isinstance(part, Storage):
                    seen.add(witnesses.of(part.dataset, part.root))
                elif isinstance(part, Work):
                    seen.update(
                        witnesses.of(each, part.writes.root) for each in part.writes.datasets.values()
                    )
                return NotImplemented

        Packer(packed := io.BytesIO(), protocol=5).dump((function, arguments))
        self.content, self.witnesses = packed.getvalue(), sorted(filter(None, seen))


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
