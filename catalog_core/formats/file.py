from catalog_core.formats.seam import Format


class File(Format):
    extensions = ("",)
    holds_tables = False
