from catalog_core.formats.seam import Format


class Excel(Format):
    extensions = (".xlsx", ".xlsm", ".xls", ".ods")
    holds_tables = True
