"""Set up all that the tests need, and run them: python3 tests/run.py [pytest's arguments]

It needs only Python 3.11 or newer. What it installs for Python goes into .venv in the checkout.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
CONDA_POSTGRES = VENV / "postgresql"
CONDA_MINIO = VENV / "minio"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
MOST_WORKERS = 8


def postgres_programs():
    """The folder with PostgreSQL's server programs, which most systems keep off the PATH."""
    initdb = shutil.which("initdb")
    folders = [
        *([Path(initdb).resolve().parent] if initdb else []),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        *sorted(Path("/usr").glob("pgsql-*/bin"), reverse=True),
        *sorted(Path("/opt/homebrew/opt").glob("postgresql*/bin"), reverse=True),
        CONDA_POSTGRES / "bin",
    ]
    return next((each for each in folders if shutil.which("pg_ctl", path=each)), None)


def minio():
    return shutil.which("minio", path=CONDA_MINIO / "bin") or shutil.which("minio")


def chromium():
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def succeeds(*command, quiet=False):
    if not quiet:
        print("+", *command, file=sys.stderr, flush=True)
    return (
        bool(shutil.which(command[0]))
        and subprocess.run(command, cwd=ROOT, capture_output=quiet).returncode == 0
    )


def apt_install(*packages):
    """Install Debian's packages, if that can be done without asking for a password."""
    if not shutil.which("apt-get"):
        return False
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if not succeeds(*sudo, "true", quiet=True):
        return False
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    succeeds(*apt, "update")  # One source that is out of reach need not stop the install.
    return succeeds(*apt, "install", "--yes", "--no-install-recommends", *packages)


def conda_install(folder, package):
    if shutil.which("micromamba"):
        channel = ["--override-channels", "-c", "conda-forge"]
        succeeds("micromamba", "create", "--yes", "--quiet", "-p", folder, *channel, package)


def make_venv():
    def has_pip():
        return succeeds(PYTHON, "-m", "pip", "--version", quiet=True)

    def create():
        return succeeds(sys.executable, "-m", "venv", "--clear", VENV)

    # Debian leaves the venv module's pip out of its Python.
    package = f"python3.{sys.version_info.minor}-venv"
    if not (has_pip() or create() or (apt_install(package) and create())):
        sys.exit(f"cannot create {VENV}; on Debian or Ubuntu, run: sudo apt-get install {package}")


def install_project():
    """Again only when the dependencies change, or the checkout has moved."""
    wanted = hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = VENV / "installed-for-tests"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    make_venv()
    # Most of the libraries' modules are never imported, so compiling them all would be wasted.
    options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
    if not succeeds(PYTHON, "-m", "pip", "install", *options, "-e", ".[test]"):
        sys.exit("cannot install the project and its test dependencies; pip's message is above")
    stamp.write_text(wanted)


def missing_programs():
    """By the names of Debian's packages."""
    found = {"postgresql": postgres_programs(), "chromium": chromium(), "git": shutil.which("git")}
    return [package for package, path in found.items() if not path]


def install_programs():
    if missing := missing_programs():
        apt_install(*missing)
    if not postgres_programs():
        conda_install(CONDA_POSTGRES, "postgresql")
    if not minio():  # Without it, its tests skip, or in CI fail.
        conda_install(CONDA_MINIO, "minio-server")
    if missing := " ".join(missing_programs()):
        sys.exit(
            f"the tests need programs that could not be installed from here: {missing}\n"
            f"on Debian, run: sudo apt-get install {missing}\n"
            f"elsewhere, install them so that `initdb`, `chromium` and `git` are on the PATH"
        )


def main():
    if sys.version_info < (3, 11):  # noqa: UP036  (This file runs before pip can say so.)
        sys.exit("the tests need Python 3.11 or newer")
    install_project()
    install_programs()
    environment = {**os.environ, "PATH": f"{SCRIPTS}{os.pathsep}{os.environ.get('PATH', '')}"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Every process that a test starts would compile anew.
    workers = min((os.cpu_count() or 1) + 1, MOST_WORKERS)  # Some test is always waiting for a server.
    command = [PYTHON, "-m", "pytest", "-n", str(workers), "--dist", "worksteal", *sys.argv[1:]]
    return subprocess.run(command, cwd=ROOT, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
