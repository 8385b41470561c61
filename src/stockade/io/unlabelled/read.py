"""Reads files as samples for a model to score. Any labels in them are ignored."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from stockade._util.errors import InputError
from stockade._util.formatting import printable
from stockade._util.privacy import Quoting
from stockade.io.formats.batch import ParseContext
from stockade.io.formats.catalogue import PDF, TEXT, Format
from stockade.io.formats.mail import discarded_note
from stockade.io.options import ReadOptions
from stockade.io.schema import Schema
from stockade.io.sources.files import File
from stockade.io.sources.finding import Finder, listed_paths
from stockade.io.unlabelled.conversion import Converted, Converter, with_texts
from stockade.io.unlabelled.resuming import unread
from stockade.io.unlabelled.samples import Unlabelled, gathered
from stockade.io.unlabelled.selection import data_files

_NO_OPTIONS = ReadOptions()


def read_unlabelled(
    paths: Sequence[Path], schema: Schema, options: ReadOptions = _NO_OPTIONS
) -> tuple[Unlabelled, list[str]]:
    r"""All the samples that can be read, at once, and notes.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> schema = Schema(columns=("zip",), categories={"zip": frozenset({"01234", "W1"})})
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "new.csv").write_text("id,zip\na7,01234\n")
    ...     read, notes = read_unlabelled([Path(folder)], schema)
    >>> read.names, read.samples["zip"].tolist()
    (['a7'], ['01234'])
    """
    notes: list[str] = []
    batches = list(SampleReader(schema, options, notes.append).batches(paths))
    return Unlabelled.joined(batches), list(dict.fromkeys(notes))


@dataclass
class SampleReader:
    """Reads samples as a model's `schema` describes them, a batch at a time.

    Attributes
    ----------
    tell
        Takes notes as they arise, some of them more than once.
    keeps_unreadable
        Whether a PDF that cannot be read keeps its row, and is not left out with a note.
    may_grow
        Whether files may still be being written, so that a last line without an end gets a note.
    progress
        For a run that resumes others: by path, the count and checksum of each file's last `Mark`.
        A last line without an end is then left for the next run.
    """

    schema: Schema
    options: ReadOptions
    tell: Callable[[str], None]
    keeps_unreadable: bool = False
    may_grow: bool = False
    progress: Mapping[str, Sequence[int]] | None = None

    def batches(self, paths: Sequence[Path]) -> Iterator[Unlabelled]:
        """The samples under `paths`, in order. All before a fault are given first.

        The path `-` is standard input. Finding no sample is a fault, unless the run resumes others.
        """
        if not paths:
            raise InputError("no data was given; name a file or folder, or - for standard input")
        return gathered(it for batch in self._unread(paths) for it in with_texts(batch))

    def _unread(self, paths: Sequence[Path]) -> Iterator[Unlabelled]:
        for path, batches in groupby(self._converted(paths), lambda it: it[0].on_disk):
            if path is None or self.progress is None:
                yield from (replace(it.samples, is_live=file.is_live) for file, it in batches)
            else:
                note = f"{printable(path.name)} was replaced; read it from its start."
                mark = self.progress.get(str(path), (0, 0))
                yield from unread(batches, str(path), mark, partial(self.tell, note))

    def _converted(self, paths: Sequence[Path]) -> Iterator[tuple[File, Converted]]:
        context = ParseContext(self.tell, self.schema)
        notes, finder = context.file_notes, Finder(streams=True, notes=context.file_notes)
        files = (file for path in paths for file in finder.files(path))
        has_samples, discarded, cause = False, 0, ""

        def pass_over(file: File, fault: str) -> None:
            nonlocal cause
            notes.passed_over.append(file.source)
            cause = cause or f"; {file.source.name} {fault}"

        try:
            for file, form in data_files(files, self.schema, self.options.each is None, pass_over):
                is_lone = len({*paths}) == 1 and file.source.is_given
                count = 0
                for converted in self._in_file(file, form, context, is_lone):
                    count += len(converted.samples)
                    discarded += converted.discarded
                    if file.is_live:  # A pipe may never end.
                        self._tell_all(notes.on_code_pages())
                    yield file, converted
                has_samples |= count > 0
                if not count and form.is_table:
                    pass_over(file, "holds no rows of data")
        finally:
            context.pdf_parser.close()
            self._tell_all(notes.on_code_pages())
        if discarded:
            cause = " but mail that was deleted, moved away or half delivered"
        if not has_samples and self.progress is None:
            raise InputError(f"{listed_paths(paths)}: found no samples{cause}")
        self._tell_all([discarded_note(discarded)] if discarded else [])
        self._tell_all(notes.on_unread_files())

    def _tell_all(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.tell(note)

    def _in_file(
        self, file: File, form: Format, context: ParseContext, is_lone: bool
    ) -> Iterator[Converted]:
        each = self.options.each
        by_line = is_lone if each is None else each == "line"
        if form is TEXT and each is None and b"\n" in file.head.strip():
            taken, other = ("line", "file") if by_line else ("text file", "line")
            self.tell(f"Took each {taken} as one message; --each {other} changes that.")
        takes_unended = partial(self._takes_unended, file)
        context = replace(context, by_line=by_line, takes_unended=takes_unended)
        converter = Converter(self.schema, self.options, self.tell)
        for batch in form.batches(file, context):
            if form is PDF:
                context.pdf_parser.check()
                if (fault := batch.content[0].fault) and not self.keeps_unreadable:
                    self.tell(Quoting("Passed over a file", f", {file.source.name}", f": {fault}"))
                    continue
            yield from converter.convert(batch)

    def _takes_unended(self, file: File, place: str) -> bool:
        """Such a line may look whole, and yet be cut in its last number or word."""
        if not self.may_grow or file.is_member:
            return True
        waits = self.progress is not None and file.on_disk is not None
        fate = "left it for the next run" if waits else "counted it as it is"
        self.tell(f"{place} has no line end, so it may be half-written; {fate}.")
        return not waits
