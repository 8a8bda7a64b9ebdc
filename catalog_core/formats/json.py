from catalog_core.formats.seam import Format


class Json(Format):
    extensions = (".json",)
    holds_tables = True
