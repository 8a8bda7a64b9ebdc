"""The pages' shell sessions, typed into a terminal. `--snapshot-update` rewrites the output shown."""

import io
import os
import pty
import re
import shlex
import subprocess
import sys
import termios
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import pytest
from example import copy_example
from internals import cli
from pages import FENCE, FILE_NAME, PAGES, examples, read, write_files
from projects import REPOSITORY, without_times

WIDTH = 120
ESCAPES = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]|\r")
MACHINE_LEARNING = "docs/guides/machine-learning.md"
GUIDES_ON_THE_EXAMPLE = [
    page for page in PAGES if "/guides/" in page and page != MACHINE_LEARNING and examples(page, "console")
]
MEANT_TO_FAIL = {"docs/guides/testing.md": ["catalog check orders", "catalog test units"]}


class Screen(io.StringIO):
    def isatty(self):
        return True


class Reader:
    """Does what a page says, from top to bottom, and notes which commands fail."""

    def __init__(self, folder):
        self.folder = folder
        self.failed = []
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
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
        elif FILE_NAME.match(text):
            write_files(text, self.folder)
        return text

    def run(self, *command):
        return subprocess.check_output(command, cwd=self.folder, env=self.environment, text=True)

    def type(self, command):
        plain = command.startswith("catalog ") and "|" not in command
        code, shown = self.call(command) if plain else self.in_shell(command)
        if code:
            self.failed.append(command)
            assert code == 1, shown
        return ESCAPES.sub("", shown).lstrip("\n")

    def call(self, command):
        """In this process, which has imported the libraries already."""
        screen = Screen()
        ending = pytest.raises(SystemExit)
        with chdir(self.folder), redirect_stdout(screen), redirect_stderr(screen), ending as ended:
            cli(shlex.split(command)[1:], prog_name="catalog")
        return ended.value.code, screen.getvalue()

    def in_shell(self, command):
        screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (50, WIDTH))
        streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
        with subprocess.Popen(command, shell=True, cwd=self.folder, env=self.environment, **streams) as shell:
            os.close(terminal)
            shown = drain(screen)
        return shell.returncode, shown


def drain(screen):
    shown = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error.
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    return shown.decode()


def steady(text):
    """Without how long a step took, and when it ran."""
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d(?= +TIME)", "DATE", without_times(text))


@pytest.fixture
def follow(project, pytestconfig, monkeypatch):
    """Follow a page's examples in some languages, compare their output, and return the failed commands."""

    def follow(page, *languages):
        monkeypatch.setenv("TERM", "dumb")  # No progress bars.
        monkeypatch.setenv("COLUMNS", str(WIDTH))
        reader = Reader(project.root)

        def redo(fence):
            return (
                f"```{fence[1]}\n{reader.follow(*fence.groups())}```" if fence[1] in languages else fence[0]
            )

        actual = FENCE.sub(redo, read(page))
        if pytestconfig.option.update_snapshots and steady(actual) != steady(read(page)):
            (REPOSITORY / page).write_text(actual, encoding="utf-8")
        shown, written = (steady(each).splitlines() for each in (actual, read(page)))
        assert shown == written, "if that is meant, use --snapshot-update"
        return reader.failed

    return follow


def test_the_tour(project, follow):
    copy_example(project.root).commit()
    assert follow("README.md", "console") == ["catalog diff"]
    assert project.git("status", "--porcelain") == ""


def test_the_tutorial(follow):
    failed = follow("docs/tutorial.md", "console", "sh", "yaml", "sql", "python")
    assert failed == ["catalog build", "catalog check --no-data", "catalog diff main"]


def test_the_guide_to_machine_learning(follow):
    assert follow(MACHINE_LEARNING, "console", "sh", "yaml", "python") == []


@pytest.mark.parametrize("page", GUIDES_ON_THE_EXAMPLE)
def test_a_guide_on_the_example(project, follow, page):
    copy_example(project.root).commit()
    assert follow(page, "console", "yaml", "sql", "python") == MEANT_TO_FAIL.get(page, [])
