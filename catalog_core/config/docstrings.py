"""A function's docstring as the description of its transform and of its only output. No code is run."""

import ast
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from catalog_core.config.files import ProjectFiles
from catalog_core.model.dataset import Dataset
from catalog_core.model.project import Transform


def add_docstrings(
    datasets: dict[str, Dataset], transforms: dict[str, Transform], files: ProjectFiles
) -> None:
    """Only where none is declared."""
    summaries = cache(partial(_summaries, files))
    for name, transform in transforms.items():
        output = datasets.get(transform.outputs[0]) if len(transform.outputs) == 1 else None
        if not transform.python or (transform.description and (output is None or output.description)):
            continue
        module, _, function = transform.python.partition(":")
        if summary := summaries(module).get(function):
            transforms[name] = replace(transform, description=transform.description or summary)
            if output and not output.description:
                datasets[output.name] = replace(output, description=summary)


def _summaries(files: ProjectFiles, module: str) -> dict[str, str]:
    """By function, the first paragraph: the rest is mostly about arguments."""
    path = module.replace(".", "/")
    for file in (f"{folder}{path}{ending}" for folder in ("", "src/") for ending in ("/__init__.py", ".py")):
        with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(files.read_inside(file)).body
            functions = (each for each in body if isinstance(each, ast.FunctionDef))
            return {
                each.name: " ".join((ast.get_docstring(each) or "").split("\n\n")[0].split())
                for each in functions
            }
    return {}
