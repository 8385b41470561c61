"""What the user declares of a threat model, and the checks of it."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

from stockade._util.errors import InputError
from stockade.threat.rule_checks import check_derived, checked_relations
from stockade.threat.text.kinds import text_edit_names

NORMS = ("l0", "l1", "l2")
DIRECTIONS = ("any", "up", "down", "fixed")
DEFAULT_KEYS = ("low", "high", "step", "direction", "cost", "blank")
COLUMN_KEYS = (*DEFAULT_KEYS, "values")
WORD_LISTS = ("keep", "vocabulary")
RULE_KEYS = ("relations", "derived", "actions")
_FIRST_KEYS = ("norm", "low", "high", "step", "direction", "cost", "columns", "words")

Rule = Mapping[str, Any]


@dataclass(frozen=True)
class Declaration:
    """The keys of a `ThreatModel`, checked. That class adds inference and files."""

    norm: str = "l0"
    low: float | None = None
    high: float | None = None
    step: float | None = None
    direction: str | None = None
    cost: float | None = None
    columns: Mapping[Any, Rule] | None = None
    words: Mapping[str, Any] | None = None
    blank: bool | None = None
    relations: Sequence[str] | None = None
    derived: Mapping[Any, str] | None = None
    actions: Mapping[str, Rule] | None = None
    # The text of each rule that `infer` wrote. Until it is edited, a rule declares nothing.
    inferred_rules: Collection[str] = field(default=(), compare=False, repr=False)
    one_hot: Sequence[Sequence[Any]] | bool | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.norm not in NORMS:
            raise InputError(f"norm must be one of {', '.join(NORMS)}, not {self.norm!r}")
        _check_rule(self.default, "the default")
        for name, rule in _as_table(self.columns, "columns").items():
            check_keys(rule, COLUMN_KEYS, f"column {name!r}")
            _check_rule({**self.default, **rule}, f"column {name!r}")
        check_keys(self.words, [*text_edit_names(), *WORD_LISTS], "words")
        if self.words:
            words = {key: _checked_word_rule(key, value) for key, value in self.words.items()}
            object.__setattr__(self, "words", words)
        if self.relations is not None:
            object.__setattr__(self, "relations", checked_relations(self.relations))
        check_derived(_as_table(self.derived, "derived"))
        for name, action in _as_table(self.actions, "actions").items():
            _check_action(action, f"action {name!r}")
        if not isinstance(self.one_hot, bool | None):
            object.__setattr__(self, "one_hot", _checked_one_hot(self.one_hot))

    def __repr__(self) -> str:
        # Selection checkpoints hold a digest of this text, so later keys show only when set.
        names = [it.name for it in fields(self) if it.repr]
        shown = (name for name in names if name in _FIRST_KEYS or getattr(self, name) is not None)
        return f"ThreatModel({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def has_rules(self) -> bool:
        """Whether it has relations, derived columns or actions."""
        return any(getattr(self, key) for key in RULE_KEYS)

    @property
    def default(self) -> dict[str, Any]:
        """What is declared for every column."""
        return {key: getattr(self, key) for key in DEFAULT_KEYS if getattr(self, key) is not None}

    @property
    def one_hot_groups(self) -> Sequence[Sequence[Any]]:
        """The groups of dummy columns that are declared."""
        return () if isinstance(self.one_hot, bool | None) else self.one_hot

    @property
    def recognises_one_hot(self) -> bool:
        return self.one_hot is None or bool(self.one_hot)


def word_price(threat: Declaration, name: str) -> float:
    """The price of the text edit with this name; infinite if it is forbidden."""
    price = (threat.words or {}).get(name, 1)
    return math.inf if price is False else float(price)


def word_list(threat: Declaration, name: str) -> tuple[str, ...] | None:
    """The words under `keep` or `vocabulary`; None if that is not declared."""
    words = (threat.words or {}).get(name)
    return None if words is None else tuple(words)


def _checked_word_rule(key: str, value: Any) -> Any:
    """A price as it is, or a collection of words as a list, which a threat file can hold."""
    if key not in WORD_LISTS:
        if not isinstance(value, bool) and not _is_positive(value):
            raise InputError(f"words: {key} must be a price above 0 or false, not {value!r}")
        return value
    if not _is_list(value):
        raise InputError(f'words: {key} must be a list of words, such as ["paypal"], not {value!r}')
    for word in value:
        if not isinstance(word, str) or not word.strip():
            raise InputError(f"words: {key} must list words, in quotes, and {word!r} is not one")
    return list(map(str, sorted(value) if isinstance(value, Set) else value))


def _checked_one_hot(groups: Any) -> list[list[Any]]:
    """The groups as lists of names and positions, which a threat file can hold."""
    if not (_is_list(groups) and all(map(_is_list, groups))):
        raise InputError(
            'one_hot must be false or lists of columns, such as [["country_de", "country_fr"]], '
            f"not {groups!r}"
        )
    for group in groups:
        if len(group) < 2:
            raise InputError(f"one_hot: a group needs two columns or more, not {list(group)}")
        for key in group:
            if isinstance(key, bool) or not isinstance(key, str | Integral):
                raise InputError(f"one_hot: {key!r} is not the name or position of a column")
    ordered = (sorted(it, key=str) if isinstance(it, Set) else it for it in groups)
    return [[str(key) if isinstance(key, str) else int(key) for key in it] for it in ordered]


def _is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


Declared = TypeVar("Declared", bound=Declaration)


def with_one_hot_among(threat: Declared, new_key: Callable[[Any], Any]) -> Declared:
    """With each declared dummy column under its `new_key`, or left out where that is None."""
    if not threat.one_hot_groups:
        return threat
    kept = ([it for it in map(new_key, group) if it is not None] for group in threat.one_hot_groups)
    return replace(threat, one_hot=[group for group in kept if len(group) > 1] or None)


def _as_table(value: Any, where: str) -> Rule:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{where} must be a table of keys and values, not {value!r}")
    return value or {}


def check_keys(table: Any, allowed: Collection[str], where: str) -> None:
    for key in _as_table(table, where):
        if key not in allowed:
            cure = suggestion(key, allowed) or f"; the keys are {', '.join(allowed)}"
            if key == "fixed" and "direction" in allowed:
                cure = '; write direction = "fixed"'
            raise InputError(f"unknown key {key!r} in {where}{cure}")


def suggestion(misspelt: Any, names: Collection[Any]) -> str:
    """The end of a message that offers the nearest of `names`, if any is near."""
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


def _check_action(action: Any, where: str) -> None:
    check_keys(action, ("cost", "changes"), where)
    if not (changes := _as_table(_as_table(action, where).get("changes"), f"{where}: changes")):
        raise InputError(f"{where} needs changes, such as {{ pages = 1, objects = 3 }}")
    if not _is_positive(cost := action.get("cost", 1)):
        raise InputError(f"{where}: cost must be a finite number above 0, not {cost!r}")
    for column, change in changes.items():
        if not (_is_number(change) and math.isfinite(change)):
            raise InputError(f"{where}: the change of {column!r} must be a number, not {change!r}")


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
