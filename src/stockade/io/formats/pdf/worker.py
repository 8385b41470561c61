"""The program that parses PDFs. It imports nothing of Stockade, so that it starts quickly.

It writes one line when it is ready. Then, for each line with a length and that many bytes after
it, it writes a line of JSON: the counts of the PDF's names, or the reason why there are none.
"""

import faulthandler
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator

import pikepdf

# The longest name that PDF 1.7 allows, with its slash.
_LONGEST_NAME = 128
# Strings are matched so that a slash in one is not taken for a name. qpdf writes no comments,
# and escapes every bracket in a string or name. For `(?!)`, see _util/patterns.py.
_STRING_OR_NAME = re.compile(rb"\((?:[^\\)]++|\\.|(?!))*+\)|(/[^\s/()<>\[\]]*)", re.DOTALL)
_OBJECT_START = re.compile(rb"\d\s+obj\b")
# Slips of common PDF writers, after which qpdf has still read everything.
_HARMLESS = re.compile(
    r"object has offset 0|reported number of objects|stream keyword followed by"
    r"|xref entry for the xref stream itself is missing"
)


def serve(seconds: float) -> None:
    """Answer until the input ends."""
    print("ready", flush=True)
    while length := sys.stdin.buffer.readline():
        data = sys.stdin.buffer.read(int(length))
        # Ends a hang even if the process that should end it is gone.
        faulthandler.dump_traceback_later(seconds, exit=True)
        print(json.dumps(answer(data)), flush=True)
        faulthandler.cancel_dump_traceback_later()


def answer(data: bytes) -> Counter[str] | str:
    """How often each name occurs in the PDF, or why it cannot be read in full."""
    try:
        # By default, pikepdf copies inherited keys into every page.
        with pikepdf.open(io.BytesIO(data), inherit_page_attributes=False) as pdf:
            counts = Counter(name for source in _sources(pdf) for name in _names(source))
            # qpdf mends what it can and skips the rest, with no more than a warning.
            is_whole = all(_HARMLESS.search(warning) for warning in pdf.get_warnings())
    except pikepdf.PasswordError:
        return "encrypted"
    except MemoryError:
        return "over the memory limit"
    except Exception:
        # qpdf's errors arrive as many types, among them ValueError, IndexError and RuntimeError.
        return "damaged"
    return counts if counts and is_whole and not _breaks_off(data) else "damaged"


def _sources(pdf: pikepdf.Pdf) -> Iterator[bytes]:
    """The latest revision of every object, in qpdf's spelling and without the data of streams."""
    # A cross-reference stream serves as the trailer, and is among the objects.
    if "/W" not in pdf.trailer:
        yield pdf.trailer.unparse(resolved=True)
    for item in pdf.objects:
        if isinstance(item, pikepdf.Stream):
            yield item.stream_dict.unparse(resolved=True)
        elif isinstance(item, pikepdf.Dictionary | pikepdf.Array | pikepdf.Name):
            yield item.unparse(resolved=True)


def _names(source: bytes) -> list[str]:
    return [name[:_LONGEST_NAME].decode() for name in _STRING_OR_NAME.findall(source) if name]


def _breaks_off(data: bytes) -> bool:
    """Whether a revision was cut short. qpdf may then read the one before, without a warning."""
    return _OBJECT_START.search(data, data.rfind(b"%%EOF")) is not None


if __name__ == "__main__":
    serve(float(sys.argv[1]))
