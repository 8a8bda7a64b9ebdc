"""A real project on disk, and ways to run the command on it."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from click.testing import CliRunner
from internals import cli

from catalog_core import Catalog

REPOSITORY = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "catalog_core"]
_SEPARATE_STREAMS = {"mix_stderr": False} if hasattr(CliRunner(), "mix_stderr") else {}  # Before click 8.2.


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return self.out.splitlines()

    @property
    def text(self):
        return self.out + self.err


@dataclass
class Project:
    root: Path

    def write(self, path, content):
        """Write bytes as they are, or text without its common indent."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return file

    def declare(self, yaml):
        return self.write("conf/catalog.yml", yaml)

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def index(self, file="conf/index.json"):
        return json.loads(self.read(file))["datasets"]

    def open(self, env=None, **options):
        return Catalog.open(self.root, env, **options)

    def run(self, *arguments, code=0):
        """Run the command in this process, and expect that exit code (any, for None)."""
        runner = CliRunner(**_SEPARATE_STREAMS)
        done = runner.invoke(cli, ["-C", str(self.root), *map(str, arguments)], catch_exceptions=False)
        return _expect(Result(done.exit_code, done.stdout, _steady(done.stderr, arguments)), code)

    def spawn(self, *arguments, code=0, **options):
        """As `run`, in a process of its own."""
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, encoding="utf-8", **options)
        return _expect(Result(done.returncode, done.stdout, _steady(done.stderr, arguments)), code)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        command = ["git", *identity, "-c", "maintenance.auto=false", *arguments]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True).stdout

    def commit(self, message="Change"):
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)


def without_times(text):
    """How long a step takes differs from run to run, and with it the padding."""
    return re.sub(r" +\d+\.\d+s\b", "  TIME", text)


def _steady(err, arguments):
    """On a busy machine any step may take long enough to be announced."""
    return (
        err
        if {"-v", "--verbose"} & set(arguments)
        else re.sub(r"(?m)^running \S+( and \S+ more)?: .*\n", "", err)
    )


def _expect(result, code):
    assert code in (None, result.code), f"exit code {result.code}\n{result.text}"
    return result
