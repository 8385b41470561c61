"""Users' text in a spreadsheet."""

import re

from stockade._util.formatting import printable

_FORMULA = re.compile(r"\s*[-+=@]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def inert_cell(value: object) -> str:
    """A cell that no spreadsheet will run as a formula."""
    text = "" if value is None else printable(str(value))
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each.
    parts = text.split(";")
    return ";".join(f"'{it}" if _is_formula(it) else it for it in parts)


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text.lstrip('"'))) and not _NUMBER.fullmatch(text)
