"""Finds the text of a page that a person cannot see. In doubt, text counts as seen."""

import re
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode
from tinycss2.color4 import parse_color

from stockade.mail.styles import Style, Styles, TooMuchStyleError

# Red, green, blue and opacity, from 0 to 1. None stands for one that we cannot tell.
Color = tuple[float, ...] | None

_LENGTH = re.compile(r"([-+]?(?:\d{1,12}(?:\.\d{1,12})?|\.\d{1,12}))(px|pt|r?em|%|in|cm|mm|v[wh])?")
_PIXELS = {"pt": 4 / 3, "rem": 16, "in": 96, "cm": 38, "mm": 3.8, "vw": 10, "vh": 10}
_NO_AREA = re.compile(
    r"rect\((\s*[01](px)?\s*,?){4}\)|inset\((50|100)%\)|scale[xy]?\(0\)|circle\(0(px|%)?[ )]"
)
_BOXES = {"div", "p", "section", "article", "aside", "header", "footer", "center", "ul", "pre"}
_CLIPPING = ("hidden", "clip", "scroll", "auto")
_UNCHANGED = ("inherit", "unset", "currentcolor")
_TINY, _FAINT, _FAR = 2.0, 0.1, 900.0


class _Look(NamedTuple):
    """How text is drawn within an element."""

    is_removed: bool = False
    is_invisible: bool = False
    opacity: float = 1.0
    size: float = 16.0
    color: Color = (0.0, 0.0, 0.0, 1.0)
    background: Color = (1.0, 1.0, 1.0, 1.0)
    left: float = 0.0
    top: float = 0.0


def hidden_texts(page: LexborHTMLParser) -> list[tuple[LexborNode, str]]:
    """The text nodes that no screen shows, each with what is seen there: nothing, or a gap."""
    try:
        styles = Styles(page)
        hidden = _hidden_under(styles, False)
        always = _hidden_under(styles, True) if hidden and styles.has_conditions else hidden
    except (TooMuchStyleError, RecursionError):
        return []
    return [it for address, it in hidden.items() if address in always]


def _hidden_under(styles: Styles, with_conditional: bool) -> dict[int, tuple[LexborNode, str]]:
    looks: dict[int, _Look] = {}
    hidden = {}

    def look_of(element: LexborNode | None) -> _Look:
        lineage = []
        while element is not None and element.mem_id not in looks:
            lineage.append(element)
            element = element.parent
        look = _Look() if element is None else looks[element.mem_id]
        for it in reversed(lineage):
            style = styles.of(it, with_conditional)
            looks[it.mem_id] = look = _within(look, it.tag, style) if style else look
        return look

    waiting = list(styles.may_hide.values())
    while waiting:
        if (gap := _seen_instead(look_of(element := waiting.pop()))) is not None:
            for child in element.iter(include_text=True):
                if child.tag == "-text":
                    hidden[child.mem_id] = child, gap
                elif child.mem_id not in styles.may_hide:
                    waiting.append(child)
    return hidden


@lru_cache(maxsize=4096)
def _seen_instead(look: _Look) -> str | None:
    """What is seen in place of text that looks so, or None if the text is."""
    is_far = min(look.left, look.top) <= -_FAR or look.left >= 5 * _FAR
    if look.is_removed or look.size <= _TINY or is_far:
        return ""
    contrast = look.opacity * (look.color[3] if look.color else 1)
    if look.color and look.background:
        contrast *= max(abs(look.color[at] - look.background[at]) for at in range(3))
    return " " if look.is_invisible or contrast <= _FAINT else None


@lru_cache(maxsize=4096)
def _within(outer: _Look, tag: str, declared: Style) -> _Look:
    style = {name: value for name, value in declared if value not in _UNCHANGED}
    if "animation" in style or "all" in style:  # Either may undo the element's own hiding.
        return _Look(outer.is_removed, opacity=outer.opacity, color=None)
    visibility, share = style.get("visibility"), style.get("opacity", "")
    opacity = None if share[-1:].isalpha() else _pixels(share, 1)  # A length is no opacity.
    color = _color(style["color"]) if "color" in style else outer.color
    left, top = _offsets(outer, style)
    return _Look(
        is_removed=outer.is_removed or _is_removed(tag, style),
        is_invisible=visibility in ("hidden", "collapse") if visibility else outer.is_invisible,
        opacity=outer.opacity * (1 if opacity is None else min(max(opacity, 0), 1)),
        size=_font_size(style["font-size"], outer.size) if "font-size" in style else outer.size,
        color=color if style.get("text-shadow", "none") == "none" else None,
        background=_background(outer.background, style),
        left=left,
        top=top,
    )


def _is_removed(tag: str, style: dict[str, str]) -> bool:
    """Whether the element has no area, which nothing within it can undo."""
    display = style.get("display", "block" if tag in _BOXES else "inline")
    is_placed = style.get("position") in ("absolute", "fixed")
    shapes = (style.get("clip") if is_placed else "", style.get("clip-path"))
    if display == "none" or any(_NO_AREA.match(it or "") for it in shapes):
        return True
    # A size means nothing to inline text, or to a table.
    if not (is_placed or display in ("block", "inline-block", "flex")):
        return False
    if _NO_AREA.match(style.get("transform", "")) or style.get("content-visibility") == "hidden":
        return True
    clips = any(name.startswith("overflow") and it in _CLIPPING for name, it in style.items())
    spares = (it for name, it in style.items() if name.startswith(("min-", "padding")))
    sizes = (_pixels(style.get(it), 1000) for it in ("width", "height", "max-width", "max-height"))
    is_tiny = any(it is not None and 0 <= it <= _TINY for it in sizes)
    return clips and is_tiny and not any(re.search("[1-9]", it) for it in spares)


def _offsets(outer: _Look, style: dict[str, str]) -> tuple[float, float]:
    def moved(name: str) -> float:
        return _pixels(style.get(name), 16 if style.get(name, "").endswith("em") else 1000) or 0

    position = style.get("position")
    left, top = (0.0, 0.0) if position == "fixed" else (outer.left, outer.top)
    if position in ("absolute", "fixed", "relative"):
        left, top = left + (moved("left") or -moved("right")), top + moved("top")
    left += moved("margin-left") + moved("padding-left") + moved("text-indent")
    return left, top + moved("margin-top") + moved("padding-top")


def _background(outer: Color, style: dict[str, str]) -> Color:
    if style.get("background-image", "none") != "none":
        return None
    if style.get("background", "none") == "none":
        # What is placed freely may lie on anything.
        return None if style.get("position") in ("absolute", "fixed") else outer
    color = _color(style["background"])
    return color if color is None or color[3] == 1 else None if color[3] else outer


def _font_size(value: str, outer: float) -> float:
    """The size in `font-size`, or in the shorthand `font`, where a bare number is a weight."""
    parts = (it for it in value.partition("/")[0].split() if it == "0" or not it.isdigit())
    sizes = (_pixels(it, outer) for it in parts)
    return next((it for it in sizes if it is not None and it >= 0), 16.0)


def _pixels(value: str | None, whole: float) -> float | None:
    """A length in pixels. `whole` is what 100% or 1em is."""
    if not (length := _LENGTH.fullmatch(value or "")):
        return None
    return float(length[1]) * {"em": whole, "%": whole / 100, **_PIXELS}.get(length[2], 1)


@lru_cache(maxsize=1024)
def _color(value: str) -> Color:
    color = parse_color(value) if len(value) < 100 else None
    if color is None or isinstance(color, str) or color.space not in ("srgb", "hsl", "hwb"):
        return None
    return (*(min(max(it or 0, 0), 1) for it in color.to("srgb").coordinates), color.alpha)
