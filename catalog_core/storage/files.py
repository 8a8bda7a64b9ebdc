"""Listing and replacing a dataset's files, wherever they are: partitions, hive folders and versions."""

from __future__ import annotations

import posixpath
import re
import shutil
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from catalog_core.formats.as_loaded import as_loaded
from catalog_core.formats.registry import get_format
from catalog_core.formats.seam import Format
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key, label
from catalog_core.model.path_template import PathTemplate, is_clutter
from catalog_core.storage.base import DataFile, Seen, StagedFile, Storage, WriteMode

REPLACEMENT = "_replacement.parquet"
"""While a folder holds this file, it is all of the folder's data. So many files are replaced in one step."""
SUMMARIES = ("_metadata", "_common_metadata")
"""Other readers trust these to describe a folder's parts, so they go when the parts do."""
_NULL = "__HIVE_DEFAULT_PARTITION__"
_NOTES = (".md", ".txt", ".crc", ".log", ".yml", ".yaml", ".json", ".html", "readme", "license", "manifest")
_DELTA_COMMIT = re.compile(r"\d{20}\..+")
_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?")
_COPY = re.compile(r"(.*?(?:19|20)\d\d.*?)(?: ?\(\d+\)| - Copy(?: \(\d+\))?| copy(?: \d+)?)")
"""What browsers and file managers add to a name that is taken, if it has a date in it."""
_VERSION = "%Y-%m-%dT%H.%M.%S.%fZ"


class ListedFiles(Storage):
    @cached_property
    def format(self) -> Format:
        return as_loaded(self.dataset, get_format(self.dataset.format or "file"), self._location)

    def location(self, key: Key = ()) -> str:
        if not key or self._template is None:
            return self._location
        fault = self._template.fault_in(key)
        if not fault and self._is_checkpoint(self._template.location(key)):
            fault = "it names the checkpoint of a Kedro dataset"
        if fault:
            raise error(
                "bad-key", f"{label(key)!r} cannot be a key of '{self.dataset.name}': {fault}", **self._about
            )
        return self._template.location(key)

    def files(self, keys: Sequence[Key] | None = None) -> list[DataFile]:
        with self._failing("read", self._location):
            files = self._listed(keys)
            self._refuse_lake_table(files)
        return files

    def version_names(self, key: Key = ()) -> list[str]:
        """Of a `versioned` dataset or partition, the oldest first."""
        with self._failing("read", location := self.location(key)):
            return self._versions(location, self._entries_at(location))

    def _listed(self, keys: Sequence[Key] | None) -> list[DataFile]:
        if self._template is None:
            return self._files_at(())
        if keys is not None and not self._lists_faster(len(keys)):
            return [file for key in sorted(set(keys)) for file in self._files_at(key)]
        single, partitions = self._partitions(self._template)
        found = (single | partitions).keys()
        files = []
        for key in sorted(found if keys is None else found & keys):
            files += self._files_of(key, partitions[key]) if key in partitions else [single[key]]
        return files

    def _refuse_lake_table(self, files: Sequence[DataFile]) -> None:
        """Parquet files may be a table's, whose log lies in a folder above them."""
        if self.dataset.format != "parquet" or not files or files[0].location == self._location:
            return
        if not self._is_worth_probing(files[0]):
            return
        for folder in _folders_above(files[0].location):
            if self._holds(f"{folder}_delta_log/", _DELTA_COMMIT):
                raise self._a_lake_table(folder, "Delta")
        in_data = {file.location.rpartition("/")[0] for file in files if "data/" in file.location}
        for folder in {above for each in in_data for above in _folders_above(f"{each}/")}:
            table = folder.removesuffix("data/")
            if f"/{folder}".endswith("/data/") and self._holds(f"{table}metadata/", _ICEBERG_METADATA):
                raise self._a_lake_table(table, "Iceberg")

    def _holds(self, folder: str, name: re.Pattern[str]) -> bool:
        try:
            return any(name.fullmatch(each.name) for each in self._walk(folder))
        except PermissionError:  # A login may be confined to the dataset's own folder.
            return False

    def _is_worth_probing(self, file: DataFile) -> bool:
        """Whether to look around this file for a table's log. In a remote store that takes requests."""
        return True

    def _a_lake_table(self, folder: str, kind: str) -> CatalogError:
        where, table = folder.rstrip("/") or ".", "a Delta table" if kind == "Delta" else "an Iceberg table"
        message = f"'{where}' is {table}, whose files also hold rows that were deleted"
        return error("wrong-layout", message, hint=f"declare it with `type: {kind.lower()}`", **self._about)

    def _partitions(self, template: PathTemplate) -> tuple[dict[Key, DataFile], dict[Key, list[PathInfo]]]:
        """From one listing: the partitions that are just a file, and what lies in each of the others."""
        single, partitions, others = {}, defaultdict(list), []
        is_flat = not (self.dataset.versioned or (self._may_be_folder and self._declared_folder))
        for name, size, version, kind in self._walk(template.folder, template.stem):
            if self._is_checkpoint(location := template.folder + name):
                continue
            for path in [name] if is_flat and "/" not in name else self._possible_partitions(template, name):
                if (key := template.key_of(path)) is None:
                    continue
                if path == name and kind == "file":
                    single[key] = DataFile(location, key, (), size, version)
                else:
                    partitions[key].append(PathInfo(name[len(path) + 1 :], size, version, kind))
                break
            else:
                others.append(name)
        if self.dataset.format and self.format.holds_tables and self.dataset.loader is None:
            self._refuse_misnamed(template, single | partitions, others)
        for key in single.keys() & partitions.keys():  # An object store may have a file and a folder there.
            partitions[key].append(PathInfo("", single[key].size, single[key].version))
        return single, partitions

    def _refuse_misnamed(self, template: PathTemplate, keys: Collection[Key], others: list[str]) -> None:
        """A period's file that was saved twice would be counted twice, and one in `.CSV` not at all."""
        for key in keys:
            copy = _COPY.fullmatch(key[-1]) if " " in key[-1] or key[-1][-1] == ")" else None
            if copy and (original := (*key[:-1], copy[1])) in keys:
                second, first = template.location(key), template.location(original)
                message = f"'{second}' is named like a copy of '{first}', whose rows would count twice"
                hint = "keep one of them under the plain name; if both belong, rename the second"
                raise error("wrong-layout", message, hint=hint, **self._about)
        for stem, extension in map(posixpath.splitext, others):
            meant = template.key_of(stem + extension.lower()) if extension != extension.lower() else None
            if meant is not None and meant not in keys:
                message = f"'{template.folder}{stem}{extension}' would be left out, as it ends in {extension}"
                hint = f"rename it to end in {extension.lower()}"
                raise error("wrong-layout", message, hint=hint, **self._about)

    def _is_checkpoint(self, location: str) -> bool:
        """Kedro's IncrementalDataset notes how far it has read in a file among its partitions."""
        return location.endswith("/CHECKPOINT") or location in ("CHECKPOINT", self._declared_checkpoint)

    @cached_property
    def _declared_checkpoint(self) -> str | None:
        checkpoint, folder = (self.dataset.options.get(key) for key in ("checkpoint", "path"))
        if not (self._template and folder and isinstance(checkpoint, dict) and checkpoint.get("filepath")):
            return None
        return self._template.folder + posixpath.relpath(str(checkpoint["filepath"]), folder)

    def _possible_partitions(self, template: PathTemplate, name: str) -> list[str]:
        """The file itself, after those folders above it that could be a partition."""
        steps = name.split("/")
        above = ["/".join(steps[:end]) for end in range(1, len(steps))]
        if self.dataset.versioned:
            return [path for end, path in enumerate(above[:-1]) if steps[end] == steps[end + 2]]
        if self._may_be_folder and self._declared_folder:
            return above
        # With nothing after the key every folder would match, so the pattern must show that it means one.
        folders_match = self._may_be_folder and (template.suffix or template.stem.endswith("="))
        return [*above, name] if folders_match else [name]

    def _files_at(self, key: Key) -> list[DataFile]:
        return self._files_of(key, self._entries_at(self.location(key)))

    def _entries_at(self, location: str) -> list[PathInfo]:
        """The file at a location, under the empty name, or the files in the folder there."""
        entry = self._stat(location)
        if entry is None:
            return []
        if entry.kind != "folder":
            return [entry]
        if not (self._may_be_folder or self.dataset.versioned):
            raise self._not_a_file(location)
        return list(self._walk(f"{location}/"))

    def _files_of(self, key: Key, entries: list[PathInfo]) -> list[DataFile]:
        location = self._template.location(key) if self._template and key else self._location
        if self.dataset.versioned:
            basename = posixpath.basename(location)
            if (version := self._latest_version(location, entries)) is None:
                return []
            location, entries = (
                f"{location}/{version}/{basename}",
                below(entries, f"{version}/{basename}"),
            )
        return self._files_in(location, key, entries)

    def _files_in(self, location: str, key: Key, entries: list[PathInfo]) -> list[DataFile]:
        if len(entries) != 1 or entries[0].name:
            entries = self._data_in(location, entries)
        return [self._file(location, key, each) for each in entries]

    def _file(self, location: str, key: Key, entry: PathInfo) -> DataFile:
        path = _join(location, entry.name)
        if entry.kind == "broken link":
            hint = "restore what it points to, or delete the link"
            raise error(
                "io-error", f"'{path}' is a link to a file that is not there", hint=hint, **self._about
            )
        hive = hive_columns(entry.name) if entry.name else ()
        if hive and self.dataset.library and (chosen := self.dataset.options_for(key).get("columns")):
            hive = tuple(each for each in hive if each[0] in chosen)
        return DataFile(path, key, hive, entry.size, entry.version)

    def _latest_version(self, location: str, entries: list[PathInfo]) -> str | None:
        return max(self._versions(location, entries), default=None)

    def _versions(self, location: str, entries: list[PathInfo]) -> list[str]:
        if entries and not entries[0].name:
            message = f"'{location}' is a file, where a versioned dataset keeps a folder of versions"
            raise error("wrong-layout", message, hint="move the file, or remove `versioned`", **self._about)
        return versions_in(entries, posixpath.basename(location))

    def _data_in(self, folder: str, entries: list[PathInfo]) -> list[PathInfo]:
        if entries and not self._may_be_folder:
            raise self._not_a_file(folder)
        parquet = self.dataset.format == "parquet"
        if parquet and any(each.name.startswith("_delta_log/") for each in entries):
            raise self._a_lake_table(folder, "Delta")
        whole = [each for each in entries if each.name in ("", REPLACEMENT)]
        return whole[:1] or data_files(entries, parquet=parquet)

    @cached_property
    def _template(self) -> PathTemplate | None:
        partitioning = self.dataset.partitioning
        return PathTemplate(self._location, partitioning, self.dataset.key_types) if partitioning else None

    @cached_property
    def _may_be_folder(self) -> bool:
        """Kedro's classes, such as Spark's, keep folders in any format."""
        return self.dataset.format in ("parquet", None) or self.dataset.loader == "kedro"

    @cached_property
    def _declared_folder(self) -> bool:
        return (self.dataset.filepath or "").endswith("/")

    def _not_a_file(self, location: str) -> CatalogError:
        message = f"'{location}' is a folder, where '{self.dataset.name}' needs a file"
        extension = next(iter(self.format.extensions), "")
        hint = f'for the files in it as a collection, write `filepath: "{location}/{{key}}{extension}"`'
        return error("wrong-layout", message, hint=hint, **self._about)

    # What a subclass supplies. Folders end in a slash, or are empty for the project's root.

    @property
    @abstractmethod
    def _location(self) -> str:
        """The declared location in its one spelling."""

    @abstractmethod
    def _stat(self, location: str) -> PathInfo | None:
        """What is there, under the empty name; None only if the store says that nothing is."""

    @abstractmethod
    def _walk(self, folder: str, stem: str = "") -> Iterable[PathInfo]:
        """The files at any depth whose path below the folder starts with `stem`."""

    @abstractmethod
    def _lists_faster(self, keys: int) -> bool:
        """Whether one listing costs less than asking for so many partitions one by one."""

    @abstractmethod
    def _failing(self, verb: str, location: str) -> AbstractContextManager[None]:
        """Turns what the store raises into a `CatalogError`."""


def _folders_above(location: str) -> list[str]:
    """Up to the bucket, the project's root or the disk's."""
    scheme, is_url, _ = location.partition("://")
    start = len(scheme + is_url) if is_url else 0
    folders = [location[: at + 1] for at in range(start, len(location)) if location[at] == "/"]
    return folders if is_url or posixpath.isabs(location) else ["", *folders]


def _join(location: str, name: str) -> str:
    return f"{location}/{name}" if name else location


class Files(ListedFiles):
    def declared_mode(self, key: Key = ()) -> WriteMode:
        """Only pandas appends, by its own `mode` or that of Kedro's `open_args_save`."""
        opening = self.dataset.fs_args.get("open_args_save") or {}
        mode = self.dataset.options_for(key, "save_args").get("mode", opening.get("mode"))
        return "append" if self.dataset.library == "pandas" and str(mode).startswith("a") else "replace"

    @contextmanager
    def stage(
        self, key: Key = (), mode: WriteMode = "replace", seen: Seen | None = None
    ) -> Iterator[StagedFile]:
        """To append, the staged file starts as a copy of the old one."""
        if self._template is not None and not key:
            message = f"'{self.dataset.name}' is a collection, so a write needs a key"
            raise error("bad-key", message, **self._about)
        with self._temporary(self.location(key)) as temporary:
            if mode == "append" and not self.dataset.versioned:
                self._copy_current(key, temporary)
            yield StagedFile(temporary, self.format, lambda: self._commit(temporary, key, seen))

    def remove(self, key: Key) -> None:
        location = self.location(key)
        if self.dataset.versioned:
            return  # Versions are history, and deleting the latest would only bring back an older one.
        with self._failing("delete", location):
            folder = self._template.folder if self._template else ""
            self._delete([file.location for file in self.files([key])], folder)

    def _copy_current(self, key: Key, target: Path) -> None:
        with self._failing("write", self.location(key)):
            files = self._files_at(key)
            if [file.location for file in files] == [self.location(key)]:
                with self.source(files[0]).open() as old, target.open("wb") as new:
                    shutil.copyfileobj(old, new)

    def _commit(self, temporary: Path, key: Key, seen: Seen | None) -> None:
        location = self.location(key)
        with self._failing("write", location), self._while_as_seen(key, seen) if seen else nullcontext():
            if self.dataset.versioned:
                self._put(temporary, self._new_version(location))
            elif self._is_folder(location):
                self._replace_folder(temporary, location)
            elif seen:
                self._put_over(temporary, key, seen)
            else:
                self._put(temporary, location)

    @contextmanager
    def _while_as_seen(self, key: Key, seen: Seen) -> Iterator[None]:
        """A store that has locks keeps our other writers out during the block."""
        self.require_as_seen(key, seen)
        yield

    def _put_over(self, temporary: Path, key: Key, seen: Seen) -> None:
        """As `_put`. A store that can refuses if the file is not the one that was seen."""
        self._put(temporary, self.location(key))

    def _is_folder(self, location: str) -> bool:
        entry = self._stat(location)
        if entry is None:
            return self._declared_folder and self.dataset.format == "parquet"
        if entry.kind == "folder" and self.dataset.format != "parquet":
            raise self._not_a_file(location)
        return entry.kind == "folder"

    def _new_version(self, location: str) -> str:
        latest = self._latest_version(location, self._entries_at(location))
        version = next_version(latest)
        if latest is not None and version <= latest:
            message = f"a new version of '{location}' would never be read, since '{latest}' sorts after it"
            raise error("wrong-layout", message, hint=f"rename the folder '{latest}'", **self._about)
        return f"{location}/{version}/{posixpath.basename(location)}"

    def _replace_folder(self, temporary: Path, folder: str) -> None:
        """At every moment the folder reads as all of the old rows or all of the new."""
        entries = list(self._walk(f"{folder}/"))
        self._data_in(folder, entries)
        old = [self._file(folder, (), each) for each in data_files(entries, parquet=True)]
        self._refuse_lake_table(old)
        if stranger := next((file for file in old if not self._is_parquet(file)), None):
            message = f"cannot replace the folder '{folder}': '{stranger.location}' is not a Parquet file"
            raise error("wrong-layout", message, hint="move it out of the folder", **self._about)
        summaries = [f"{folder}/{each.name}" for each in entries if each.name in SUMMARIES]
        self._put(temporary, f"{folder}/{REPLACEMENT}")
        self._delete([*(file.location for file in old), *summaries], f"{folder}/")
        self._move(f"{folder}/{REPLACEMENT}", f"{folder}/part-0.parquet", temporary)

    def _is_parquet(self, file: DataFile) -> bool:
        if file.location.lower().endswith(self.format.extensions):
            return True
        with self.source(file).open() as stream:
            return stream.read(4) == b"PAR1"

    @abstractmethod
    def _temporary(self, location: str) -> AbstractContextManager[Path]:
        """A local path to write, which is gone when the block ends."""

    @abstractmethod
    def _put(self, temporary: Path, location: str) -> None:
        """Replace one file in one step."""

    @abstractmethod
    def _move(self, origin: str, location: str, copy: Path) -> None:
        """Rename a file that was just put. A remote store still has its local `copy`."""

    @abstractmethod
    def _delete(self, locations: Sequence[str], folder: str) -> None:
        """Delete files that lie below a folder."""


class PathInfo(NamedTuple):
    """What a listing says of one path. `name` is the path below the folder that was listed."""

    name: str
    size: int = 0
    version: str | None = None
    kind: Literal["file", "folder", "broken link"] = "file"


def below(entries: Iterable[PathInfo], folder: str) -> list[PathInfo]:
    """The entries in a subfolder, named from there. A file at `folder` itself gets the empty name."""
    inside = (each for each in entries if f"{each.name}/".startswith(f"{folder}/"))
    return [each._replace(name=each.name[len(folder) + 1 :]) for each in inside]


def data_files(entries: Iterable[PathInfo], *, parquet: bool) -> list[PathInfo]:
    """The files of a folder that hold rows, in order."""
    files = (each for each in entries if not any(map(_is_bookkeeping, each.name.split("/"))))
    return sorted(each for each in files if not (parquet and each.name.lower().endswith(_NOTES)))


def _is_bookkeeping(name: str) -> bool:
    return is_clutter(name) or (name.startswith("_") and "=" not in name)


def hive_columns(name: str) -> tuple[tuple[str, str | None], ...]:
    """The columns that folders named `column=value` give to the file beneath them."""
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return tuple(
        (unquote(column), None if value == _NULL else unquote(value))
        for column, equals, value in pairs
        if column and equals
    )


def versions_in(entries: Sequence[PathInfo], basename: str) -> list[str]:
    """The folders that hold `basename`, in order."""
    paths = (each.name.split("/") for each in entries)
    return sorted({path[0] for path in paths if path[1:2] == [basename] and not is_clutter(path[0])})


def next_version(latest: str | None) -> str:
    """The time now, or just after the latest version if the clock has not passed that."""
    moment = datetime.now(UTC)
    with suppress(ValueError):
        last = datetime.strptime(latest or "", _VERSION).replace(tzinfo=UTC)
        moment = max(moment, last + timedelta(milliseconds=1))
    return f"{moment.strftime(_VERSION)[:-4]}Z"
