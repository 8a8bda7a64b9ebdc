from catalog_core.formats.seam import Format


class Yaml(Format):
    extensions = (".yml", ".yaml")
    holds_tables = False
