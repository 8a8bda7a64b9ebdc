from catalog_core.formats.seam import Format


class Pickle(Format):
    extensions = (".pkl", ".pickle")
    holds_tables = False
