"""A dataset's filepath: its default, its placeholders, and where it lies under a data root."""

import posixpath
import re
from itertools import pairwise

from catalog_core.config.lookup import FIELD
from catalog_core.formats.registry import get_format

_SPECIAL = re.compile(r"\{(?P<literal>\{\w+\}|\*)\}|(?<!\$)\{(?P<name>\w+)\}|\*+")
_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:/|[\w+.-]+://|dbfs:")


def default_filepath(name: str, format: str) -> str:
    ending = "" if format == "delta" else next(iter(get_format(format).extensions), "")
    return f"data/{name.partition('@')[0].replace('.', '/')}{ending}"


def with_placeholders(filepath: str, name: str) -> tuple[str, list[str]]:
    """The path without its escapes, and the placeholders of a collection. One in `name` is a factory's."""
    if "{" not in filepath and "*" not in filepath:
        return filepath, []
    factory, found = {field[1] for field in FIELD.finditer(name)}, []

    def spelt(special: re.Match[str]) -> str:
        if special["literal"] or special["name"] in factory:
            return special["literal"] or special[0]
        found.append(special["name"] or "key")
        return f"{{{found[-1]}}}"

    return _SPECIAL.sub(spelt, filepath), found


def fault_in_placeholders(typed: str, path: str, found: list[str]) -> tuple[str, str] | None:
    """With its hint."""
    if not found:
        return None
    if found.count("key") > max(1, typed.count("{key}")):
        return "a filepath may have only one `*`", "name each placeholder, as in {day}/{region}.csv"
    if any(path.count(f"{{{each}}}") != found.count(each) for each in found):
        return "a filepath cannot have one name both as a placeholder and as text", "rename the placeholder"
    if any(f"{{{one}}}{{{other}}}" in path for one, other in pairwise(found)):
        return "two placeholders need some text between them", "join them into one"
    return None


def escaped(path: str) -> str:
    """The filepath that stands for just this file."""
    return re.sub(r"(?<!\$)\{\w+\}|\*", r"{\g<0>}", path).replace("${", "\\${")


def is_relative(filepath: str) -> bool:
    return not _ABSOLUTE.match(filepath.replace("\\", "/"))


def located(filepath: str, root: str | None) -> str:
    """Under the root if it is relative, with forward slashes and without `.` and `..`."""
    if root and is_relative(filepath):
        relative = posixpath.normpath(filepath.replace("\\", "/"))
        filepath = f"{root.rstrip('/')}/{relative}"
    return filepath if "://" in filepath else posixpath.normpath(filepath.replace("\\", "/"))
