"""The manual's pages, and the fenced examples in them."""

import re
from typing import NamedTuple

from projects import REPOSITORY

PAGES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(each.relative_to(REPOSITORY).as_posix() for each in (REPOSITORY / "docs").rglob("*.md")),
]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# A comment such as `# conf/catalog.yml` says which file the lines below it belong in.
FILE_NAME = re.compile(r"^(?:#|--) (conf/[\w/.]*\w)(, at the end)?.*\n", re.MULTILINE)


class Example(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def read(page):
    return (REPOSITORY / page).read_text(encoding="utf-8")


def examples(page, *languages):
    text = read(page)
    return [
        Example(page, text.count("\n", 0, found.start()) + 1, found[1], found[2])
        for found in FENCE.finditer(text)
        if found[1] in languages
    ]


def write_files(text, root):
    """Write an example into the files that its comments name, and return those names."""
    names = list(FILE_NAME.finditer(text))
    for name, end in zip(names, [*(each.start() for each in names[1:]), None], strict=False):
        file = root / name[1]
        file.parent.mkdir(parents=True, exist_ok=True)
        before = file.read_text(encoding="utf-8") + "\n" if name[2] else ""
        file.write_text(before + text[name.start() : end], encoding="utf-8")
    return [name[1] for name in names]
