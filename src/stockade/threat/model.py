"""The threat model as the user declares it."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Real
from os import PathLike
from typing import Any

from stockade._util.errors import InputError

NORMS = ("l0", "l1", "l2")
DIRECTIONS = ("any", "up", "down", "fixed")
DEFAULT_KEYS = ("low", "high", "step", "direction", "cost", "blank")
COLUMN_KEYS = (*DEFAULT_KEYS, "values")
WORD_KEYS = ("add", "disguise")

Rule = Mapping[str, Any]


@dataclass(frozen=True)
class ThreatModel:
    """What an attacker may change, and what each change costs.

    Whatever is left out is inferred from the data and the model.

    Parameters
    ----------
    norm : {"l0", "l1", "l2"}
        `l0` charges `cost` for each changed column, `l1` for each `step` (or unit) moved, and `l2`
        takes the Euclidean length of the moves, each times its `cost`.
    low, high : float, optional
        A changed value stays within these.
    step : float, optional
        Moves are whole steps from the sample's value. 0 declares a column continuous.
    direction : {"any", "up", "down", "fixed"}, optional
    cost : float, optional
    columns : dict, optional
        Exceptions to the above, by name or position. A category lists its `values`.
    words : dict, optional
        Prices to `add` one occurrence of a word and to `disguise` a word throughout a message.
        Each is 1 unless given, and `False` forbids it.
    blank : bool, optional
        Whether a value may be left empty. By default it may, if the model accepts that, unless the
        column was never seen missing and `low`, `high`, `values` or `direction` is declared.

    Examples
    --------
    >>> threat = ThreatModel(direction="up", columns={"account_age": {"direction": "fixed"}})
    >>> threat.default
    {'direction': 'up'}
    """

    norm: str = "l0"
    low: float | None = None
    high: float | None = None
    step: float | None = None
    direction: str | None = None
    cost: float | None = None
    columns: Mapping[Any, Rule] | None = None
    words: Mapping[str, float | bool] | None = None
    blank: bool | None = None
    # The text of each rule that `infer` wrote. Until it is edited, a rule declares nothing.
    inferred_rules: Collection[str] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.norm not in NORMS:
            raise InputError(f"norm must be one of {', '.join(NORMS)}, not {self.norm!r}")
        _check_rule(self.default, "the default")
        for name, rule in as_table(self.columns, "columns").items():
            check_keys(rule, COLUMN_KEYS, f"column {name!r}")
            _check_rule({**self.default, **rule}, f"column {name!r}")
        check_keys(self.words, WORD_KEYS, "words")
        for action, price in (self.words or {}).items():
            if not isinstance(price, bool) and not _is_positive(price):
                raise InputError(f"words: {action} must be a price above 0 or false, not {price!r}")

    def __repr__(self) -> str:
        # Selection checkpoints hold a digest of this text, so later keys show only when set.
        names = [it.name for it in fields(self) if it.repr]
        shown = (name for name in names if name != "blank" or self.blank is not None)
        return f"ThreatModel({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def default(self) -> dict[str, Any]:
        """What is declared for every column."""
        return {key: getattr(self, key) for key in DEFAULT_KEYS if getattr(self, key) is not None}

    def word_price(self, action: str) -> float:
        """The price to `add` or `disguise` a word; infinite if that is forbidden."""
        price = (self.words or {}).get(action, 1)
        return math.inf if price is False else float(price)

    @classmethod
    def infer(cls, X: Any, norm: str = "l0") -> "ThreatModel":
        """Write out the limits that the samples `X`, of both classes, suggest.

        A column's rule counts as declared once you edit it.

        Examples
        --------
        >>> ThreatModel.infer([[0, 2.5], [3, 4.0]]).columns
        {0: {'low': 0, 'high': 3, 'step': 1}, 1: {'low': 2.5, 'high': 4}}
        """
        from stockade.threat.containers.containers import container_of
        from stockade.threat.describe import spelled_out

        return spelled_out(container_of(X), cls(norm))

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> "ThreatModel":
        """Read a threat file."""
        from stockade.threat.toml import read_threat

        return read_threat(path)

    def to_toml(self) -> str:
        """The text of a threat file that `from_toml` reads back."""
        from stockade.threat.toml import threat_text

        return threat_text(self)


def as_table(value: Any, where: str) -> Rule:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{where} must be a table of keys and values, not {value!r}")
    return value or {}


def check_keys(table: Any, allowed: Collection[str], where: str) -> None:
    for key in as_table(table, where):
        if key not in allowed:
            cure = suggestion(key, allowed) or f"; the keys are {', '.join(allowed)}"
            raise InputError(f"unknown key {key!r} in {where}{cure}")


def suggestion(misspelt: Any, names: Collection[Any]) -> str:
    by_spelling = {str(name).casefold(): name for name in names}
    close = get_close_matches(str(misspelt).casefold(), by_spelling, n=1)
    return f"; did you mean {by_spelling[close[0]]!r}?" if close else ""


def _check_rule(rule: Rule, where: str) -> None:
    demands: dict[str, tuple[str, Callable[[Any], bool]]] = {
        "low": ("a number", lambda value: _is_number(value) and value < math.inf),
        "high": ("a number", lambda value: _is_number(value) and value > -math.inf),
        "step": ("a number, 0 or more", lambda value: _is_positive(value) or value == 0),
        "cost": ("a finite number above 0", _is_positive),
        "direction": (f"one of {', '.join(DIRECTIONS)}", lambda value: value in DIRECTIONS),
        "blank": ("true or false", lambda value: isinstance(value, bool)),
        "values": ("a list of texts or numbers", _is_flat_list),
    }
    declared = {key: value for key, value in rule.items() if value is not None}
    for key, value in declared.items():
        wanted, is_met = demands[key]
        if not is_met(value):
            raise InputError(f"{where}: {key} must be {wanted}, not {value!r}")
    if declared.get("low", -math.inf) > declared.get("high", math.inf):
        raise InputError(f"{where}: low ({rule['low']}) is above high ({rule['high']})")


def _is_number(value: Any) -> bool:
    try:
        return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)
    except OverflowError:  # An integer too large for a float.
        return False


def _is_flat_list(values: Any) -> bool:
    if not isinstance(values, Collection) or isinstance(values, str | dict):
        return False
    return all(_is_number(it) if type(it) is int else isinstance(it, Hashable) for it in values)


def _is_positive(value: Any) -> bool:
    return _is_number(value) and bool(0 < value < math.inf)
