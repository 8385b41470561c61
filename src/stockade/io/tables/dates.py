"""Dates in the usual spellings. The order of day and month is never guessed."""

import re
import warnings
from typing import Any

import pandas as pd

from stockade._util.errors import InputError
from stockade._util.formatting import quoted
from stockade.io.tables.raw_table import mostly

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? +)?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?"
_TIME = rf"(?:(?:T|,? +){_CLOCK}(?: ?[ap]m)?(?: ?(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?))?)?"
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)\b(.*)")
_SPELLINGS = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{1,2}[-/]\d{1,2}[-/](?:\d{4}|\d\d)",
    r"\d{1,2}\.\d{1,2}\.\d{4}|\d\d\.\d\d\.\d\d",  # Not 1.2.10, which is a version.
    rf"{_WEEKDAY}(?:{_DAY}[- /]?{_MONTH}|{_MONTH}[- ]+{_DAY})[-,/ ]*(?:\d{{4}}|\d\d)",
)
_DATE = re.compile(rf"(?:{'|'.join(_SPELLINGS)}){_TIME}", re.IGNORECASE)
_MONTHS = 12
_LAST_SHORT_YEAR = 68  # As in POSIX: 68 is 2068 and 69 is 1969.


class UnclearDateError(InputError):
    """The order of day and month cannot be told. `date` is the first cell at fault."""

    def __init__(self, message: str, date: str = "") -> None:
        super().__init__(message)
        self.date = date


def holds_dates(sample: list[Any]) -> bool:
    """Whether nearly all of these cells are written as dates."""
    return mostly(sum(_is_date(str(cell).strip()) for cell in sample), len(sample))


def parse_dates(texts: list[str]) -> Any:
    """A series of these texts as times without a zone; NaT for any that is no date."""
    year_last = [_YEAR_LAST.fullmatch(text) for text in texts]
    day_first = _is_day_first([match for match in year_last if match])
    pairs = zip(year_last, texts, strict=True)
    ordered = pd.Series([_year_first(it, day_first) if it else text for it, text in pairs])
    dates = _parsed(ordered, "ISO8601")
    others = ordered[dates.isna()]
    others = others[[_is_date(text) for text in others]]
    return dates.fillna(_parsed(others, "mixed")) if len(others) else dates


def without_zone(dates: Any) -> Any:
    """Times in one unit, and in UTC if they had a zone."""
    return (dates.dt.tz_convert(None) if dates.dt.tz else dates).astype("datetime64[us]")


def _is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def _parsed(texts: Any, spelling: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # What does not parse is counted by the caller.
        return without_zone(pd.to_datetime(texts, format=spelling, errors="coerce", utc=True))


def _is_day_first(dates: list[re.Match[str]]) -> bool:
    day_first = next((date[0] for date in dates if int(date[1]) > _MONTHS), None)
    month_first = next((date[0] for date in dates if int(date[3]) > _MONTHS), None)
    # No country puts the month first between points.
    unclear = next((it[0] for it in dates if it[2] != "." and int(it[1]) != int(it[3])), None)
    if day_first and month_first:
        problem = f"{quoted(day_first)} has the day first and {quoted(month_first)} the month"
        culprit = max(day_first, month_first, key=[date[0] for date in dates].index)
    elif unclear and not (day_first or month_first):
        problem, culprit = f"{quoted(unclear)} could have the day or the month first", unclear
    else:
        return not month_first
    raise UnclearDateError(f"the date {problem}; write dates as 2024-01-31", culprit)


def _year_first(date: re.Match[str], day_first: bool) -> str:
    first, _, second, year, time = date.groups()
    if len(year) == 2:
        year = ("20" if int(year) <= _LAST_SHORT_YEAR else "19") + year
    month, day = (second, first) if day_first else (first, second)
    return f"{year}-{month:0>2}-{day:0>2}{time}"
