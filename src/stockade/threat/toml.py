"""Threat files."""

import tomllib
from os import PathLike
from pathlib import Path

import tomli_w

from stockade.data.decoding import to_text
from stockade.errors import InputError
from stockade.threat.model import DEFAULT_KEYS, ThreatModel, check_keys

FORMAT = 1

_GUIDE = """\
# What an attacker may change, and at what price. Whatever you delete is inferred from the data.
#   norm       "l0": cost for each changed column; "l1": for each step; "l2": Euclidean length
#   a column   low, high, step, cost, direction ("any", "up", "down", "fixed"), or its values
#   [default]  holds for every column, unless it says otherwise
#   [words]    prices to add a word and to disguise one; false forbids it
"""


def read_threat(path: str | PathLike[str]) -> ThreatModel:
    try:
        document = tomllib.loads(to_text(Path(path).read_bytes()))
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
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from error


def threat_text(threat: ThreatModel) -> str:
    columns = {
        str(name): {key: value for key, value in rule.items() if value is not None}
        for name, rule in (threat.columns or {}).items()
    }
    tables = {"default": threat.default, "columns": columns, "words": threat.words}
    present = {name: table for name, table in tables.items() if table}
    return _GUIDE + tomli_w.dumps({"format": FORMAT, "norm": threat.norm, **present})
