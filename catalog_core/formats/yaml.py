"""YAML, as an object. Python tags are never run."""

from pathlib import Path
from typing import Any

from catalog_core.formats import limits, streams
from catalog_core.formats.options import TEXT
from catalog_core.formats.plain import is_too_deep, plain
from catalog_core.formats.seam import Format, Options, Source


class Yaml(Format):
    extensions = (".yml", ".yaml")
    holds_tables = False
    load_options = save_options = TEXT

    def load(self, source: Source, options: Options) -> Any:
        import yaml

        try:
            value = yaml.safe_load(streams.read_text(source, options))
        except yaml.MarkedYAMLError as fault:
            line = fault.problem_mark.line + 1 if fault.problem_mark else None
            raise source.error("unreadable-data", f"the YAML is not valid: {fault.problem}", line) from None
        except RecursionError:
            raise limits.nested_too_deep(source) from None
        if is_too_deep(value):
            raise limits.nested_too_deep(source)
        return value

    def dump(self, value: Any, path: Path, options: Options) -> None:
        import yaml

        with streams.writing_text(path, options) as file:
            yaml.safe_dump(plain(value, "yaml"), file, allow_unicode=True, sort_keys=False)
