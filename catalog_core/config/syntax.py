"""The YAML parser's complaints, put in terms of what was typed."""

import re

import yaml

from catalog_core.config import limits
from catalog_core.model.finding import CatalogError, Finding, Place, error

_LINE_END = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
# What the offending line looks like, what is wrong, and how to mend it. The first that fits is taken.
_CAUSES = [
    (r"^(<{7}|={7}|>{7})", "the file holds merge-conflict markers", "keep one side and delete the markers"),
    (r"^```", "this is a Markdown fence, not YAML", "delete the line"),
    (r"^ *\t", "a tab is used to indent", "indent with spaces"),
    (r"^ *[\xa0\u2000-\u200b\u3000]", "a special space is used to indent", "indent with ordinary spaces"),
    (
        r"\{%|\{#|(^\s*|:\s+)\{\{",
        "Jinja is not supported",
        'a factory such as "{name}_csv" stands for many entries',
    ),
    (
        r'"[^"]*\\[^"]*"',
        "in double quotes a backslash starts an escape",
        "write paths with forward slashes, or use single quotes",
    ),
    (r"(^\s*|[:,\[-]\s+|\[)\*", "text that starts with `*` needs quotes", 'write it as "*.csv"'),
    (r"(^\s*|:\s+)\{[\w:]+\}", "text that starts with `{` needs quotes", 'write it as "{name}.csv"'),
    (
        r"[{\[][^'\"]*[^\s'\"\[]\{",
        "inside {...} or [...], text that holds `{` needs quotes",
        'write it as "data/{month}.csv"',
    ),
    (r":\s+[@`%,]", "text that starts with this character needs quotes", None),
    (r"^[^{\[]*:\s+[^'\"{\[\s].*:(\s|$)", "text that holds `: ` needs quotes", None),
]
_NO_SPACE = re.compile(r"\s*[\w.-]+:[^ \t/]")


def not_utf8(file: str, failure: UnicodeDecodeError) -> CatalogError:
    place = Place(file, failure.object.count(b"\n", 0, failure.start) + 1)
    return error("invalid-yaml", "the file is not UTF-8", place=place, hint="save it with the encoding UTF-8")


def explained(file: str, text: str, failure: yaml.YAMLError) -> Finding:
    if isinstance(failure, yaml.reader.ReaderError):
        place = Place(file, text.encode().count(b"\n", 0, failure.position) + 1)
        hint = "delete it, or save the file with the encoding UTF-8"
        return Finding("invalid-yaml", "the file holds a control character", place=place, hint=hint)
    assert isinstance(failure, yaml.MarkedYAMLError) and failure.problem_mark is not None
    if "nesting depth" in str(failure.problem):
        return limits.too_deep(Place(file, failure.problem_mark.line + 1)).findings[0]
    lines = _LINE_END.split(text)
    mark, start = failure.problem_mark, failure.context_mark
    # The parser may notice only further on that a key or a quote was never finished.
    if start and ("simple key" in str(failure.context) or "end of stream" in str(failure.problem)):
        mark = start
    place = Place(file, min(mark.line + 1, len(lines)), mark.column + 1)
    line = lines[min(mark.line, len(lines) - 1)][:300]
    for looks, cause, mend in _CAUSES:
        if re.search(looks, line):
            return Finding("invalid-yaml", cause, place=place, hint=mend)
    # Without the space it is one word, which the parser joins to the next line before it objects.
    for number in range(max(mark.line - 1, 0), min(mark.line + 1, len(lines))):
        if found := _NO_SPACE.match(lines[number]):
            place = Place(file, number + 1, found.end())
            return Finding("invalid-yaml", "an ordinary space must follow the colon", place=place)
    context = f" {failure.context} that starts on line {start.line + 1}" if start else ""
    hint = "check the indentation, colons, quotes and brackets here and on the line above"
    return Finding("invalid-yaml", f"not valid YAML: {failure.problem}{context}", place=place, hint=hint)
