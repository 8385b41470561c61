"""The threat model's prices and limits, in words."""

from collections.abc import Iterator
from typing import Any

from stockade._util.formatting import counted, shortened
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Bullets, Heading, PageOnly, Paragraph, Row, Span, Table
from stockade.report.formatting import cell_text, number
from stockade.threat.describe import ColumnGroup, ThreatSummary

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
    if not threat.columns:
        return
    inferred = _ON_INFERRED if any(group.inferred for group in threat.columns) else ()
    yield Paragraph([f"{_NORMS[threat.norm]} ({threat.norm}).", *inferred])
    rows = list(map(_row, threat.columns))
    listed: list[Block] = [Table(["May become", "Price"], [("Columns", rows)], "rules")]
    if threat.columns_not_listed:
        listed.append(Paragraph(f"Another {threat.columns_not_listed:,} are not listed.", "muted"))
    yield PageOnly(listed, fold="The limits on each column", is_open=len(rows) <= _MOST_UNFOLDED)


def _word_price(action: str, price: float | None) -> str:
    change = _WORD_CHANGES.get(action, f"The edit '{action}' of a word")
    return f"{change} is forbidden." if price is None else f"{change} costs {number(price)}."


def _row(group: ColumnGroup) -> Row:
    names = ", ".join(map(shortened, group.names[:_NAMED]))
    others = Span(f" and {group.count - _NAMED:,} more" if group.count > _NAMED else "", "muted")
    moves = _allowed_moves(group.rule), Span(" (inferred)" if group.inferred else "", "muted")
    return Row((names, others), [moves, _price(group.rule)])


def _allowed_moves(rule: dict[str, Any]) -> str:
    """What may be done to a column: `0 to 16, in steps of 1, only upwards`."""
    if rule["direction"] == "fixed":
        return "fixed"
    parts = [
        _values(rule) if "values" in rule else _range(rule["low"], rule["high"]),
        f"in steps of {cell_text(rule['step'])}" if rule.get("step") else "",
        _DIRECTIONS[rule["direction"]],
        "or blank" if rule["blankable"] else "",
    ]
    return ", ".join(filter(None, parts))


def _price(rule: dict[str, Any]) -> str:
    if rule["direction"] == "fixed":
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
