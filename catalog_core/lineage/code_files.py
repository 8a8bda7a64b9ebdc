"""The files that count as a step's code: its `deps`, and the project's files among its command's words."""

import ast
import glob
import os
import posixpath
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from catalog_core.model.command import ABSENT, as_argument, filled, param_at
from catalog_core.model.findings import Finding
from catalog_core.model.project import Project, Transform, reachable
from catalog_core.storage.overlap import LocationIndex, folded

_NEVER_CODE = {"__pycache__", ".catalog", ".git", ".ipynb_checkpoints", ".DS_Store"}
_ANY = "\0"


def code_files(root: Path, transform: Transform) -> list[str]:
    """Those that exist, as POSIX paths from the root."""
    named = (path for pattern in _word_patterns(root, transform) for path in _matches(root, pattern))
    files = _with_imports(root, [each for each in named if _is_own_file(root, each)])
    return sorted(files.union(*(_dep_files(root, each) for each in transform.deps)))


def has_edited_files(root: Path, transform: Transform, edited: Collection[str]) -> bool:
    """Whether one of these paths is among its code, or was before it was deleted."""
    if not (edited and (transform.cmd or transform.deps)):
        return False
    deps = (
        posixpath.normpath(each).replace("**/", "*") + end for each in transform.deps for end in ("", "/*")
    )
    patterns = [*_word_patterns(root, transform), *deps]
    gone = (path for path in edited if not os.path.lexists(root / path))
    return not set(edited).isdisjoint(code_files(root, transform)) or any(
        fnmatchcase(path, each) for path in gone for each in patterns
    )


def code_file_findings(project: Project, transforms: Iterable[Transform]) -> Iterator[Finding]:
    if not (steps := [each for each in transforms if (each.cmd or each.deps) and not each.unresolved]):
        return
    root = project.root
    built = LocationIndex(root, (each for each in project.datasets.values() if project.is_built(each.name)))
    for step in steps:
        hints = {
            f"'{pattern}' in the `deps` of '{step.name}' matches no file": "paths start at the project's root"
            for pattern in step.deps
            if not _dep_files(root, pattern)
        }
        for path in code_files(root, step):
            for dataset in built.stored_at(folded(os.path.realpath(root / path))):
                message = f"'{step.name}' takes a file of the built dataset '{dataset.name}' for its code"
                hints[message] = f"name the dataset, and not {path}, so that the build knows the order"
        output = next(iter(step.outputs), None)
        for message, hint in hints.items():
            yield Finding("bad-deps", message, dataset=output, place=step.place, hint=hint)


def _word_patterns(root: Path, transform: Transform) -> set[str]:
    """A glob for each path that a word may hold. A key may choose the file, so it stands for any text."""

    def value_of(name: str) -> str:
        if name in (*transform.inputs, *transform.outputs):
            return " "
        return _ANY if (value := param_at(transform.params, name)) is ABSENT else as_argument(value)

    words = [filled(word, value_of) for word in transform.cmd or ()]
    texts = {
        text for word in words for part in (word, *word.split()) for text in (part, part.partition("=")[2])
    }
    for module in (word for flag, word in pairwise(words) if flag == "-m"):
        texts.update(_module_files(["", "src"], f"{module}.__main__"))
    paths = (
        text.replace("\\", "/").removeprefix(f"{root.as_posix()}/") for text in texts if text.strip(_ANY)
    )
    return {glob.escape(posixpath.normpath(each)).replace(_ANY, "?*") for each in paths}


def _matches(root: Path, pattern: str) -> list[str]:
    return [each.replace(os.sep, "/") for each in glob.glob(pattern, root_dir=root, recursive=True)]


def _is_own_file(root: Path, path: str) -> bool:
    """A program in a virtual environment differs from one machine to the next."""
    if os.path.isabs(path) or path.startswith("../") or not os.path.isfile(root / path):
        return False
    return not any((root / each / "pyvenv.cfg").exists() for each in Path(path).parents[:-1])


def _dep_files(root: Path, dep: str) -> set[str]:
    """A folder stands for all that is in it."""
    dep = posixpath.normpath(dep)
    matches = [dep] if os.path.exists(root / dep) else _matches(root, dep)
    inside = (Path(top, name) for each in matches for top, _, names in os.walk(root / each) for name in names)
    paths = [
        *matches,
        *((each.relative_to(root) if each.is_relative_to(root) else each).as_posix() for each in inside),
    ]
    return {each for each in paths if _NEVER_CODE.isdisjoint(each.split("/")) and os.path.isfile(root / each)}


def _with_imports(root: Path, paths: Collection[str]) -> set[str]:
    """With the project's modules that the Python scripts among them import."""
    starts = {"", "src", *(posixpath.dirname(each) for each in paths if each.endswith(".py"))}
    return reachable(
        paths, lambda path: (each for each in _imported(root, path, starts) if os.path.isfile(root / each))
    )


def _imported(root: Path, path: str, starts: Collection[str]) -> Iterator[str]:
    from catalog_core.python.syntax_tree import imports_of, parse

    tree = None
    with suppress(OSError):  # Running it will say so.
        tree = parse((root / path).read_bytes()) if path.endswith(".py") else None
    for node in ast.walk(tree) if tree else ():
        level = getattr(node, "level", 0)
        folders = [posixpath.join(path, *[".."] * level)] if level else starts
        yield from (file for each in imports_of(node, ()) for file in _module_files(folders, each.loads))


def _module_files(starts: Iterable[str], module: str) -> Iterator[str]:
    """Where it, and the packages above it, may be."""
    parts = module.split(".")
    for start in starts:
        for count in range(1, len(parts) + 1):
            stem = posixpath.normpath(posixpath.join(start, *parts[:count]))
            yield from (f"{stem}.py", f"{stem}/__init__.py")
