"""Renders a report as HTML that runs nothing and loads nothing."""

from collections.abc import Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stockade._util.formatting import inert
from stockade.report.blocks import Block, Key, Span, Text, inlines, summary_of


def as_page(blocks: Iterable[Block]) -> str:
    """The whole report, as one self-contained file."""
    return _environment().get_template("page.html").render(blocks=list(blocks), on_page=True)


def as_notebook(blocks: Iterable[Block]) -> str:
    """The summary, as a fragment for a notebook's cell."""
    template = _environment().get_template("notebook.html")
    return template.render(blocks=summary_of(blocks), on_page=False)


def _words(text: Text) -> str:
    """A column's title without its styles, to repeat in each cell on a narrow screen."""
    named = (it.label if isinstance(it, Key) else it for it in inlines(text))
    pieces = (it.text if isinstance(it, Span) else it for it in named)
    return "".join(it for it in pieces if isinstance(it, str))


@cache
def _environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("stockade.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Every value passes through here, so no template can forget to disarm one.
        finalize=lambda value: value if isinstance(value, Markup) else inert(value),
    )
    jinja.filters.update(inlines=inlines, words=_words, kind=lambda block: type(block).__name__)
    return jinja
