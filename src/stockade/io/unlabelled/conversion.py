"""From the batches of a format to samples in the form that a model takes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stockade._util.errors import InputError
from stockade._util.formatting import printable, quoted
from stockade._util.privacy import Quoting
from stockade.io.formats.batch import Batch
from stockade.io.formats.mail import StoredMessage
from stockade.io.formats.pdf.parser import Pdf
from stockade.io.formats.sparse_columns import SparseMatcher
from stockade.io.formats.svmlight import SparseRows
from stockade.io.labelling.from_pdfs import check_pdf_options
from stockade.io.options import ReadOptions
from stockade.io.schema import Schema
from stockade.io.sources.files import Location
from stockade.io.tables.columns import as_texts
from stockade.io.tables.features import is_key
from stockade.io.tables.filler import without_filler_rows
from stockade.io.tables.matching import ColumnMatcher, resolved
from stockade.io.tables.raw_table import CellError, RawTable
from stockade.io.tables.roles import is_identifier_name
from stockade.io.unlabelled.samples import Unlabelled
from stockade.samples.keywords import count_table


@dataclass(frozen=True)
class Converted:
    """The samples of a `batch`, and the position of each among its records.

    The other records are filler rows or discarded mail. Messages are not parsed yet, since a
    monitor may have counted them before.
    """

    batch: Batch
    samples: Unlabelled
    positions: Sequence[int]
    discarded: int = 0


class Converter:
    """Converts the batches of one file, or of one sheet after another."""

    def __init__(self, schema: Schema, options: ReadOptions, tell: Callable[[str], None]) -> None:
        self._schema, self._options, self._tell = schema, options, tell
        self._source: Location | None = None
        self._matcher: Any = None
        self._key: str | None = None
        self._have_strays: set[object] = set()
        self._rows = 0

    def convert(self, batch: Batch) -> Iterator[Converted]:
        """All rows before a cell that cannot be read are given first."""
        content = batch.content
        if isinstance(content, RawTable):
            try:
                yield self._table(batch, content)
            except CellError as fault:
                if count := int((content.cells.index < fault.index).sum()):
                    openings = batch.openings and batch.openings[:count]
                    table = replace(content, cells=content.cells.iloc[:count])
                    yield from self.convert(Batch(table, openings))
                raise
        elif isinstance(content, SparseRows):
            yield Converted(batch, self._sparse(content), range(len(content.lines)))
        elif content and isinstance(content[0], Pdf):
            yield Converted(batch, self._pdfs(content), range(len(content)))
        elif content:
            yield self._messages(batch, content)

    def _table(self, batch: Batch, whole: RawTable) -> Converted:
        table = without_filler_rows(whole, may_end_in_totals=batch.openings is None)
        if table.cells.empty:
            return Converted(batch, Unlabelled.of([], [], []), ())
        notes = self._settle(table) if table.source != self._source else []
        frame, strays = self._matcher.frame(table)
        for note in (*table.notes, *notes):
            self._tell(note)
        for name in (name for name in strays if name not in self._have_strays):
            self._have_strays.add(name)
            index, cell = next(iter(strays[name].items()))
            column = quoted(self._matcher.chosen[name])
            rest = f" in column {column} is no number; took it, and any more like it, as missing."
            self._tell(Quoting(f"{table.place(index)}: the cell", f" {quoted(cell)}", rest))
        names, keys = table.source.row_names(len(frame), self._rows), [""] * len(frame)
        self._rows += len(names)
        if self._key in table.cells:
            keys = [printable(cell.strip()) for cell in as_texts(table.cells[self._key]).tolist()]
            names = [key or name for key, name in zip(keys, names, strict=True)]
        frame = frame.reset_index(drop=True)
        samples = frame.iloc[:, 0].tolist() if self._schema.is_text else frame
        places = list(map(table.place, table.cells.index.tolist()))
        positions = whole.cells.index.get_indexer(table.cells.index).tolist()
        converted = replace(Unlabelled.of(samples, names, places), keys=keys)
        return Converted(batch, converted, positions)

    def _settle(self, start: RawTable) -> list[str]:
        """Match the columns, and find one that identifies the rows. Returns notes."""
        name, options = start.source.name, resolved(self._options, [start], start.source.name)
        self._matcher = matcher = ColumnMatcher(self._schema, start, options)
        self._source, self._rows = start.source, 0
        named = (it for it in start.cells if not start.is_nameless(it))
        keys = (it for it in named if is_identifier_name(it) and it not in options.drop)
        self._key = next((it for it in keys if is_key(start.cells[it])), None)
        used = dict.fromkeys(matcher.chosen.values())
        if list(used) == [column for column in start.cells if column in used]:
            return matcher.notes
        order = f"{name}: the columns are not in the model's order; matched them by name."
        return [*matcher.notes, order]

    def _sparse(self, rows: SparseRows) -> Unlabelled:
        name = rows.source.name
        self._matcher = self._matcher or SparseMatcher(self._schema, [rows], self._options, name)
        samples, notes = self._matcher.samples([rows])
        for note in notes:
            self._tell(note)
        names = rows.source.row_names(len(rows.lines), self._rows)
        self._rows += len(names)
        return Unlabelled.of(samples, names, [f"{name}, line {line}" for line in rows.lines])

    def _pdfs(self, pdfs: list[Pdf]) -> Unlabelled:
        names = [pdf.source.name for pdf in pdfs]
        check_pdf_options(self._options, self._schema.names, names[0])
        table = count_table([pdf.keywords for pdf in pdfs], self._schema.names)
        return replace(Unlabelled.of(table, names, names), faults=[pdf.fault for pdf in pdfs])

    def _messages(self, batch: Batch, messages: list[StoredMessage]) -> Converted:
        self._options.refuse_columns(messages[0].source.name, "mail has no columns", can_drop=False)
        positions = [at for at, message in enumerate(messages) if not message.is_discarded]
        names = [messages[at].name for at in positions]
        samples = Unlabelled.of([messages[at] for at in positions], names, names)
        return Converted(batch, samples, positions, len(messages) - len(positions))


def with_texts(batch: Unlabelled) -> Iterator[Unlabelled]:
    """The batch with any messages parsed. All before one that cannot be are given first."""
    if not (batch and isinstance(batch.samples, list) and type(batch.samples[0]) is StoredMessage):
        yield batch
        return
    texts: list[str] = []
    try:
        texts.extend(message.text for message in batch.samples)
    except InputError:
        yield replace(batch.take(range(len(texts))), samples=texts)
        raise
    yield replace(batch, samples=texts)
