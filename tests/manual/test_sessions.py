"""The pages' shell sessions, typed into a terminal. `--snapshot-update` rewrites the output shown."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from example import copy_example
from pages import FENCE, examples, read, write_files
from projects import REPOSITORY, without_times

WIDTH = 120
ESCAPES = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]|\r")


class Reader:
    """Does what a page says, from top to bottom, and notes which commands fail."""

    def __init__(self, folder):
        self.folder = folder
        self.failed = []
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TERM": "dumb",  # No progress bars.
            "COLUMNS": str(WIDTH),
            "GIT_CONFIG_GLOBAL": os.devnull,
            **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{role}_EMAIL": "test@example.com" for role in ("AUTHOR", "COMMITTER")},
        }

    def follow(self, language, text):
        """The example as it should stand on the page."""
        if language == "console":
            return "".join(f"$ {each}\n{self.type(each)}" for each in re.findall(r"^\$ (.*)", text, re.M))
        if language == "sh":
            self.folder = Path(self.run("sh", "-ec", f"{text}pwd").splitlines()[-1])
        elif not write_files(text, self.folder):
            self.run(sys.executable, "-c", text)
        return text

    def run(self, *command):
        return subprocess.check_output(command, cwd=self.folder, env=self.environment, text=True)

    def type(self, command):
        screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (50, WIDTH))
        streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
        with subprocess.Popen(command, shell=True, cwd=self.folder, env=self.environment, **streams) as shell:
            os.close(terminal)
            shown = drain(screen)
        if shell.returncode:
            self.failed.append((command, shell.returncode))
        return ESCAPES.sub("", shown).lstrip("\n")


def drain(screen):
    shown = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error.
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    return shown.decode()


@pytest.fixture
def follow(project, pytestconfig):
    """Follow a page's examples in some languages, compare their output, and return the failed commands."""

    def follow(page, *languages):
        reader = Reader(project.root)

        def redo(fence):
            return (
                f"```{fence[1]}\n{reader.follow(*fence.groups())}```" if fence[1] in languages else fence[0]
            )

        assert examples(page, "console")
        actual = FENCE.sub(redo, read(page))
        if pytestconfig.option.update_snapshots and without_times(actual) != without_times(read(page)):
            (REPOSITORY / page).write_text(actual, encoding="utf-8")
        shown, written = (without_times(each).splitlines() for each in (actual, read(page)))
        assert shown == written, "if that is meant, use --snapshot-update"
        return reader.failed

    return follow


def test_the_tour(project, follow):
    copy_example(project.root).commit()
    assert follow("README.md", "console") == [("catalog diff", 1)]
    assert project.git("status", "--porcelain") == ""


def test_the_tutorial(follow):
    failed = follow("docs/tutorial.md", "console", "sh", "yaml", "sql", "python")
    assert failed == [("catalog build", 1), ("catalog check --no-data", 1), ("catalog diff main", 1)]


@pytest.mark.parametrize("page", ["docs/lineage.md", "docs/search.md"])
def test_the_pages_that_explore_the_example(project, follow, page):
    copy_example(project.root)
    assert follow(page, "console") == []


def test_the_page_on_machine_learning(follow):
    assert follow("docs/machine-learning.md", "console", "sh", "yaml", "python") == [
        ("catalog build metrics", 1)
    ]
    assert re.search(r"clone build\n(restored .*\n)+\d+ steps restored\n", read("docs/machine-learning.md"))
