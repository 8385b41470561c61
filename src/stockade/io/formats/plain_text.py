"""Plain text files that hold messages, and how to tell them from tables of messages."""

import re
from collections.abc import Iterator

from stockade._util.decoding import normalized
from stockade.io.formats.batch import Batch, ParseContext
from stockade.io.formats.mail import StoredMessage
from stockade.io.schema import Schema
from stockade.io.sources.files import HEAD_ROWS, File
from stockade.io.sources.lines import lines_of, text_of, text_start
from stockade.io.tables.roles import is_column_name
from stockade.mail.stores import is_discarded

_HEAD = 65536
_SEPARATOR = re.compile(r"\t|[,;|](?! )")


def text_batches(file: File, context: ParseContext) -> Iterator[Batch]:
    """A message for each line that is not blank, or the file as a mail without a subject."""
    source = file.source
    if not context.by_line:
        text = "\n\n" + normalized(text_of(file.data, source, context.file_notes)).strip()
        is_gone = is_discarded(source.path, b"")
        yield Batch([StoredMessage(source, source.name, text, is_gone)], [text])
        return
    for block in lines_of(file, context.file_notes):
        numbers, lines = block.filled()
        places = [f"{source.name}, line {number}" for number in numbers]
        if block.is_unended and not context.takes_unended(places[-1]):
            del places[-1], lines[-1]
        pairs = zip(places, lines, strict=True)
        yield Batch([StoredMessage(source, at, normalized(line)) for at, line in pairs], lines)


def is_table_of_texts(file: File, schema: Schema) -> bool:
    """Sentences have commas too, so it takes a header, a column of labels, or tabs throughout."""
    lines = [line for line in text_start(file, _HEAD).split("\n") if line.strip()][:HEAD_ROWS]
    rows = [[cell.strip(' "') for cell in _SEPARATOR.split(line)] for line in lines]
    if not rows:
        return False
    is_header = len(rows) > 1 and len(rows[0]) > 1 and any(map(is_column_name, rows[0]))
    if is_header or all("\t" in line.strip() for line in lines):
        return True
    body = rows[1:] or rows
    for end in (0, -1):
        labels = [row[end] for row in body if len(row) > 1 and schema.is_label(row[end])]
        # One line that opens with "1,000 prizes" is no evidence.
        if len(labels) > len(body) / 2 and (len(rows) > 1 or labels[0].isalpha()):
            return True
    return False
