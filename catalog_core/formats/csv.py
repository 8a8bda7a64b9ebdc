"""Delimited text."""

from catalog_core.formats.options import LAYOUT, TEXT, VALUES, character, option
from catalog_core.formats.seam import Format


class Csv(Format):
    extensions = (".csv", ".tsv", ".tab", ".psv")
    keeps_types = False
    load_options = {
        "sep": character("The separator. Found from the top of the file if not given."),
        "quotechar": character("The quote; a double quote if not given."),
        "escapechar": character("The character that takes the next one literally."),
        "comment": character("The rest of a line is ignored from this character on."),
        "pad_short_rows": option("boolean", "Fill rows that have too few fields with nulls."),
        **TEXT,
        **LAYOUT,
        **VALUES,
    }
    save_options = {"sep": character("The separator."), **TEXT}
