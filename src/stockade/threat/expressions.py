"""The expressions of relations and derived columns. They are parsed, and never run as code."""

import ast
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

from stockade._util.errors import InputError

MOST_CHARACTERS, MOST_DEPTH, MOST_PARTS = 4000, 40, 10_000
COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!="}
_TURNED = {ast.Gt: "<", ast.GtE: "<="}
_FUNCTIONS = ("min", "max", "abs", "log", "len", "old")
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`(?:[^`]|``)+`|(?<![\w.])[^\W\d]\w*|[^ -~]|[#\\]""")
_KEYWORDS = {it.lower(): it for it in ("and", "or", "not", "in", "True", "False")}
_SHOWN = 30
# What people and word processors write for an operator or a quote.
_MEANT = {"=": "==", "&": "and", "|": "or", "\u2264": "<=", "\u2265": ">=", "\u2260": "!="}
_MEANT |= {"\xd7": "*", "\xf7": "/", "\u2013": "-", "\u2212": "-"}
_MEANT |= dict.fromkeys("\u2018\u2019\u201c\u201d\u201e", "a plain '")
_ALLOWED = (
    "write numbers, 'texts' and columns with + - * /, comparisons such as == and <=, and, or, not, "
    f"in, and the functions {', '.join(_FUNCTIONS)}; put an unusual column name in `backticks`"
)


@dataclass(frozen=True)
class Expression:
    """One operation on its `parts`, or a leaf with a `value`.

    Leaves are a "number", a "text", a "column" and its "length". The last two have a name as their
    value, or a position once they are bound, and may be `is_old`. Subtraction is a "sum" with a
    "negative", and every comparison is one of `COMPARISONS`. `span` is the place in the source.
    """

    operation: str
    parts: tuple["Expression", ...] = ()
    value: Any = None
    is_old: bool = False
    span: tuple[int, int] = field(default=(0, 0), compare=False)

    @property
    def is_condition(self) -> bool:
        return self.operation in (*COMPARISONS.values(), "and", "or", "not")

    def walk(self) -> Iterator["Expression"]:
        """Itself, and all that it is made of."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def columns(self) -> Iterator["Expression"]:
        """The leaves that read a column."""
        return (it for it in self.walk() if it.operation in ("column", "length"))

    def inputs(self) -> Iterator["Expression"]:
        """The leaves that read a column as it is after the edit."""
        return (it for it in self.columns() if not it.is_old)

    def with_parts(self, *parts: "Expression") -> "Expression":
        return replace(self, parts=parts)


def number(value: float) -> Expression:
    return Expression("number", value=float(value))


def spelled(column: object) -> str:
    """A column's name as an expression has it, in backticks if it is unusual."""
    name = str(column)
    is_usual = name.isidentifier() and re.fullmatch(r"\w+", name) and name.lower() not in _KEYWORDS
    return name if is_usual else f"`{name.replace('`', '``')}`"


def pointing(source: str, span: tuple[int, int], problem: str) -> InputError:
    """An error that quotes the place in an expression, on one line as the command prints it."""
    start, end = span[0], min(span[1], span[0] + 2 * _SHOWN)
    before, after = source[max(start - _SHOWN, 0) : start], source[end : end + _SHOWN]
    place = re.sub(r"[\s\x00-\x1f\x7f-\x9f]", " ", f"{before}>>{source[start:end]}<<{after}")
    return InputError(f"{problem} (at: {place})")


@lru_cache(maxsize=4096)
def parse(source: str) -> Expression:
    if len(source) > MOST_CHARACTERS:
        span = MOST_CHARACTERS, MOST_CHARACTERS + 1
        raise pointing(
            source, span, f"an expression may have {MOST_CHARACTERS:,} characters at most"
        )
    # Python's parser sees only the structure, in plain letters at the same places.
    masked = _TOKEN.sub(_mask, source)
    indent = len(masked) - len(masked.lstrip())
    try:
        with warnings.catch_warnings(action="error"):
            tree = ast.parse(masked[indent:], mode="eval")
    except SyntaxError as error:
        at = indent + error.offset - 1 if error.offset else len(source)
        # After another operator, = is no attempt at ==.
        meant = source[at - 1 : at + 1] not in ("==", "<=", ">=") and _MEANT.get(
            source[at : at + 1]
        )
        cure = f"write {meant} in its place" if meant else _ALLOWED
        raise pointing(source, (at, at + 1), f"cannot read this; {cure}") from None
    except (RecursionError, MemoryError):
        raise _too_deep(source, (0, 1)) from None
    return _Reader(source, indent).read(tree.body, 0)


def _mask(token: re.Match[str]) -> str:
    text = token[0]
    if text[0] in "'\"":
        return "'" + "x" * (len(text) - 2) + "'"
    if len(text) == 1 and not text.isidentifier():
        return " " if text.isspace() else "$"
    return _KEYWORDS.get(text.lower(), "x" * len(text))


def _too_deep(source: str, span: tuple[int, int]) -> InputError:
    return pointing(source, span, f"an expression may nest {MOST_DEPTH} levels deep at most")


@dataclass
class _Reader:
    """`in` and chained comparisons repeat an operand, so nested ones multiply the `parts_read`."""

    source: str
    indent: int
    parts_read: int = 0

    def read(self, node: ast.expr, depth: int) -> Expression:
        span = self._span(node)
        if depth > MOST_DEPTH:
            raise _too_deep(self.source, span)
        self.parts_read += 1
        if self.parts_read > MOST_PARTS:
            problem = f"written out, an expression may have {MOST_PARTS:,} parts at most"
            raise pointing(self.source, span, problem)
        return replace(self._operation(node, depth + 1), span=span)

    def _operation(self, node: ast.expr, depth: int) -> Expression:
        def of(operation: str, *nodes: ast.expr) -> Expression:
            return Expression(operation, tuple(self.read(it, depth) for it in nodes))

        text = self.source[slice(*self._span(node))]
        match node:
            case ast.Name():
                name = text[1:-1].replace("``", "`") if text[0] == "`" else text
                return Expression("column", value=name)
            case ast.Constant(value=str()) if text[0] not in text[1:-1]:
                return Expression("text", value=text[1:-1])
            case ast.Constant(value=int() | float() as value) if value < 1e300:
                return number(value)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.read(node.operand, depth)
            case ast.UnaryOp(op=ast.USub() | ast.Not()):
                return of("not" if isinstance(node.op, ast.Not) else "negative", node.operand)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._sum(node, depth)
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                return of("*" if isinstance(node.op, ast.Mult) else "/", node.left, node.right)
            case ast.BoolOp():
                return of("and" if isinstance(node.op, ast.And) else "or", *node.values)
            case ast.Compare():
                links = zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
                parts = tuple(self._comparison(sign, *sides, depth) for sign, sides in links)
                return Expression("and", parts) if len(parts) > 1 else parts[0]
            case ast.Call(func=ast.Name(), keywords=[]):
                name = self.source[slice(*self._span(node.func))].lower()
                if name in _FUNCTIONS:
                    return self._call(of(name, *node.args), self._span(node))
                raise self._refusal(node.func)
        raise self._refusal(node)

    def _sum(self, node: ast.expr, depth: int) -> Expression:
        """One level, however many terms it has."""
        terms = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            term = self.read(node.right, depth)
            terms.append(Expression("negative", (term,)) if isinstance(node.op, ast.Sub) else term)
            node = node.left
        return Expression("sum", (self.read(node, depth), *terms[::-1]))

    def _comparison(
        self, sign: ast.cmpop, left: ast.expr, right: ast.expr, depth: int
    ) -> Expression:
        first, kind = self.read(left, depth), type(sign)
        span = first.span[0], self._span(right)[1]
        if kind in (ast.In, ast.NotIn):
            if not (isinstance(right, ast.List | ast.Tuple) and right.elts):
                raise pointing(self.source, self._span(right), "`in` needs a list, such as [1, 2]")
            each = (self._comparison(ast.Eq(), left, it, depth) for it in right.elts)
            among = Expression("or", tuple(each), span=span)
            return among if kind is ast.In else Expression("not", (among,), span=span)
        second = self.read(right, depth)
        if kind in _TURNED:
            return Expression(_TURNED[kind], (second, first), span=span)
        return Expression(COMPARISONS[kind], (first, second), span=span)

    def _call(self, call: Expression, span: tuple[int, int]) -> Expression:
        name, count = call.operation, len(call.parts)
        least, most = (2, math.inf) if name in ("min", "max") else (1, 1)
        if not least <= count <= most:
            wanted = "one value" if most == 1 else "two values or more"
            raise pointing(self.source, span, f"{name} takes {wanted}")
        if name == "len":
            if call.parts[0].operation != "column":
                raise pointing(self.source, span, "len takes a column of texts")
            return replace(call.parts[0], operation="length")
        return _as_it_was(call.parts[0]) if name == "old" else call

    def _refusal(self, node: ast.expr) -> InputError:
        return pointing(self.source, self._span(node), f"this is not allowed; {_ALLOWED}")

    def _span(self, node: ast.expr) -> tuple[int, int]:
        return self.indent + node.col_offset, self.indent + (node.end_col_offset or 0)


def _as_it_was(expression: Expression) -> Expression:
    is_old = expression.operation in ("column", "length")
    return replace(expression, parts=tuple(map(_as_it_was, expression.parts)), is_old=is_old)
