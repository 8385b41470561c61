"""A threat model's rules in words."""

from typing import Any

from stockade._util.formatting import counted
from stockade.report.formatting import number
from stockade.report.samples import cell_text

_DIRECTIONS = {"any": "", "up": "only upwards", "down": "only downwards"}
_VALUES_SHOWN = 8


def allowed_moves(rule: dict[str, Any]) -> str:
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


def price_of_moves(rule: dict[str, Any]) -> str:
    if rule["direction"] == "fixed":
        return ""
    rate = rule.get("cost_per_unit")
    return number(rule["cost"]) if rate is None else f"{number(rate)} a unit"


def _values(rule: dict[str, Any]) -> str:
    shown = [cell_text(value) for value in rule["values"][:_VALUES_SHOWN]]
    if not shown:
        return f"one of {counted(rule['value_count'], 'value')}"
    rest = rule["value_count"] - len(shown)
    return f"one of {', '.join(shown)}" + (f" and {rest:,} more" if rest else "")


def _range(low: Any, high: Any) -> str:
    if low is None:
        return "any value" if high is None else f"at most {cell_text(high)}"
    return (
        f"at least {cell_text(low)}" if high is None else f"{cell_text(low)} to {cell_text(high)}"
    )
