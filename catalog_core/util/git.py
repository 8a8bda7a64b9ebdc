"""Running git, which never reaches the network from here."""

import os
import subprocess
from pathlib import Path
from typing import Any

from catalog_core.model.findings import error

# A partial clone would fetch what it lacks.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_TERMINAL_PROMPT": "0"}


def is_tracked(file: Path) -> bool:
    """Whether its content is staged or committed. Of a link, git has only where it leads."""
    file = Path(os.path.realpath(file))
    if not any((folder / ".git").exists() for folder in file.parents):
        return False
    code, out, err = run(file.parent, "--literal-pathspecs", "ls-files", "--", file.name)
    if code != 0:
        raise error("git-failed", f"git says: {complaint(err)}")
    return bool(out)


def complaint(stderr: bytes) -> str:
    return stderr.decode(errors="replace").strip().removeprefix("fatal: ")


def run(folder: Path, *arguments: str) -> tuple[int, bytes, bytes]:
    with start(folder, *arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        out, err = process.communicate()
    return process.returncode, out, err


def start(folder: Path, *arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
    environment = {**os.environ, **_OFFLINE}
    if "GIT_WORK_TREE" not in environment:
        environment.pop("GIT_DIR", None)  # A hook sets it, and git would take a subfolder for the top.
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, **streams}
    try:
        return subprocess.Popen(["git", *arguments], cwd=folder, env=environment, **streams)
    except FileNotFoundError:
        raise error("git-failed", "this needs git, which is not installed") from None
