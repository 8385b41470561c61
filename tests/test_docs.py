"""What the pages show is true."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from docs.generate_api import PAGE, public_names
from docs.generate_api import page as api_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC_CLASSES = {
    thing.__name__: path for path, thing in public_names().items() if isinstance(thing, type)
}


def names_in(text):
    """The dotted path of all that a page imports from us, spells out, or calls on a class."""
    for module, names in re.findall(r"from (stockade[\w.]*) import (\([^)]*\)|.*)", text):
        names = re.sub(r" as \w+|[#`].*", "", names)
        yield from (f"{module}.{name}" for name in re.findall(r"\w+", names))
    # stockade.json is a member of a saved model.
    yield from re.findall(r"(?<![\w@/.-])stockade(?!\.json\b)(?:\.[A-Za-z_]\w*)+", text)
    # A fitted attribute ends in an underscore, and is not on the class.
    for owner, method in re.findall(r"`(\w+)\.(\w*[^\W_])[`(]", text):
        if owner in PUBLIC_CLASSES:
            yield f"{PUBLIC_CLASSES[owner]}.{method}"


def test_names_are_found_in_code_and_in_prose():
    text = "from stockade.a import b, c as d\n`stockade.e(x)`, `Monitor.f`, me@stockade.invalid"
    assert [*names_in(text)] == [
        "stockade.a.b",
        "stockade.a.c",
        "stockade.a",
        "stockade.e",
        "stockade.Monitor.f",
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_name_that_a_page_shows_imports(page):
    assert [name for name in names_in(page.read_text(encoding="utf-8")) if not imports(name)] == []


def imports(name):
    try:
        resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


def test_the_api_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == api_page(), "run make api"
