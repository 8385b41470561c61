"""Writes docs/api.md from the docstrings of the public names. `make api` runs it."""

import inspect
import re
import textwrap
from dataclasses import fields, is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import get_args

PAGE = Path(__file__).with_name("api.md")
MODULES = ("stockade", "stockade.defenses", "stockade.filters", "stockade.monitoring")
_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")
_INTRODUCTION = """# API reference

`make api` generates this page from the docstrings. [Python](python.md) is the guide. Estimators
also have scikit-learn's usual methods, such as `get_params` and `score`. Some examples leave
out their imports: numpy as `np`, and the names on this page."""


def public_names():
    """Each public function and class, under the first of its import paths."""
    paths = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            paths.setdefault(getattr(module, name), f"{module.__name__}.{name}")
    return {path: thing for thing, path in paths.items()}


def result_classes():
    """Our classes that public functions and methods return, and that users need not import."""
    public = list(public_names().values())
    callables = public + [it for thing in public for it in members(thing).values() if callable(it)]
    returned = [it.__annotations__.get("return") for it in callables if not is_class(it)]
    classes = _classes_in(returned) - set(public)
    # A result's attributes may be small results themselves, such as a rate with its interval.
    hints = [
        field.type
        for result in filter(is_dataclass, classes)
        for field in fields(result)
        if field.name in described(result, "Attributes")
    ]
    classes |= {
        inner
        for inner in _classes_in(hints) - set(public)
        if described(inner, "Attributes") and not any(issubclass(it, inner) for it in classes)
    }
    return {it.__name__: it for it in sorted(classes, key=lambda it: it.__name__)}


def _classes_in(hints):
    return {it for hint in hints for it in (hint, *get_args(hint)) if is_class(it)}


def is_class(thing):
    return inspect.isclass(thing) and _is_ours(thing)


def members(thing):
    """The public methods and properties of a class, but for those that a library gives it."""
    found = {}
    for base in filter(is_class, reversed(getattr(thing, "__mro__", ()))):
        for name, member in vars(base).items():
            if isinstance(member, cached_property):
                member = property(member.func)
            is_property = isinstance(member, property)
            function = member.fget if is_property else inspect.unwrap(member)
            is_public = name[0] != "_" and inspect.isfunction(function) and _is_ours(function)
            # As in `help`, an override with no docstring has that of its base.
            if is_public and (function.__doc__ or name not in found):
                found[name] = member if is_property else function
    return dict(sorted(found.items()))


def parameters(thing):
    if is_class(thing) and issubclass(thing, Exception):
        return []
    found = inspect.signature(thing).parameters.values()
    return [it.replace(annotation=it.empty) for it in found if it.name not in ("self", "cls")]


def sections(thing):
    """A numpydoc docstring's texts by heading. What comes before any heading is under ""."""
    parts = ["", *_HEADING.split(inspect.cleandoc(thing.__doc__ or ""))]
    own = {title: text.strip("\n") for title, text in zip(parts[::2], parts[1::2], strict=True)}
    # A subclass of a dataclass has its fields.
    if is_dataclass(thing) and is_dataclass(thing.__base__) and "Attributes" not in own:
        return {"": "", "Attributes": sections(thing.__base__).get("Attributes", "")} | own
    return own


def entries(section):
    """The names, type and description of each entry of a section such as Parameters."""
    for entry in filter(None, re.split(r"\n(?=\S)", section)):
        head, _, description = entry.partition("\n")
        names, _, kind = head.partition(" : ")
        yield names, kind, " ".join(description.split())


def described(thing, title):
    """The names in a section that have a description."""
    found = entries(sections(thing).get(title, ""))
    return {name.strip(" *") for names, _, text in found if text for name in names.split(",")}


def page():
    public, results = public_names(), result_classes()
    index = [
        f"| [`{path}`](#{path.replace('.', '').lower()}) | {_summary(thing)} |"
        for path, thing in (public | results).items()
    ]
    blocks = [_INTRODUCTION, "\n".join(["| Name | Summary |", "|---|---|", *index])]
    for path, thing in (public | results).items():
        blocks += _described("##", path, thing, is_called=path in public and parameters(thing))
        properties = [
            _bullet(name, "", _summary(it))
            for name, it in members(thing).items()
            if isinstance(it, property)
        ]
        blocks += ["**Properties**", "\n".join(properties)] if properties else []
        for name, method in members(thing).items():
            if callable(method) and method.__doc__:
                blocks += _described("###", f"{thing.__name__}.{name}", method, is_called=True)
    return "\n\n".join(blocks) + "\n"


def _described(level, path, thing, is_called):
    yield f"{level} `{path}`"
    if is_called:
        call = f"{path.rpartition('.')[2]}{inspect.Signature(parameters(thing))}"
        yield f"```text\n{textwrap.fill(call, 100, subsequent_indent='    ')}\n```"
    for title, text in sections(thing).items():
        if title:
            yield f"**{title}**"
        if title in _LISTS:
            yield "\n".join(_bullet(*entry) for entry in entries(text))
        else:
            yield from (f"```pycon\n{it}\n```" if ">>> " in it else it for it in text.split("\n\n"))


def _bullet(names, kind, description):
    return f"- `{names}`" + (f" ({kind})" if kind else "") + (description and f": {description}")


def _summary(thing):
    return " ".join(sections(thing)[""].split("\n\n")[0].split())


def _is_ours(thing):
    return thing.__module__.partition(".")[0] == "stockade"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
