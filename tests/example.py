"""A copy of the repository's example, as a fresh clone has it."""

import shutil

from projects import REPOSITORY, Project


def copy_example(root):
    leave_out = shutil.ignore_patterns("__pycache__", "local")
    shutil.copytree(REPOSITORY / "conf", root / "conf", ignore=leave_out)
    shutil.copytree(REPOSITORY / "data/raw", root / "data/raw")
    shutil.copy(REPOSITORY / "data/.gitignore", root / "data")
    shutil.copy(REPOSITORY / ".gitignore", root)
    return Project(root)
