"""What holds for the command as a whole."""

import contextlib
import os
import pty
import subprocess

import pytest
from internals import COMMANDS
from projects import COMMAND

from catalog_core import __version__


@pytest.fixture
def shop(project):
    project.declare("products: {type: csv, filepath: products.csv}\n")
    project.write("products.csv", "id,price\n1,2.5\n")
    return project


def on_a_terminal(project, *arguments):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=project.root,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while chunk := screen.read(4096):
            shown += chunk
    process.wait()
    return shown.decode()


def test_version(project):
    assert project.run("--version").out == f"catalog {__version__}\n"


def test_help_lists_every_command(project, snapshot):
    assert project.spawn("--help").out == snapshot


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_shows_an_example(project, name):
    assert f"catalog {name}" in project.run(name, "--help").out.partition("\nExample")[2]


@pytest.mark.parametrize(
    "arguments", [["serch"], ["list", "--nope"], ["list", "--param", "x"], ["list", "--format", "xml"]]
)
def test_options_that_do_not_parse_exit_with_2(shop, arguments):
    assert "Error" in shop.run(*arguments, code=2).err


def test_options_stand_before_or_after_the_command(shop):
    shop.write("conf/prod/catalog.yml", "extra: {type: memory}\n")
    assert (
        shop.run("-e", "prod", "list").lines == shop.run("list", "-e", "prod").lines == ["products", "extra"]
    )


def test_the_project_is_found_from_below(shop):
    (shop.root / "notebooks").mkdir()
    assert shop.run("scan", "-C", shop.root / "notebooks").lines[-1] == "1 scanned, 0 unchanged"


def test_the_shell_completes_commands_and_names(shop):
    def complete(*words):
        asked = {
            "_CATALOG_COMPLETE": "bash_complete",
            "COMP_WORDS": " ".join(words),
            "COMP_CWORD": str(len(words) - 1),
        }
        return shop.spawn(env=os.environ | asked).lines

    assert complete("catalog", "lin") == ["plain,lineage"]
    assert complete("catalog", "show", "pro") == ["plain,products"]
    assert "_CATALOG_COMPLETE" in shop.run("completion", "zsh").out


def test_progress_and_cells_appear_on_a_terminal_only(shop):
    shop.declare("products: {type: csv, filepath: products.csv, columns: {price: integer}}\n")
    shown, piped = on_a_terminal(shop, "scan"), shop.spawn("scan", code=1).text
    assert all(each in shown and each not in piped for each in ("Scanning", "'2.5'", "\x1b["))


def test_a_name_cannot_steer_the_terminal(shop):
    shop.write("products.csv", "\x1b]0;title\x07\n1\n")
    assert "\x1b]" not in on_a_terminal(shop, "profile", "products")


@pytest.mark.parametrize(
    "entry",
    [
        "d: {type: tabel, credentials: {con: hunter22}}",
        "d: {type: csv, load_args: {db_pwd: hunter22, oops: [}}",
        "d:\n  type: table\n  credentials:\n    user: me\n    pw: [hunter22\n  table_name: d",
        "d: {type: cvs, filepath: 'https://me:hunter22@example.com/d.csv'}",
    ],
)
def test_a_quoted_line_hides_its_secret(project, entry):
    project.declare(entry)
    shown = project.run("validate", code=1).out
    assert " | " in shown
    assert "hunter22" not in shown
