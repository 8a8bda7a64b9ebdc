from catalog_core.formats.seam import Format


class Text(Format):
    extensions = (".txt", ".md")
    holds_tables = False
