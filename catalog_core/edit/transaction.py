"""Changes to the user's YAML: tried in memory first, then written all together or not at all."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from catalog_core.config.files import LOCAL, walk
from catalog_core.config.loader import Loader
from catalog_core.edit.yaml_text import YamlNode, outline
from catalog_core.model.findings import CatalogError, Finding, Place, error
from catalog_core.model.project import Project
from catalog_core.util import atomic


class Transaction(Mapping[str, bytes]):
    """The project's files as they would be, by their paths from its root. Use it while holding the lock."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._changed: dict[str, bytes | None] = {}
        self._seen: dict[str, bytes | None] = {}

    def __getitem__(self, file: str) -> bytes:
        content = self._changed.get(file, self._original(file))
        if content is None:
            raise KeyError(file)
        return content

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*walk(self._root), *self._changed} - self._deleted()))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def read(self, file: str) -> tuple[str, YamlNode]:
        """A file's text and its outline. One that is absent is empty."""
        try:
            text = self.get(file, b"").decode("utf-8-sig")
            return text, outline(text)
        except (UnicodeDecodeError, yaml.YAMLError):
            message = "the file cannot be edited as YAML in UTF-8, so nothing was changed"
            hint = "run `catalog validate`; if that passes, make this change by hand"
            raise error("edit-refused", message, place=Place(file), hint=hint) from None

    def write(self, file: str, text: str) -> None:
        mark = BOM_UTF8 if self.get(file, b"").startswith(BOM_UTF8) else b""
        self._changed[file] = mark + text.encode()

    def delete(self, file: str) -> None:
        self._changed[file] = None

    def changed(self) -> list[str]:
        return [file for file, content in self._changed.items() if content != self._original(file)]

    def tried(self, loader: Loader, before: Project, *, or_warning: str | None = None) -> Project:
        """The project with these changes, unless they bring it a new error, or a warning of that rule."""
        after = loader.over(self, on_disk=True)
        known = {(each.rule, each.message) for each in before.findings}
        grave = (each for each in after.findings if each.severity == "error" or each.rule == or_warning)
        if new := [each for each in grave if (each.rule, each.message) not in known]:
            raise CatalogError(*(_would_break(each, after) for each in new))
        return after

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Write the files, and put them back if the block fails."""
        with ExitStack() as undo:
            for file, content in self._changed.items():
                if content != (old := self._original(file)):
                    self._refuse_if_edited(file, old)
                    _put(self._root, file, content)
                    undo.callback(_put, self._root, file, old)
            yield
            undo.pop_all()

    def _deleted(self) -> set[str]:
        return {file for file, content in self._changed.items() if content is None}

    def _original(self, file: str) -> bytes | None:
        if file not in self._seen:
            self._seen[file] = _content(self._root / file)
        return self._seen[file]

    def _refuse_if_edited(self, file: str, old: bytes | None) -> None:
        """An editor takes no lock, and a scan can take a while."""
        if _content(self._root / file) != old:
            message = "the file was saved by someone else meanwhile, so nothing was changed"
            raise error("edit-refused", message, place=Place(file), hint="run the command again")


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _put(root: Path, file: str, content: bytes | None) -> None:
    try:
        if content is None:
            (root / file).unlink()
        else:
            atomic.write_bytes(root / file, content)
    except OSError as failure:
        raise error("io-error", f"cannot write the file: {failure.strerror}", place=Place(file)) from None


def _would_break(finding: Finding, project: Project) -> Finding:
    """Without its line, which is one of a text that was never written."""
    where = f" in the environment '{project.env}'" if project.env else ""
    message = f"nothing was changed, because the catalog would not load{where}: {finding.message}"
    place = finding.place and Place(finding.place.file)
    return Finding("edit-refused", message, dataset=finding.dataset, place=place)


def environments(loader: Loader) -> list[Loader]:
    """The base, `local` if there is one, and every other environment."""
    local = [LOCAL] if (loader.root / "conf" / LOCAL).is_dir() else []
    return [loader.for_env(name) for name in (None, *local, *loader.environments())]
