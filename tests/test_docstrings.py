"""Every public name says what it takes and gives, and shows it. Doctests run the examples."""

import inspect
import re
from dataclasses import is_dataclass

import pytest

from docs.generate_api import described, members, parameters, public_names, result_classes, sections

PUBLIC = public_names()
# Each function, class and method, with the class whose example may show it.
CALLABLES = {path: (thing, thing) for path, thing in PUBLIC.items()} | {
    f"{path}.{name}": (member, thing)
    for path, thing in PUBLIC.items()
    for name, member in members(thing).items()
    if callable(member)
}


@pytest.mark.parametrize("path", CALLABLES)
def test_a_docstring_has_parameters_a_result_and_an_example(path):
    thing, owner = CALLABLES[path]
    assert sections(thing)[""], "no summary"
    # The parameters of a record are its attributes.
    is_record = is_dataclass(thing) and "Parameters" not in sections(thing)
    names = described(thing, "Attributes" if is_record else "Parameters")
    assert names == {it.name for it in parameters(thing)}
    if not inspect.isclass(thing) and inspect.signature(thing).return_annotation is not None:
        assert sections(thing).get("Returns") or sections(thing).get("Yields"), "no result"
    examples = "\n".join(sections(it).get("Examples", "") for it in (thing, owner))
    assert ">>> " in examples, "no example"
    assert "+SKIP" not in examples
    # A record comes from a function, so its example need not name it.
    assert is_record or re.search(rf"\b{thing.__name__}\b", examples), "no example uses it"


@pytest.mark.parametrize("name", result_classes())
def test_a_result_describes_its_attributes(name):
    assert described(result_classes()[name], "Attributes")
