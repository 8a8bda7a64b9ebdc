"""The catalog as OpenLineage events."""

from catalog_core.publish.openlineage.static import events

__all__ = ["events"]
