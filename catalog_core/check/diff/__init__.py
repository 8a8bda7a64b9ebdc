"""What changed since a commit, and what that reaches."""

from catalog_core.check.diff.change import Affected, Change
from catalog_core.check.diff.run import diff

__all__ = ["Affected", "Change", "diff"]
