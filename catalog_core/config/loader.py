"""A project's model in one environment, always as its files are now."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from catalog_core.config.cache import Compiled, Patch, Saved, load, save
from catalog_core.config.files import BASE, LOCAL, ProjectFiles, find_root
from catalog_core.model.findings import Place, error, errors_in
from catalog_core.model.project import Project
from catalog_core.state.directory import StateDirectory
from catalog_core.util.text import did_you_mean, listed

StrPath = str | os.PathLike[str]


class Loader:
    """Reading YAML is slow, so whatever does it is imported only when the cache has no answer."""

    def __init__(
        self,
        root: Path,
        env: str | None,
        data_root: str | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self.root = root
        self.env = env
        self.data_root = data_root
        self.params = dict(params or {})
        self.state = StateDirectory(root, env)
        self._masked: Compiled | None = None
        self._revealed: tuple[Compiled, Project] | None = None
        self._must_use_params = True

    def __del__(self) -> None:
        # Reference cycles hold the caches until a full collection, and each keeps three files open.
        self.state.disconnect(wait=False)

    @classmethod
    def open(
        cls,
        path: StrPath | None = None,
        env: str | None = None,
        *,
        data_root: StrPath | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> "Loader":
        start = Path(path or ".")
        if not start.exists():
            raise error("no-project", f"the folder '{start}' does not exist")
        if (root := find_root(start)) is None:
            message = f"there is no conf/catalog.yml in '{start.absolute()}' or any folder above it"
            raise error(
                "no-project", message, hint="start a project with `catalog init` or `catalog add FILE`"
            )
        chosen = _environment(root, env or os.environ.get("CATALOG_ENV") or _kedro_environment(root))
        return cls(root, chosen, None if data_root is None else os.fspath(data_root), params)

    def project(self, *, secrets: bool = False) -> Project:
        """Mistakes are in its `findings`. Without `secrets`, they are masked and credentials left out."""
        sources = ProjectFiles(self.root)
        masked = self._masked = self._current(sources)
        if not (secrets and masked.has_secrets):
            return masked.project
        if self._revealed is None or self._revealed[0] is not masked:
            self._revealed = masked, self._compile(sources, secrets=True).project
        return self._revealed[1]

    def environments(self) -> list[str]:
        """All but the base and `local`."""
        return ProjectFiles(self.root).environments()

    def for_env(self, name: str | None, *, keep_params: bool = False) -> "Loader":
        """Another environment as everybody sees it, with no data root of ours; None is the base."""
        other = Loader(self.root, name, params=self.params if keep_params else None)
        other._must_use_params = False
        return other

    def over(self, read: Mapping[str, bytes], *, secrets: bool = False, on_disk: bool = False) -> Project:
        """This environment, made from other files."""
        other = self.for_env(self.env, keep_params=True)
        other.data_root = self.data_root
        sources = ProjectFiles(self.root, read, on_disk=on_disk)
        if not secrets and (file := other._file("model")) and (saved := load(file, self.root)):
            with collector_paused():
                if patch := _patch(saved, sources):
                    return patch.applied_to(saved.compiled.project).project
        return other._compile(sources, secrets=secrets).project

    def declarations(self, name: str) -> list[Place]:
        """Wherever that name is a top-level key, in any environment."""
        from catalog_core.config.environments import Layers

        layers = Layers(ProjectFiles(self.root))
        found = (layers.get(each, "catalog").keys for each in (BASE, *self.environments(), LOCAL))
        return [place for keys in found if (place := keys.key_place(name))]

    def _current(self, sources: ProjectFiles) -> Compiled:
        if self._masked and self._holds(self._masked, sources):
            return self._masked
        if not ((file := self._file("model")) and (edits := self._file("edits"))):
            return self._compile(sources, secrets=False)
        if saved := load(file, self.root):
            for each in (_with_edits(saved, load(edits, self.root)), saved.compiled):
                if each and self._holds(each, sources):
                    return each
        with collector_paused():
            if saved and (patch := _patch(saved, sources)):
                save(edits, patch.part, patch[1:])
                return patch.applied_to(saved.compiled.project)
            return self._read_all(file, sources)

    def _file(self, kind: str) -> Path | None:
        # A caller's own values need not be JSON, and may be secret.
        home = None if self.params or self.data_root else self.state.folder
        return home and home / f"{kind}.{self.env or BASE}.jsonl"

    def _read_all(self, file: Path, sources: ProjectFiles) -> Compiled:
        from catalog_core.config.compile import compile_project
        from catalog_core.config.edits import outline_of
        from catalog_core.config.environments import Layers

        compiled = compile_project(layers := Layers(sources), self.env, None, {}, secrets=False)
        if not errors_in(compiled.project.findings):
            outline = outline_of(layers, compiled)
            del layers  # Saving then uses the memory of the parsed files.
            save(file, compiled, outline)
        return compiled

    def _holds(self, compiled: Compiled, sources: ProjectFiles) -> bool:
        now = sources.fingerprint(compiled.used, self.env, self.data_root, self.params, state=self.state)
        return compiled.project.fingerprint == now

    def _compile(self, sources: ProjectFiles, *, secrets: bool) -> Compiled:
        with collector_paused():
            from catalog_core.config.compile import compile_project
            from catalog_core.config.environments import Layers

            compiled = compile_project(
                Layers(sources), self.env, self.data_root, self.params, secrets=secrets
            )
        if self._must_use_params:
            return compiled
        # The parameters were meant for another environment, or for other files.
        findings = tuple(each for each in compiled.project.findings if each.rule != "unused-param")
        return compiled._replace(project=replace(compiled.project, findings=findings))


def _with_edits(saved: Saved, edits: Saved | None) -> Compiled | None:
    base = saved.compiled.project
    if edits and edits.compiled.project.edited_from == base.fingerprint:
        return Patch(edits.compiled, *edits.notes()).applied_to(base)
    return None


def _patch(saved: Saved, sources: ProjectFiles) -> Patch | None:
    if not (outline := saved.notes()):
        return None
    from catalog_core.config.edits import CatalogOutline, patch_for

    return patch_for(sources, saved.compiled, CatalogOutline(*outline))


def typed_params(texts: Mapping[str, str]) -> dict[str, Any]:
    """Values from the command line. As in the file, `010` becomes a number only where one is wanted."""
    from catalog_core.config.yaml.nodes import Plain
    from catalog_core.config.yaml.parser import parse_text

    def typed(key: str, text: str) -> Any:
        if text.startswith(("[", "{", "'", '"')):
            return parse_text(f"--param {key}", text)[0]
        return text and Plain(text)

    return {key: typed(key, text) for key, text in texts.items()}


def plain_params(params: Any) -> Any:
    """What `typed_params` gave, as a transform gets it."""
    from catalog_core.config.yaml.nodes import Plain, as_param

    if isinstance(params, Mapping):
        return {str(key): plain_params(each) for key, each in params.items()}
    if isinstance(params, list):
        return [plain_params(each) for each in params]
    return as_param(params) if type(params) is Plain else params


def _kedro_environment(root: Path) -> str | None:
    """To Kedro, a folder that holds only parameters is an environment too. It changes no dataset."""
    name = os.environ.get("KEDRO_ENV")
    if not name or name == LOCAL:
        return None
    if name in ProjectFiles(root).environments():
        return name
    if name == BASE or (root / "conf" / name).is_dir():
        return BASE
    hint = f"create conf/{name}/, unset the variable, or choose an environment with `-e`"
    raise error("unknown-environment", f"KEDRO_ENV is '{name}', and there is no such environment", hint=hint)


def _environment(root: Path, name: str | None) -> str | None:
    has_local = (root / "conf" / LOCAL).is_dir()
    if not name or name == BASE:
        return LOCAL if has_local and not name else None
    known = [*ProjectFiles(root).environments(), *[LOCAL] * has_local]
    if name not in known:
        hint = f"the project has {listed(known)}" if known else f"create conf/{name}/catalog.yml"
        raise error(
            "unknown-environment", f"there is no environment '{name}'", hint=did_you_mean(name, known) or hint
        )
    return name


@contextmanager
def collector_paused() -> Iterator[None]:
    """The garbage collector would spend longer on a large catalog's objects than making them takes."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
