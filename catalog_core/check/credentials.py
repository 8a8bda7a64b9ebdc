"""Credentials files that git tracks although they hold a secret."""

from collections.abc import Iterator
from pathlib import Path

from catalog_core.config.files import ProjectFiles
from catalog_core.model.findings import CatalogError, Finding, Place
from catalog_core.util.text import counted


def tracked_credentials(root: Path) -> Iterator[Finding]:
    """In every environment, and in `local` whichever is chosen."""
    sources = ProjectFiles(root)
    for file in (each.path for each in sources.conf if each.role == "credentials"):
        from catalog_core.util.git import is_tracked

        try:
            if is_tracked(root / file) and (places := _secrets_in(sources, file)):
                message = f"git tracks this file, which holds {counted(len(places), 'literal secret')}"
                hint = (
                    "untrack it with `git rm --cached` and list it in .gitignore, or write "
                    "`${oc.env:NAME}` for each secret; change any that was pushed"
                )
                yield Finding("tracked-credentials", message, place=places[0], hint=hint)
        except CatalogError as failure:
            if _secrets_in(sources, file):
                message = f"cannot tell whether git tracks this file, which holds a secret: {failure}"
                yield Finding("tracked-credentials", message, "warning", place=Place(file))


def _secrets_in(sources: ProjectFiles, file: str) -> list[Place]:
    from catalog_core.config.literal_secrets import literal_secrets  # It loads the YAML parser.

    return literal_secrets(sources, file)
