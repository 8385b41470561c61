"""Comparing the names of columns as people spell them."""

import re
import unicodedata
from collections.abc import Sequence

from stockade._util.errors import InputError
from stockade._util.formatting import quoted, quoted_list


def folded(name: str) -> str:
    """A column's name without regard to letter case and spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def name_words(name: str) -> list[str]:
    """The words of a name: `isFraud`, `is_fraud` and `IS FRAUD?` all give `is`, `fraud`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_column(wanted: str, columns: Sequence[str], asked_by: str, where: str) -> str:
    """The column that an option means."""
    if wanted in columns:
        return wanted
    matches = [column for column in columns if folded(column) == folded(wanted)]
    if len(matches) == 1:
        return matches[0]
    problem = "could mean any of" if matches else "is not among the columns:"
    raise InputError(
        f"{where}: {asked_by} {quoted(wanted)} {problem} {quoted_list(matches or columns, 12)}; "
        "check the spelling, or add the column"
    )
