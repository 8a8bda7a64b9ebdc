"""Durations, times and counts as text."""

from datetime import datetime

from catalog_core.model.profile import Profile
from catalog_core.util.text import counted


def duration(seconds: float | None) -> str:
    """'0.04s', '12.3s', '4m05s', '2h10m'."""
    if seconds is None:
        return ""
    if seconds < 59.95:
        return f"{seconds:.{2 if seconds < 9.995 else 1}f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def number(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def size_of(profile: Profile) -> str:
    """'6 partitions, 545 rows, 8 columns'. It is empty for what is neither a table nor a collection."""
    columns = None if profile.rows is None else len(profile.columns)
    counts = {"partition": profile.members, "row": profile.rows, "column": columns}
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count is not None)
