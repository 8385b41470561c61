"""Tells what kind of file this is, from its first bytes and its name."""

import re
from enum import Enum, auto

from stockade._util.decoding import BYTE_ORDER_MARKS, to_text
from stockade.io.sources.files import File
from stockade.mail.parsing import looks_like_mail


class Kind(Enum):
    MAIL = auto()
    PDF = auto()
    DELIMITED = auto()
    WORKBOOK = auto()
    JSON = auto()
    PARQUET = auto()
    ARFF = auto()
    SVMLIGHT = auto()
    # Text of no known form. The files around it decide whether it is a table, a sample or clutter.
    TEXT = auto()
    EMPTY = auto()
    OTHER = auto()


_SUFFIXES = {
    suffix: kind
    for kind, suffixes in {
        Kind.MAIL: "eml",
        Kind.DELIMITED: "csv tsv tab psv data",
        Kind.WORKBOOK: "xlsx xlsm xlsb xls ods",
        Kind.JSON: "json jsonl ndjson",
        Kind.PARQUET: "parquet pq",
        Kind.ARFF: "arff",
        Kind.SVMLIGHT: "svm svmlight libsvm",
    }.items()
    for suffix in suffixes.split()
}
_COMPANION = re.compile(
    r"(readme|licen[cs]e|copying|changelog|summary|cmds|maildirfolder|subscriptions)(\.txt)?$"
    r"|.*\.(md|rst|names|py|ipynb|toml|ya?ml|ini|msf)$|[.~]|dovecot",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_SVMLIGHT = re.compile(
    r"(\s*+#.*+|\s*+[-+.\d]++ *+$)*+\s*[-+.\d]+[ \t]+(qid|\d+):[-+.\de]+\s", re.M
)
_BARE_SVMLIGHT = re.compile(r"(\s*+#.*+)*+\s*+([-+.\d]++[ \t]++)?\d++:[-+.\de]++(\s|$)", re.M)
_ARFF = re.compile(r"(\s*+%.*+)*+\s*@relation\b", re.IGNORECASE)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_HEAD = 16384
# Readers accept a header anywhere in the first 1,024 bytes. There it counts only if an object
# follows, since a table of PDFs' features may well quote their headers.
_PDF = re.compile(rb"%PDF-|.{1,1024}?%PDF-(?=.*?\d\s+obj\s*[<\[(/\d])", re.DOTALL)


def kind_of(file: File) -> Kind:
    """The kind of a file. A suffix that we know is believed unless the bytes say otherwise."""
    if _is_pdf(file):
        return Kind.PDF
    if not file.data or file.data.isspace() or file.data in BYTE_ORDER_MARKS:
        return Kind.EMPTY
    named = _SUFFIXES.get(file.source.suffix)
    if named in (None, Kind.MAIL) and looks_like_mail(file.data):
        return Kind.MAIL
    if file.data.startswith(b"PAR1") and file.data.endswith(b"PAR1"):
        return Kind.PARQUET
    if not file.source.is_given and _COMPANION.match(file.source.path[-1]):
        return Kind.OTHER
    if named in (Kind.MAIL, Kind.PARQUET):
        return named
    if named is Kind.WORKBOOK and file.data.startswith(b"PK\x03\x04"):
        return named
    head = to_text(file.data[:_HEAD])
    if len(_CONTROL.findall(head)) > max(len(head) // 50, 2):
        return Kind.WORKBOOK if named is Kind.WORKBOOK else Kind.OTHER
    if named is Kind.WORKBOOK:  # Many an "export to Excel" is text under a workbook's name.
        named = Kind.OTHER if head.lstrip().startswith("<") else Kind.DELIMITED
    return _kind_of_text(head) or named or Kind.TEXT


def why_unreadable(suffix: str) -> str:
    """What to say after the name of a file that is of no kind that we read."""
    if suffix in ("msg", "pst", "ost"):
        return "is in Outlook's own format; export the mail as .eml or mbox"
    if _SUFFIXES.get(suffix) is Kind.WORKBOOK:
        return "is HTML or XML under a workbook's name; open it and save it as xlsx or CSV"
    if _SUFFIXES.get(suffix) is Kind.DELIMITED:
        return "is not text; save it as CSV in UTF-8, or give a workbook its own extension"
    return "is not mail, a PDF or a table (CSV, xlsx, JSON Lines, Parquet, ARFF or svmlight)"


def is_bare_svmlight(file: File) -> bool:
    """Whether a text starts with a row of svmlight, which may lack its label and its line end."""
    return _BARE_SVMLIGHT.match(to_text(file.data[:_HEAD])) is not None


def _is_pdf(file: File) -> bool:
    """What only has the name of a PDF is a damaged one, and must be counted as lost."""
    is_named = file.source.suffix == "pdf" and not file.source.path[-1].startswith("._")
    return bool(is_named or _PDF.match(file.data, endpos=_HEAD)) and not looks_like_mail(file.data)


def _kind_of_text(head: str) -> Kind | None:
    patterns = {Kind.ARFF: _ARFF, Kind.SVMLIGHT: _SVMLIGHT, Kind.JSON: _JSON}
    return next((kind for kind, pattern in patterns.items() if pattern.match(head)), None)
