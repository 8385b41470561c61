"""Plain text files that hold messages, and how to tell them from tables of messages."""

import re

from stockade._util.decoding import normalized, to_text
from stockade.io.formats.layout import HEAD_ROWS
from stockade.io.formats.mail import StoredMessage
from stockade.io.schema import Schema
from stockade.io.sources.files import File
from stockade.io.tables.roles import is_column_name

_HEAD = 65536
_SEPARATOR = re.compile(r"\t|[,;|](?! )")


def whole_message(file: File) -> StoredMessage:
    """The file as the body of a mail without a subject."""
    return StoredMessage(
        file.source, file.source.name, "\n\n" + normalized(to_text(file.data)).strip()
    )


def line_messages(file: File) -> list[StoredMessage]:
    """A message for each line that is not blank."""
    return [
        StoredMessage(file.source, f"{file.source.name}, line {number}", normalized(line))
        for number, line in enumerate(to_text(file.data).split("\n"), 1)
        if line.strip()
    ]


def is_table_of_texts(data: bytes, schema: Schema) -> bool:
    """Sentences have commas too, so it takes a header, a column of labels, or tabs throughout."""
    lines = [line for line in to_text(data[:_HEAD]).split("\n") if line.strip()][:HEAD_ROWS]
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
