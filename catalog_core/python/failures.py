"""An exception in the project's code as a finding, with a traceback of that code alone."""

import contextlib
import os
import traceback
from collections.abc import Iterator
from pathlib import Path

from catalog_core.model.finding import CatalogError, Finding, Place

_OWN_CODE = str(Path(__file__).parent.parent)


@contextlib.contextmanager
def blaming(root: Path, what: str) -> Iterator[None]:
    """Turn whatever the block raises, `sys.exit` too, into a `CatalogError` that says `what` failed."""
    try:
        yield
    except (CatalogError, KeyboardInterrupt):
        raise
    except BaseException as failure:
        raise CatalogError(_finding(root, what, failure)) from failure


def _finding(root: Path, what: str, failure: BaseException) -> Finding:
    told = traceback.TracebackException.from_exception(failure)
    summary = ": ".join(filter(None, [type(failure).__name__, str(told).partition("\n")[0]]))
    told.stack[:] = _own_frames(root, told.stack)
    spots = [(frame.filename, frame.lineno) for frame in told.stack]
    if isinstance(failure, SyntaxError):
        spots.append((failure.filename or "", failure.lineno))
    places = [Place(file, line) for name, line in spots if (file := _in_project(root, name))]
    if not places:
        return Finding("python-error", f"{what} failed with {summary}")
    earlier = told.__cause__ or told.__context__
    detail = "".join(told.format(chain=bool(earlier and _own_frames(root, earlier.stack))))
    detail = detail.replace(f'File "{root}{os.sep}', 'File "').rstrip()
    return Finding("python-error", f"{what} failed with {summary}\n{detail}", place=places[-1])


def _own_frames(root: Path, stack: traceback.StackSummary) -> list[traceback.FrameSummary]:
    return [frame for frame in stack if _in_project(root, frame.filename)]


def _in_project(root: Path, file: str) -> str | None:
    path = Path(file)
    if path.is_relative_to(root) and "site-packages" not in path.parts and not file.startswith(_OWN_CODE):
        return path.relative_to(root).as_posix()
    return None
