from catalog_core.formats.seam import Format


class Jsonl(Format):
    extensions = (".jsonl", ".ndjson")
    holds_tables = True
