"""The rules as the user declares them, checked as far as that can be done without the data."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Any

from stockade._util.errors import InputError
from stockade.threat.expressions import parse, pointing

MOST_RULES = 1000


@contextmanager
def within(where: str) -> Iterator[None]:
    """Start an error's message with the rule that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def checked_relations(relations: Any) -> list[str]:
    if not isinstance(relations, Sequence) or isinstance(relations, str | bytes):
        raise InputError(f'relations must be a list, such as ["low <= high"], not {relations!r}')
    _check_count(relations, "relations")
    for count, source in enumerate(relations, 1):
        with within(f"relation {count}"):
            relation = parse(_as_source(source))
            if not (relation.is_condition or relation.operation == "column"):
                raise pointing(source, relation.span, "this needs a comparison, such as == or <=")
    return list(relations)


def check_derived(derived: Mapping[Any, Any]) -> None:
    _check_count(derived, "derived columns")
    inputs = {}
    for name, source in derived.items():
        with within(f"derived column {name!r}"):
            inputs[str(name)] = [it.value for it in parse(_as_source(source)).inputs()]
    in_order(inputs)


def in_order(inputs: Mapping[Any, Sequence[Any]]) -> list[Any]:
    """The derived columns, each after those that it is made from."""
    try:
        return [it for it in TopologicalSorter(inputs).static_order() if it in inputs]
    except CycleError as error:
        circle = " -> ".join(map(str, error.args[1][::-1]))
        raise InputError(
            f"these derived columns are made from each other in a circle: {circle}; make one of "
            "them a relation, or use old()"
        ) from None


def _as_source(source: Any) -> str:
    if not isinstance(source, str):
        raise InputError(f"write the expression in quotes, not as {source!r}")
    return source


def _check_count(rules: Any, kind: str) -> None:
    if len(rules) > MOST_RULES:
        raise InputError(f"there may be {MOST_RULES:,} {kind} at most, not {len(rules):,}")
