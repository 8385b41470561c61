"""The list of formats, and which of them a file has, by its first bytes and its name."""

import csv
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from stockade._util.decoding import BYTE_ORDER_MARKS
from stockade._util.errors import InputError
from stockade._util.formatting import printable
from stockade._util.patterns import possessive
from stockade.io.formats.arff import arff_batches
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.formats.delimited import delimited_batches
from stockade.io.formats.mail import is_mail, mail_batches
from stockade.io.formats.parquet import parquet_batches
from stockade.io.formats.plain_text import text_batches
from stockade.io.formats.records import json_batches
from stockade.io.formats.svmlight import svmlight_batches
from stockade.io.formats.workbook import workbook_batches
from stockade.io.sources.files import File, Location
from stockade.io.sources.lines import text_start

# How the libraries that we call report a file that is not what it claims to be.
_PARSE_ERRORS = (ValueError, TypeError, OverflowError, RecursionError, OSError, EOFError)
_FORMAT_ERRORS = (csv.Error, zipfile.BadZipFile, zlib.error)
# What lies beside data: documents, and the indexes and settings of mail programs.
_COMPANION = re.compile(
    r"(readme|licen[cs]e|copying|changelog|summary|cmds|subscriptions)(\.txt)?$|[.~]|dovecot"
    r"|.*\.(md|rst|names|py|ipynb|toml|ya?ml|ini|msf|plist|emlxpart|js)$|courier(imap|pop)"
    r"|maildir(folder|size)$|(msgfilterrules|popstate|training)\.dat$|(filter|junk)log\.html$",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_SVMLIGHT = possessive(
    r"(\s*+#.*+|\s*+[-+.\d]++ *+$)*+\s*[-+.\d]+[ \t]+(qid|\d+):[-+.\de]+\s", re.M
)
_BARE_SVMLIGHT = possessive(r"(\s*+#.*+)*+\s*+([-+.\d]++[ \t]++)?\d++:[-+.\de]++(\s|$)", re.M)
_ARFF = possessive(r"(\s*+%.*+)*+\s*@relation\b", re.IGNORECASE)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_HASH = re.compile(r"[0-9a-fA-F]{6,}")
_PDF_HEAD = 16384
# Readers accept a header anywhere in the first 1,024 bytes. There it counts only if an object
# follows, since a table of PDFs' features may well quote their headers.
_PDF = re.compile(rb"%PDF-|.{1,1024}?%PDF-(?=.*?\d\s+obj\s*[<\[(/\d])", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Format:
    """A format's parser, the suffixes that name it, and how its text starts, if that tells."""

    parse: Callable[[File, ParseContext], Iterable[Batch]]
    suffixes: str = ""
    start: re.Pattern[str] | None = None
    is_table: bool = True

    def batches(self, file: File, context: ParseContext) -> Iterator[Batch]:
        """The file's samples. All before a fault are given first."""
        try:
            yield from self.parse(file, context)
        except InputError:
            raise
        except _PARSE_ERRORS + _FORMAT_ERRORS as error:
            cause = printable(str(error).strip())[:150]
            raise InputError(f"{file.source.name} is truncated or damaged ({cause})") from error


FORMATS = [
    MAIL := Format(mail_batches, "eml emlx", is_table=False),
    PDF := Format(lambda file, context: [Batch([context.pdf_parser.read(file)])], is_table=False),
    DELIMITED := Format(delimited_batches, "csv tsv tab psv data"),
    WORKBOOK := Format(workbook_batches, "xlsx xlsm xlsb xls ods"),
    PARQUET := Format(parquet_batches, "parquet pq"),
    Format(arff_batches, "arff", _ARFF),
    SVMLIGHT := Format(svmlight_batches, "svm svmlight libsvm", _SVMLIGHT),
    Format(json_batches, "json jsonl ndjson", _JSON),
    # Text of no known form. The files around it decide whether it is a table, samples or clutter.
    TEXT := Format(text_batches, is_table=False),
]
EMPTY = Format(lambda *_: (), is_table=False)
UNKNOWN = Format(lambda *_: (), is_table=False)
_BY_SUFFIX = {suffix: it for it in FORMATS for suffix in it.suffixes.split()}


def format_of(file: File) -> Format:
    """A suffix that we know is believed unless the bytes say otherwise."""
    data, named = file.head, _BY_SUFFIX.get(file.source.suffix)
    if _is_pdf(file):
        return PDF
    if file.is_whole and (not data or data.isspace() or data in BYTE_ORDER_MARKS):
        return EMPTY
    if named in (None, MAIL) and is_mail(file):
        return MAIL
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or not file.is_whole):
        return PARQUET
    if not file.source.is_given and _COMPANION.match(file.source.path[-1]):
        return UNKNOWN
    if named in (MAIL, PARQUET) or (named is WORKBOOK and data.startswith(b"PK\x03\x04")):
        return named
    head = text_start(file)
    if len(_CONTROL.findall(head)) > max(len(head) // 50, 2):
        return WORKBOOK if named is WORKBOOK else UNKNOWN
    if named is WORKBOOK:  # Many an "export to Excel" is text under a workbook's name.
        named = UNKNOWN if head.lstrip().startswith("<") else DELIMITED
    return next((it for it in FORMATS if it.start and it.start.match(head)), named or TEXT)


def why_unreadable(suffix: str, found: Format) -> str | None:
    """What to say after the name of a file, if it has no format that we read."""
    if found is not UNKNOWN:
        return "is empty" if found is EMPTY else None
    if suffix in ("msg", "pst", "ost"):
        return "is in Outlook's own format; export the mail as .eml or mbox"
    if _BY_SUFFIX.get(suffix) is WORKBOOK:
        return "is HTML or XML under a workbook's name; open it and save it as xlsx or CSV"
    if _BY_SUFFIX.get(suffix) is DELIMITED:
        return "is not text; save it as CSV in UTF-8, or give a workbook its own extension"
    return "is not mail, a PDF or a table (CSV, xlsx, JSON Lines, Parquet, ARFF or svmlight)"


def is_bare_svmlight(file: File) -> bool:
    """Whether a text starts with a row of svmlight, which may lack its label and its line end."""
    return _BARE_SVMLIGHT.match(text_start(file)) is not None


def is_lost_pdf(source: Location, found: Format) -> bool:
    """Malware is often filed under its hash, so such a name among PDFs is a damaged one."""
    return found in (TEXT, EMPTY, UNKNOWN) and _HASH.fullmatch(source.path[-1]) is not None


def _is_pdf(file: File) -> bool:
    """What only has the name of a PDF is a damaged one, and must be counted as lost."""
    is_named = file.source.suffix == "pdf" and not file.source.path[-1].startswith("._")
    has_header = b"%PDF-" in file.head[:_PDF_HEAD] and _PDF.match(file.head, endpos=_PDF_HEAD)
    return bool(is_named or has_header) and not is_mail(file)
