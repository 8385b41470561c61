"""Reads and writes threat files."""

import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade._util.formatting import quoted
from stockade.threat.declaration import (
    DEFAULT_KEYS,
    RULE_KEYS,
    Declaration,
    Declared,
    Rule,
    check_keys,
)

FORMAT = 1

# What word processors and web pages put in place of quotes, minus signs and spaces.
_TYPOGRAPHY = re.compile("[\u2018-\u201e\u2013\u2212\xa0]")

_GUIDE = """\
# What an attacker may change, and at what price. Whatever is left out is inferred.
#   norm       "l0": cost for each changed column; "l1": for each step; "l2": Euclidean length
#   a column   low, high, step, cost, direction ("any", "up", "down", "fixed"), or its values;
#              blank = true or false says whether it may be left empty
#   one_hot    lists of dummy columns that are one category each; false recognises none by itself
#   [default]  holds for every column, unless it says otherwise
#   [words]    prices to add a word and to disguise one; false forbids it;
#              keep lists words never disguised, and vocabulary the only ones that may be added
#   relations  conditions that every evasion obeys, such as "low <= high"; before any [table]
#   [derived]  columns that are worked out again after each edit, such as total = "net + tax"
#   [actions.NAME]  one act that moves several columns: a cost, and changes = { pages = 1 }
"""
_ON_COMMENTS = """\
# The values behind a # are what the data shows. Remove the # where an attacker is held to them.
"""
_ON_PROPOSALS = """\
# Nearly all rows obey these rules. Remove the # from those that an attacker cannot break.
"""


def read_threat(path: str | PathLike[str], build: type[Declared]) -> Declared:
    try:
        return threat_in(to_text(Path(path).read_bytes()), build)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def threat_in(text: str, build: type[Declared]) -> Declared:
    if not (document := _parsed(text)):
        raise InputError("the threat file is empty")
    if (version := document.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"this Stockade reads threat files of format {FORMAT}, not {version!r}")
    keys = ("norm", "default", "columns", "words", "one_hot", *RULE_KEYS)
    check_keys(document, keys, "the threat file")
    _check_lists_come_first(document)
    default = document.pop("default", {})
    check_keys(default, DEFAULT_KEYS, "[default]")
    return build(**document, **default)


def _check_lists_come_first(table: Any, header: str = "") -> None:
    """TOML puts a key under the header before it, which is easy to overlook."""
    for key, value in table.items() if isinstance(table, dict) else ():
        if header and key in ("relations", "one_hot") and isinstance(value, list | bool):
            raise InputError(f"{key} is under [{header}]; move it above every [table]")
        _check_lists_come_first(value, f"{header}.{key}" if header else key)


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


def threat_text(threat: Declaration, as_comments: bool = False, proposals: str = "") -> str:
    """The text of a threat file. With `as_comments`, the rules of columns are commented out.

    `proposals` are from `proposals_text`, for a threat model without rules of its own.
    """
    columns = {str(name): _written(rule) for name, rule in (threat.columns or {}).items()}
    text = _GUIDE + _ON_COMMENTS * (as_comments and bool(columns or threat.default))
    text += tomli_w.dumps({"format": FORMAT, "norm": threat.norm})
    text += tomli_w.dumps({"relations": threat.relations} if threat.relations else {})
    if threat.one_hot is not None:
        groups = tomli_w.dumps({"one_hot": threat.one_hot})
        text += re.sub(r"(?m)^(?=.)", "# ", groups) if as_comments else groups
    text += proposals
    for name, table in {"default": threat.default, "columns": columns}.items():
        if table:
            rules = tomli_w.dumps({name: table})
            text += "\n" + (re.sub(r"(?m)^(?=[^\[\n])", "# ", rules) if as_comments else rules)
    tables = (it for it in ("words", "derived", "actions") if getattr(threat, it))
    return "\n".join([text, *(tomli_w.dumps({it: _keyed(getattr(threat, it))}) for it in tables)])


def proposals_text(relations: Sequence[str], derived: Sequence[str]) -> str:
    """Lines of `relations` and of `[derived]`, as comments that each stand by themselves."""
    listed, formulas = ("".join(f"# {line}\n" for line in it) for it in (relations, derived))
    parts = [listed and f"relations = [\n{listed}]\n", formulas and f"[derived]\n{formulas}"]
    return f"\n{_ON_PROPOSALS}" + "\n".join(filter(None, parts)) if any(parts) else ""


def _keyed(value: Any) -> Any:
    """With texts for keys, and with Python's own numbers."""
    if isinstance(value, Mapping):
        return {str(key): _keyed(it) for key, it in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def _written(rule: Rule) -> dict[str, Any]:
    """TOML has no None, so a blank among the values is written as nan."""
    written = {key: value for key, value in rule.items() if value is not None}
    if "values" in written:
        written["values"] = [math.nan if it is None else it for it in written["values"]]
    return written
