"""Works out an expression for many samples at once.

A gap is NaN, and so is a condition that a gap leaves open. A condition is otherwise 0 or 1.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from stockade._util.arrays import Floats
from stockade.threat.expressions import Expression

# The values of a leaf that reads a column.
Leaves = Callable[[Expression], Floats]
# In double and in single precision, relative to the terms that two numbers were made of.
TOLERANCES = (1e-12, 2e-7)
_EXTREMES = {"min": np.minimum, "max": np.maximum}


def evaluate(expression: Expression, leaves: Leaves, is_single: bool = False) -> Floats:
    """Numbers count as equal if rounding, in single precision or in double, could part them."""
    with np.errstate(all="ignore"):
        return _with_size(expression, leaves, is_single)[0]


def _with_size(node: Expression, leaves: Leaves, is_single: bool) -> tuple[Floats, Floats]:
    """The value, and the magnitude that its rounding error is proportional to."""
    if not node.parts:
        value = np.asarray(node.value) if node.operation == "number" else leaves(node)
        # Whole numbers are exact, or two account numbers could pass for equal.
        is_exact = (value % 1 == 0) & (abs(value) <= (2**24 if is_single else 2**53))
        return value, np.where(is_exact, 0, abs(value))
    values, sizes = zip(*(_with_size(it, leaves, is_single) for it in node.parts), strict=True)
    first, last = values[0], values[-1]
    match node.operation:
        case "sum":
            return reduce(np.add, values), reduce(np.add, sizes)
        case "negative":
            return -first, sizes[0]
        case "abs":
            return abs(first), sizes[0]
        case "min" | "max":
            return reduce(_EXTREMES[node.operation], values), reduce(np.maximum, sizes)
        case "*":
            return first * last, abs(first) * sizes[1] + abs(last) * sizes[0]
        case "/":
            # Adding 0 turns a negative zero into the plain one.
            ratio = first / (last + 0.0)
            return ratio, abs(ratio) + (sizes[0] + abs(ratio) * sizes[1]) / abs(last)
        case "log":
            return np.log(first), 1 + abs(np.log(first))
        case "lookup":
            found = node.value[np.nan_to_num(first, nan=-1).astype(np.int64)]
            return found, np.where(found % 1 == 0, 0, abs(found))
    slack = TOLERANCES[is_single] * np.nan_to_num(reduce(np.add, sizes), posinf=0)
    return _truth(node.operation, values, slack), np.zeros(())


def _truth(operation: str, values: tuple[Floats, ...], slack: Floats) -> Floats:
    first, last = values[0], values[-1]
    if operation == "not":
        return 1 - first
    if operation in ("and", "or"):
        # An open condition counts as a half, between false and true.
        ranks = (np.nan_to_num(it, nan=0.5) for it in values)
        rank = reduce(np.minimum if operation == "and" else np.maximum, ranks)
        return np.where(rank == 0.5, np.nan, rank)
    is_equal = (first == last) | (abs(first - last) <= slack)
    is_less = (first < last) & ~is_equal
    holds = {"==": is_equal, "!=": ~is_equal, "<": is_less, "<=": is_less | is_equal}[operation]
    return np.where(np.isnan(first) | np.isnan(last), np.nan, holds)
