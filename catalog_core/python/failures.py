"""An exception in the project's code as a finding, with a traceback that starts there."""

import contextlib
import importlib
import os
import traceback
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from catalog_core.model.finding import CatalogError, Finding, Place

_OWN_CODE = str(Path(__file__).parent.parent)
_PLUMBING = ("<frozen importlib", importlib.__file__, contextlib.__file__)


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
    earlier = told.__cause__ or told.__context__
    in_project_too = earlier and any(_in_project(root, frame.filename) for frame in earlier.stack)
    frames = [frame for frame in told.stack if not frame.filename.startswith(_PLUMBING)]
    frames = list(dropwhile(lambda frame: frame.filename.startswith((_OWN_CODE, "<")), frames))
    own = [at for at, frame in enumerate(frames) if _in_project(root, frame.filename)]
    told.stack[:] = frames[: own[-1] + 1] if own else frames  # Where a library raised it says little.
    spots = [(frame.filename, frame.lineno) for frame in told.stack]
    if isinstance(failure, SyntaxError):
        spots.append((failure.filename or "", failure.lineno))
    places = [Place(file, line) for name, line in spots if (file := _in_project(root, name))]
    summary = ": ".join(filter(None, [type(failure).__name__, str(failure).partition("\n")[0]]))
    detail = "".join(told.format(chain=bool(in_project_too))).rstrip() if spots else ""
    detail = detail.replace(f'File "{root}{os.sep}', 'File "')
    message = f"{what} failed with {summary}\n{detail}".rstrip()
    return Finding("python-error", message, place=places[-1] if places else None)


def _in_project(root: Path, file: str) -> str | None:
    path = Path(file)
    if path.is_relative_to(root) and "site-packages" not in path.parts and not file.startswith(_OWN_CODE):
        return path.relative_to(root).as_posix()
    return None
