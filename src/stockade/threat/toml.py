"""Threat files."""

import re
import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from stockade.data.decoding import to_text
from stockade.data.wording import quoted
from stockade.errors import InputError
from stockade.threat.model import DEFAULT_KEYS, ThreatModel, check_keys

FORMAT = 1

# What word processors and web pages put in place of quotes, minus signs and spaces.
_TYPOGRAPHY = re.compile("[\u2018-\u201e\u2013\u2212\xa0]")

_GUIDE = """\
# What an attacker may change, and at what price. Whatever you delete is inferred from the data.
#   norm       "l0": cost for each changed column; "l1": for each step; "l2": Euclidean length
#   a column   low, high, step, cost, direction ("any", "up", "down", "fixed"), or its values
#   [default]  holds for every column, unless it says otherwise
#   [words]    prices to add a word and to disguise one; false forbids it
"""


def read_threat(path: str | PathLike[str]) -> ThreatModel:
    try:
        document = _parsed(to_text(Path(path).read_bytes()))
        if not document:
            raise InputError("the threat file is empty")
        if (version := document.pop("format", FORMAT)) != FORMAT:
            raise InputError(f"this Stockade reads threat files of format {FORMAT}, not {version}")
        check_keys(document, ("norm", "default", "columns", "words"), "the threat file")
        default = document.pop("default", {})
        check_keys(default, DEFAULT_KEYS, "[default]")
        return ThreatModel(**document, **default)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError("its lists or tables nest too deeply; remove the extra brackets") from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        cure = "; retype its curly quotes, dashes or no-break spaces as plain ones"
        raise InputError(
            f"{error}, in {quoted(line)}{cure if _TYPOGRAPHY.search(line) else ''}"
        ) from error


def threat_text(threat: ThreatModel) -> str:
    columns = {
        str(name): {key: value for key, value in rule.items() if value is not None}
        for name, rule in (threat.columns or {}).items()
    }
    tables = {"default": threat.default, "columns": columns, "words": threat.words}
    present = {name: table for name, table in tables.items() if table}
    return _GUIDE + tomli_w.dumps({"format": FORMAT, "norm": threat.norm, **present})
