from catalog_core.formats.seam import Format


class Parquet(Format):
    extensions = (".parquet", ".pq")
    holds_tables = True
