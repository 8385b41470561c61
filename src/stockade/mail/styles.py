"""The CSS declarations that apply to each element of a page, as far as they can hide text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import comb
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

# A property, its value, and whether it is `!important`.
Declaration = tuple[str, str, bool]
# A selector, its declarations, and whether it holds only on some screens.
Rule = tuple[str, tuple[Declaration, ...], bool]
Style = tuple[tuple[str, str], ...]

_MATTERS = re.compile(
    r"display|(content-)?visibility|opacity|color|background(-color|-image)?|font(-size)?"
    r"|(m(ax|in)-)?(width|height)|overflow(-[xy])?|position|left|top|right|margin(-left|-top)?"
    r"|padding.*|text-(indent|shadow)|clip(-path)?|transform|animation(-name)?|all"
    r"|unicode-bidi"
)
_ALIASES = {"background-color": "background", "font": "font-size", "animation-name": "animation"}
_NOT_DISPLAYED = ("title", "noembed", "noframes", "iframe", "datalist", "desc", "metadata")
_MAY_HIDE = ",".join(["[style],[hidden],font[color],[bgcolor],[text],dialog", *_NOT_DISPLAYED])
_WITH_BACKGROUND = {"body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee"}
_IMPLY_STYLE = {"a", "font", *_WITH_BACKGROUND}
_EVERY_SCREEN = re.compile(r"\s*+$|(.*,)?\s*+(only\s+)?(all|screen)\s*(,|$)", re.I)
_SELECTOR_PARTS = (re.compile(r"#"), re.compile(r"[.\[]|:\w"), re.compile(r"(?:^|[\s>+~])\w"))
# A selector may try every ancestor for each of the first, and every element for each of the second.
_DESCENT = re.compile(r"(?<![\s>+~,(])\s+(?![\s>+~,)])")
_SEARCH = re.compile(r"~(?!=)|:has\(|:nth-", re.I)
_MOST_STEPS, _MOST_MATCHES = 5e8, 200_000
_LONGEST_SOURCE, _LONGEST_SELECTORS = 200_000, 10_000


class TooMuchStyleError(Exception):
    """A page's styles would take too long to apply, and a part of them could mislead."""


class Styles:
    """The style of each element of a page."""

    def __init__(self, page: LexborHTMLParser) -> None:
        sheets = (it for it in page.css("style") if it.attributes.get("media") != "print")
        rules = [rule for it in sheets for rule in _sheet_rules(it.text(), not _always_applies(it))]
        if rules and _steps(page, rules) > _MOST_STEPS:
            raise TooMuchStyleError
        self.has_conditions = any(it[2] for it in rules)
        # Nodes compare equal by their markup, so they are told apart by address.
        self.may_hide = {it.mem_id: it for it in page.css(_MAY_HIDE)}
        self._rules: dict[int, list[Rule]] = defaultdict(list)
        matches = 0
        for rule in sorted(rules, key=lambda it: [len(p.findall(it[0])) for p in _SELECTOR_PARTS]):
            with suppress(SelectolaxError, ValueError):  # A browser skips a bad selector too.
                for element in page.css(rule[0]):
                    self._rules[element.mem_id].append(rule)
                    self.may_hide[element.mem_id] = element
                    matches += len(rule[1])
            if matches > _MOST_MATCHES:
                raise TooMuchStyleError

    def of(self, element: LexborNode, with_conditional: bool) -> Style:
        """An element's own style, with or without the rules that only some screens apply."""
        tag = element.tag or ""
        if tag not in _IMPLY_STYLE and element.mem_id not in self.may_hide:
            return ()
        rules = self._rules.get(element.mem_id, ())
        declared = [it for rule in rules if with_conditional or not rule[2] for it in rule[1]]
        return _cascade(tag, tuple(element.attributes.items()), tuple(declared))


@lru_cache(maxsize=4096)
def _cascade(
    tag: str, pairs: tuple[tuple[str, str | None], ...], in_sheets: tuple[Declaration, ...]
) -> Style:
    attributes = dict(pairs)
    declared = in_sheets + _declarations(attributes.get("style") or "")
    style = dict(_implied(tag, attributes))
    for name, value, _ in sorted(declared, key=lambda it: it[2]):
        if name == "margin":
            style.update(_margins(value))
        style[name] = value
    return tuple(style.items())


def _margins(shorthand: str) -> dict[str, str]:
    sides = shorthand.split() or ["0"]
    return {"margin-top": sides[0], "margin-left": sides[3 if sides[3:] else 1 if sides[1:] else 0]}


def _implied(tag: str, attributes: dict[str, str | None]) -> Iterator[tuple[str, str]]:
    """The style that an element has by its name and its attributes."""
    is_closed = tag == "dialog" and "open" not in attributes
    if "hidden" in attributes or tag in _NOT_DISPLAYED or is_closed:
        yield "display", "none"
    if tag == "a" and "href" in attributes:
        yield "color", "blue"
    if tag == "table" or (tag == "font" and attributes.get("size")):
        # In most mail, which has no doctype, a table does not inherit the size.
        yield "font-size", "medium"
    if color := attributes.get({"font": "color", "body": "text"}.get(tag, "")):
        yield "color", _legacy(color)
    if tag in _WITH_BACKGROUND and (color := attributes.get("bgcolor")):
        yield "background", _legacy(color)
    if tag in _WITH_BACKGROUND and attributes.get("background"):
        yield "background-image", "url()"


def _legacy(color: str) -> str:
    return re.sub(r"^(?=[0-9a-f]{6}$)", "#", color.strip().lower())


def _steps(page: LexborHTMLParser, rules: list[Rule]) -> int:
    """The most steps that it can take to match these rules' selectors."""
    elements = len(page.css("*"))
    depth = next((it for it in (16, 32, 64) if not page.css_first("*>" * it + "*")), elements)
    counts = ((len(_DESCENT.findall(it)), len(_SEARCH.findall(it))) for it, _, _ in rules)
    return sum(comb(depth + down, down) * elements ** (1 + min(wide, 9)) for down, wide in counts)


def _within(limit: int, source: str) -> str:
    if len(source) > limit:
        raise TooMuchStyleError
    return source


@lru_cache(maxsize=4096)
def _declarations(source: str) -> tuple[Declaration, ...]:
    return _that_matter(_within(_LONGEST_SOURCE, source))


def _that_matter(block: Any) -> tuple[Declaration, ...]:
    return tuple(
        (_ALIASES.get(it.lower_name, it.lower_name), _written(it.value).lower(), it.important)
        for it in tinycss2.parse_blocks_contents(block, skip_comments=True)
        if it.type == "declaration" and _MATTERS.fullmatch(it.lower_name)
    )


def _always_applies(sheet: LexborNode) -> bool:
    media, kind = (sheet.attributes.get(it) or "" for it in ("media", "type"))
    return bool(_EVERY_SCREEN.match(media)) and kind.lower() in ("", "text/css")


def _can_match(selectors: str) -> bool:
    try:
        LexborHTMLParser("").css(selectors)
    except (SelectolaxError, ValueError):
        return False
    return True


@lru_cache(maxsize=64)
def _sheet_rules(source: str, is_conditional: bool) -> list[Rule]:
    parsed = tinycss2.parse_stylesheet(_within(_LONGEST_SOURCE, source), skip_comments=True)
    return list(_rules(parsed, is_conditional))


def _rules(parsed: Any, is_conditional: bool) -> Iterator[Rule]:
    for rule in parsed:
        if rule.type == "qualified-rule" and (declarations := _that_matter(rule.content)):
            listed = _within(_LONGEST_SELECTORS, _written(rule.prelude))
            selectors = re.split(r",(?![^()]*\))", listed)
            # One bad selector voids the whole list, and we cannot tell bad from new.
            is_doubtful = is_conditional or (len(selectors) > 1 and not _can_match(listed))
            yield from ((it.strip(), declarations, is_doubtful) for it in selectors)
        elif rule.type == "at-rule" and rule.content and _written(rule.prelude) != "print":
            always = rule.lower_at_keyword == "media" and _EVERY_SCREEN.match(
                _written(rule.prelude)
            )
            inner = tinycss2.parse_rule_list(rule.content, skip_comments=True)
            yield from _rules(inner, is_conditional or not always)


def _written(tokens: Any) -> str:
    return str(tinycss2.serialize(it for it in tokens if it.type != "comment")).strip()
