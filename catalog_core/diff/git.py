"""A project's files at an earlier commit, read from git's objects and never from a checkout."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from catalog_core.model.findings import error
from catalog_core.util import git

_DEEPEN = "this clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0`"


@contextmanager
def files_at_merge_base(root: Path, ref: str) -> Iterator[Mapping[str, bytes]]:
    """By their POSIX paths from the project's root. Before the first commit there are none."""
    with _files_at(root, _merge_base(root, ref)) as files:
        yield files


class Commit(NamedTuple):
    """With paths from the top of the repository, beside which the working tree stands."""

    top: Path
    id: str | None
    files: Mapping[str, bytes]

    def edited(self) -> list[str]:
        """The files that differ in the working tree, with those that are new and not ignored."""
        options = ("--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules")
        changed = self._paths("diff", *options, self.id, "--") if self.id else []
        return [*changed, *self._paths("ls-files", "--others", "--exclude-standard")]

    def ignored(self) -> list[str]:
        """A folder stands for all that is in it."""
        found = self._paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        return [each.rstrip("/") for each in found]

    def _paths(self, command: str, *arguments: str) -> list[str]:
        return [
            os.fsdecode(each) for each in _output(self.top, command, "-z", *arguments).split(b"\0") if each
        ]


@contextmanager
def merge_base(root: Path, ref: str) -> Iterator[Commit]:
    top = Path(
        os.path.realpath(os.fsdecode(_output(root, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    )
    with _files_at(top, commit := _merge_base(root, ref)) as files:
        yield Commit(top, commit, files)


@contextmanager
def _files_at(root: Path, commit: str | None) -> Iterator[Mapping[str, bytes]]:
    if commit is None:
        yield {}
        return
    entries = (each.partition(b"\t") for each in _output(root, "ls-tree", "-r", "-z", commit).split(b"\0"))
    paths = [os.fsdecode(path) for about, _, path in entries if b" blob " in about and b"\n" not in path]
    with git.start(root, "cat-file", "--batch", "--follow-symlinks", stdin=subprocess.PIPE) as reader:
        yield _CommittedFiles(commit, paths, reader)


class _CommittedFiles(Mapping[str, bytes]):
    """Each is read when it is asked for, since the repository may hold large data."""

    def __init__(self, commit: str, paths: list[str], reader: "subprocess.Popen[bytes]") -> None:
        self._commit, self._paths, self._reader = commit, dict.fromkeys(paths), reader

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, path: str) -> bytes:
        requests, answers = self._reader.stdin, self._reader.stdout
        assert requests and answers
        if "\n" in path or ".." in path.split("/"):
            raise KeyError(path)
        requests.write(os.fsencode(f"{self._commit}:./{path}\n"))
        requests.flush()
        *about, size = answers.readline().split() or [b""]
        if not size.isdigit():
            if path in self._paths:
                message = f"this clone lacks the content of '{path}' at {self._commit[:12]}"
                raise error("git-failed", message, hint="clone without `--filter`")
            raise KeyError(path)
        content = answers.read(int(size) + 1)[:-1]
        if about[-1] != b"blob":  # A folder, or a link that leads nowhere in the repository.
            raise KeyError(path)
        return content


def _merge_base(root: Path, ref: str) -> str | None:
    shallow = _output(root, "rev-parse", "--is-shallow-repository").strip() == b"true"
    head = _commit(root, "HEAD")
    if ref == "HEAD":
        return head
    if (other := _commit(root, ref)) is None:
        hint = _DEEPEN if shallow else "name a branch, a tag or a commit that this clone has"
        raise error("bad-git-ref", f"git knows no commit '{ref}'", hint=hint)
    if head is None or (base := _answer(root, "merge-base", head, other)) is None:
        message = f"'{ref}' and HEAD have no commit in common"
        raise error("bad-git-ref", message, hint=_DEEPEN if shallow else None)
    return base


def _commit(root: Path, ref: str) -> str | None:
    if not ref or ref.startswith(("-", "^")) or "\0" in ref:
        return None
    found = _answer(root, "rev-parse", "--verify", "--quiet", "--end-of-options", ref)
    return found and _answer(root, "rev-parse", "--verify", "--quiet", f"{found}^{{commit}}")


def _answer(root: Path, *arguments: str) -> str | None:
    code, out, _ = git.run(root, *arguments)
    return out.decode().strip() if code == 0 else None


def _output(root: Path, *arguments: str) -> bytes:
    code, out, err = git.run(root, *arguments)
    if code != 0:
        raise error("git-failed", f"`diff` compares with a commit, and git says: {git.complaint(err)}")
    return out


def changed_files(root: Path, ref: str) -> list[str]:
    """Since the merge base, the new ones among them. Paths start at the project's root."""
    commit = _merge_base(root, ref)
    listed = _output(
        root, "ls-files", "-z", "--others", "--exclude-standard", *([] if commit else ["--cached"])
    )
    if commit:
        listed += _output(
            root, "diff", "-z", "--name-only", "--no-renames", "--relative", "--no-ext-diff", commit, "--"
        )
    return [os.fsdecode(each) for each in listed.split(b"\0") if each]
