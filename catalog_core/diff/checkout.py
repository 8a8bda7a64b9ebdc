"""An earlier commit in a temporary folder: its code, and those of its sources that have changed since."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from catalog_core.config.files import LOCAL, classified, walk
from catalog_core.config.loader import Loader
from catalog_core.diff.git import Commit
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError
from catalog_core.model.path_template import PathTemplate
from catalog_core.model.project import Project
from catalog_core.storage.base import is_remote, local_location, open_storage
from catalog_core.util.disks import relative_path

_LFS_POINTER = b"version https://git-lfs."


def former_project(loader: Loader, files: Mapping[str, bytes]) -> Project:
    """With today's credentials and `local` overlay, since those say where this machine finds the data."""
    if not classified(files):
        return Project(loader.root, loader.env)
    own = (
        each for each in classified(walk(loader.root)) if each.role == "credentials" or each.layer == LOCAL
    )
    return loader.over(_Overlaid(files, {each.path: loader.root / each.path for each in own}), secrets=True)


class _Overlaid(dict[str, bytes]):
    """It lists the configuration, and reads any other file when that is asked for."""

    def __init__(self, files: Mapping[str, bytes], own: Mapping[str, Path]) -> None:
        self._files = files
        for each in classified(files):
            with suppress(KeyError):
                self[each.path] = files[each.path]
        self.update({path: file.read_bytes() for path, file in own.items() if file.is_file()})

    def __iter__(self) -> Iterator[str]:
        """Models and macros are found by listing too."""
        return iter({*self.keys(), *(each for each in self._files if each.endswith(".sql"))})

    def __missing__(self, path: str) -> bytes:
        return self._files[path]


class Checkout:
    """Paths are POSIX ones from the top of the repository, which may lie above the project."""

    def __init__(self, commit: Commit, project: Project, folder: Path) -> None:
        self._commit, self._top, self._real = commit, folder, project.root
        self._prefix = PurePosixPath(Path(os.path.realpath(project.root)).relative_to(commit.top))
        self.root = folder / self._prefix
        self._edited = commit.edited()
        owners = _FileOwners(commit.top, project)
        self._tracked = {path: owners.of(path) for path in commit.files}
        sources = {name for names in self._tracked.values() for name in names if not project.is_built(name)}
        self.sources = sources.intersection(name for path in self._edited for name in owners.of(path))
        """Those that git tracks and that have changed. They are read from here."""
        self.other_edits = [path for path in self._edited if not owners.of(path)]
        """The changed files that hold no dataset."""
        self.absent: set[str] = set()
        """The sources whose data git has only a pointer to."""
        self._owners = owners

    def write(self, *, code: bool) -> None:
        """Code gets all that it may open: the commit's other files, and links to what git ignores."""
        self.root.mkdir(parents=True)
        for path, names in self._tracked.items():
            if self.sources.intersection(names) or (code and not names and self._is_inside(path)):
                self._write(path, names)
        # Links come last, so that nothing is ever written through one.
        for path in self._commit.ignored() if code or self.sources else ():
            is_code = path.endswith((".py", ".pyc")) or {".catalog", "__pycache__"} & set(path.split("/"))
            if not is_code and (self._is_inside(path) or self.sources.intersection(self._owners.of(path))):
                _link(self._top / path, self._commit.top / path)

    def located(self, dataset: Dataset) -> Dataset:
        """One of the commit's datasets, as it is found from this root."""
        if dataset.name not in self.sources:
            return self.from_working_tree(dataset)
        if not _is_local(dataset.location):
            return dataset
        inside = relative_path(_real(self._real, str(dataset.location)), self._commit.top)
        return replace(dataset, location=(self._top / inside).as_posix())

    def from_working_tree(self, dataset: Dataset) -> Dataset:
        """A database is named within a URL, so it gets a link and not another location."""
        if _is_local(dataset.location):
            path = self._real / local_location(str(dataset.location), self._real)
            return replace(dataset, location=path.as_posix())
        if (file := _path_of(dataset, self._real)) and not os.path.isabs(file):
            _link(self.root / file, self._real / file)
        return dataset

    def _is_inside(self, path: str) -> bool:
        return PurePosixPath(path).is_relative_to(self._prefix)

    def _write(self, path: str, names: list[str]) -> None:
        with suppress(KeyError):  # A link to a folder, or out of the repository.
            content = self._commit.files[path]
            self.absent.update(names if content.startswith(_LFS_POINTER) else ())
            (file := self._top / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            if content.startswith(b"#!") or os.access(self._commit.top / path, os.X_OK):
                file.chmod(0o755)  # A command may start it.


class _FileOwners:
    """Which datasets a file of the repository belongs to."""

    def __init__(self, top: Path, project: Project) -> None:
        self._at: dict[str, list[tuple[str, PathTemplate | None]]] = {}
        for dataset in project.datasets.values():
            if path := _path_of(dataset, project.root):
                inside = Path(relative_path(_real(project.root, path), top)).as_posix()
                is_collection = any(f"{{{each}}}" in inside for each in dataset.partitioning.columns)
                template = PathTemplate(inside, dataset.partitioning) if is_collection else None
                place = template.folder.rstrip("/") if template else inside
                self._at.setdefault(place, []).append((dataset.name, template))

    def of(self, path: str) -> list[str]:
        parts = path.split("/")
        return [
            name
            for end in range(len(parts) + 1)
            for name, template in self._at.get("/".join(parts[:end]), ())
            if template is None or _is_partition(template, parts[end:])
        ]


def _is_partition(template: PathTemplate, parts: list[str]) -> bool:
    """A partition may be a folder of files."""
    names: Iterable[str] = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
    try:
        return any(template.key_of(name) is not None for name in names)
    except CatalogError:  # It fits in two ways.
        return True


def _path_of(dataset: Dataset, root: Path) -> str | None:
    if _is_local(dataset.location):
        return local_location(str(dataset.location), root)
    with suppress(CatalogError):
        return open_storage(dataset, root).local_location() if dataset.is_in_table_store else None
    return None


def _is_local(location: str | None) -> bool:
    return location is not None and not is_remote(location)


def _real(root: Path, location: str) -> str:
    return os.path.realpath(root / local_location(location, root))


def _link(link: Path, target: Path) -> None:
    with suppress(OSError):  # The commit has a file there, or the system has no links.
        if not any(each.is_symlink() for each in link.parents):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
