"""When a site was written, and from which commit."""

import time
from contextlib import suppress
from typing import Any

from catalog_core.model.findings import CatalogError
from catalog_core.model.project import Project
from catalog_core.state.runs import moment
from catalog_core.util import git


def provenance(project: Project) -> dict[str, Any]:
    found: dict[str, Any] = {"at": moment(time.time()).isoformat()}
    with suppress(CatalogError):  # There may be no git.
        code, commit, _ = git.run(project.root, "rev-parse", "--verify", "--quiet", "HEAD")
        if code == 0:
            _, changes, _ = git.run(project.root, "--no-optional-locks", "status", "--porcelain", "-uno", ".")
            found |= {"commit": commit.decode()[:12], "changed": bool(changes)}
    return found
