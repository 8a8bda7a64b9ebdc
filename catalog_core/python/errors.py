"""An exception in the user's code as a finding, with a traceback of only the project's frames."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from catalog_core.model.findings import CatalogError, Finding, Place
from catalog_core.python.libraries import is_installed


@contextmanager
def as_catalog_error(root: Path, what: str) -> Iterator[None]:
    """Turn whatever the block raises, `sys.exit` too, into a `CatalogError` that says `what` failed."""
    try:
        yield
    except (CatalogError, KeyboardInterrupt):
        raise
    except BaseException as failure:
        raise CatalogError(_finding(root, what, failure)) from failure


def _finding(root: Path, what: str, failure: BaseException) -> Finding:
    trace = traceback.TracebackException.from_exception(failure)
    named = f"{what} failed with {type(failure).__name__}"
    summary = ": ".join(filter(None, [named, str(trace).partition("\n")[0]]))
    trace.stack[:] = _own_frames(root, trace.stack)
    lines = [(frame.filename, frame.lineno) for frame in trace.stack]
    if isinstance(failure, SyntaxError):
        lines.append((failure.filename or "", failure.lineno))
    places = [Place(file, line) for name, line in lines if (file := _in_project(root, name))]
    if not places:
        return Finding("python-error", summary, redacted=named)
    earlier = trace.__cause__ or trace.__context__
    detail = "".join(trace.format(chain=bool(earlier and _own_frames(root, earlier.stack))))
    detail = detail.replace(f'File "{root}{os.sep}', 'File "').rstrip()
    return Finding("python-error", f"{summary}\n{detail}", place=places[-1], redacted=named)


def _own_frames(root: Path, stack: traceback.StackSummary) -> list[traceback.FrameSummary]:
    return [frame for frame in stack if _in_project(root, frame.filename)]


def _in_project(root: Path, file: str) -> str | None:
    path = Path(file)
    if path.is_relative_to(root) and not is_installed(file):
        return path.relative_to(root).as_posix()
    return None
