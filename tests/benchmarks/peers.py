"""The tools that we are timed against, each installed by itself in a cache outside the checkout."""

import os
import shutil
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "catalog-core-benchmarks"

FROM_PYPI = {
    # The releases that we run on, so that a ratio measures our code and not a library's progress.
    "libraries": [f"{name}=={version(name)}" for name in ("duckdb", "pandas", "pyarrow")],
    "kedro": ["kedro==1.7.*", "kedro-datasets[pandas-csvdataset]"],
    "dbt": ["dbt-core==1.11.*", "dbt-duckdb"],
    "sqlmesh": ["sqlmesh==0.236.*"],
    "dvc": ["dvc==3.*"],
    "datacompy": ["datacompy==1.1.*", "polars"],
}
FROM_CONDA_FORGE = {"qsv": ["qsv=14"]}

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "KEDRO_DISABLE_TELEMETRY": "true",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DVC_NO_ANALYTICS": "1",
    "QSV_NO_UPDATE": "1",
    "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true",
}


class Unavailable(Exception):
    """A peer cannot be had here, so its rows are skipped."""


@cache
def program(peer, name="python"):
    """The path of one of a peer's programs. The peer is installed if it is not yet."""
    home, wanted = CACHE / peer, (FROM_PYPI | FROM_CONDA_FORGE)[peer]
    receipt = home / "installed.txt"
    if not receipt.exists() or receipt.read_text().split() != wanted:
        print(f"installing {peer} in {home}", file=sys.stderr)
        shutil.rmtree(home, ignore_errors=True)
        (_install_with_pip if peer in FROM_PYPI else _install_with_micromamba)(home, wanted)
        receipt.write_text("\n".join(wanted))
    return home / "bin" / name


def _install_with_pip(home, requirements):
    pip = [home / "bin" / "python", "-m", "pip", "--disable-pip-version-check"]
    _run(sys.executable, "-m", "venv", home)
    _run(*pip, "install", "--compile", *requirements)
    _run(*pip, "uninstall", "--yes", "kedro-telemetry")


def _install_with_micromamba(home, packages):
    if not shutil.which("micromamba"):
        raise Unavailable("micromamba is not on the PATH")
    _run("micromamba", "create", "--yes", "--prefix", home, "--channel", "conda-forge", *packages)


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | NO_TELEMETRY)
    if done.returncode:
        last_line = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        raise Unavailable(f"it did not install: {last_line}")
