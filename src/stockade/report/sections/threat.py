"""The threat model's prices and limits, in words."""

from collections.abc import Iterator, Sequence
from typing import Any

from stockade._util.formatting import counted, inert, listed, shortened
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import (
    Block,
    Bullets,
    Heading,
    PageOnly,
    Paragraph,
    Row,
    Span,
    Table,
    Text,
)
from stockade.report.formatting import cell_text, number
from stockade.threat.describe import Action, ColumnGroup, OneHotSummary, ThreatSummary

HEADING = Heading("What the attacker may change")
_WORD_CHANGES = {
    "add": "Adding one occurrence of a word",
    "disguise": "Disguising a word throughout a message (cheap to che4p)",
}
_NORMS = {
    "l0": "Each changed column costs its price, however far it moves",
    "l1": "Each move costs its length times the column's price",
    "l2": "The cost is the Euclidean length of the moves, each times its column's price",
}
_ON_INFERRED = (
    " Limits marked as inferred come from the data, and a real attacker may have more freedom or "
    "less. To declare your own, edit what ",
    Span("stockade threat", "code"),
    " prints and pass it to ",
    Span("--threat", "code"),
    ".",
)
_DIRECTIONS = {"any": "", "up": "only upwards", "down": "only downwards"}
_UNPRICED = {
    "fixed": "fixed",
    "derived": "what its formula gives",
    "by_actions": "what actions make of it",
}
_NAMED = 8
_MOST_UNFOLDED = 40


def blocks(report: AuditReport) -> Iterator[Block]:
    """Each threat model once, under the names of the models that faced it."""
    threats = [result.threat for result in report.results]
    distinct = [threat for at, threat in enumerate(threats) if threats.index(threat) == at]
    yield HEADING
    for threat in distinct:
        if distinct[1:]:
            names = ", ".join(result.name for result in report.results if result.threat == threat)
            yield Heading(f"Against {names}", 3)
        yield from limits_blocks(threat)


def limits_blocks(threat: ThreatSummary) -> Iterator[Block]:
    """The prices of words, and the limits on columns."""
    yield Bullets([_word_price(action, price) for action, price in (threat.words or {}).items()])
    if not (threat.columns or threat.one_hot):
        return
    inferred = _ON_INFERRED if any(group.inferred for group in threat.columns) else ()
    yield Paragraph([f"{_NORMS[threat.norm]} ({threat.norm}).", *inferred])
    if threat.one_hot:
        yield _on_one_hot(threat.one_hot)
    rows = [*map(_one_hot_row, threat.one_hot), *map(_row, threat.columns)]
    table: list[Block] = [Table(["May become", "Price"], [("Columns", rows)], "rules")]
    if threat.columns_not_listed:
        table.append(Paragraph(f"Another {threat.columns_not_listed:,} are not listed.", "muted"))
    yield PageOnly(table, fold="The limits on each column", is_open=len(rows) <= _MOST_UNFOLDED)
    yield from _rules(threat)


def _rules(threat: ThreatSummary) -> Iterator[Block]:
    kinds: dict[str, list[Text]] = {
        "Relations, which every evasion obeys": [
            Span(inert(it), "name") for it in threat.relations
        ],
        "Derived columns, which follow each edit at no cost": [
            (Span(shortened(it.name), "name"), " = ", Span(inert(it.formula), "name"))
            for it in threat.derived
        ],
        "Actions, which may be repeated": list(map(_action, threat.actions)),
    }
    for title, items in kinds.items():
        if items:
            yield PageOnly([Bullets(items)], fold=title, is_open=len(items) <= _MOST_UNFOLDED)


def _action(action: Action) -> Text:
    changes = [
        f"{shortened(name)} {'+' * (it >= 0)}{cell_text(it)}" for name, it in action.changes.items()
    ]
    price = f" costs {number(action.cost)}: "
    return Span(shortened(action.name), "name"), price, Span(listed(changes, _NAMED), "name")


def _word_price(action: str, price: float | None) -> str:
    change = _WORD_CHANGES.get(action, f"The edit '{action}' of a word")
    return f"{change} is forbidden." if price is None else f"{change} costs {number(price)}."


def _on_one_hot(groups: Sequence[OneHotSummary]) -> Paragraph:
    names = [f"{shortened(it.name)} ({_origin(it)})" for it in groups]
    return Paragraph(f"Dummy columns count as one category, and one change: {listed(names)}.")


def _origin(group: OneHotSummary) -> str:
    return "recognised" if group.recognised else "declared"


def _one_hot_row(group: OneHotSummary) -> Row:
    fixed = f"; fixed: {listed(list(map(shortened, group.fixed)))}" if group.fixed else ""
    moves = f"{'at most' if group.allows_none else 'exactly'} one is set{fixed}"
    origin = Span(f" ({_origin(group)})", "muted")
    return Row(_names(group.columns, group.count), [(moves, origin), number(group.cost)])


def _names(names: Sequence[str], count: int) -> tuple[str, Span]:
    others = Span(f" and {count - _NAMED:,} more" if count > _NAMED else "", "muted")
    return ", ".join(map(shortened, names[:_NAMED])), others


def _row(group: ColumnGroup) -> Row:
    is_inferred = group.inferred and group.rule["direction"] not in ("derived", "by_actions")
    moves = _allowed_moves(group.rule), Span(" (inferred)" * is_inferred, "muted")
    return Row(_names(group.names, group.count), [moves, _price(group.rule)])


def _allowed_moves(rule: dict[str, Any]) -> str:
    """What may be done to a column: `0 to 16, in steps of 1, only upwards`."""
    if rule["direction"] in _UNPRICED:
        return _UNPRICED[rule["direction"]]
    parts = [
        _values(rule) if "values" in rule else _range(rule["low"], rule["high"]),
        f"in steps of {cell_text(rule['step'])}" if rule.get("step") else "",
        _DIRECTIONS[rule["direction"]],
        "or blank" if rule["blankable"] else "",
    ]
    return ", ".join(filter(None, parts))


def _price(rule: dict[str, Any]) -> str:
    if rule["direction"] in _UNPRICED:
        return ""
    rate = rule.get("cost_per_unit")
    return number(rule["cost"]) if rate is None else f"{number(rate)} a unit"


def _values(rule: dict[str, Any]) -> str:
    shown = [cell_text(value) for value in rule["values"][:_NAMED]]
    if not shown:
        return f"one of {counted(rule['value_count'], 'value')}"
    rest = rule["value_count"] - len(shown)
    return f"one of {', '.join(shown)}" + (f" and {rest:,} more" if rest else "")


def _range(low: Any, high: Any) -> str:
    if low is None:
        return "any value" if high is None else f"at most {cell_text(high)}"
    least = cell_text(low)
    return f"at least {least}" if high is None else f"{least} to {cell_text(high)}"
