"""Notes on the files of one reading. Each is said once, however many files it concerns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from stockade._util.formatting import counted, listed, printable
from stockade._util.privacy import Quoting
from stockade.io.sources.files import Location


@dataclass
class FileNotes:
    """The files that are no part of the data, were given twice, or are not in Unicode."""

    passed_over: list[Location] = field(default_factory=list)
    repeats: list[str] = field(default_factory=list)
    code_pages: dict[str, str] = field(default_factory=dict)

    def add_encoding(self, source: Location, charset: str) -> None:
        if not charset.startswith("utf"):
            self.code_pages[source.name] = charset

    def on_code_pages(self) -> Iterator[str]:
        if not self.code_pages:
            return
        pages = list(dict.fromkeys(self.code_pages.values()))
        names = [
            f"{name} ({it})" if len(pages) > 1 else name for name, it in self.code_pages.items()
        ]
        yield Quoting(
            f"Took the encoding of {counted(len(names), 'file')} to be {listed(pages)}",
            f": {listed(names)}",
            ". A few accents can be misjudged; if they are, save as UTF-8.",
        )

    def on_unread_files(self) -> Iterator[str]:
        if self.passed_over:
            counts = Counter(printable(source.path[-1]) for source in self.passed_over)
            names = [it if count == 1 else f"{it} ({count:,})" for it, count in counts.items()]
            files = counted(counts.total(), "file that is", "files that are")
            yield Quoting(
                f"Passed over {files} not part of the data", f": {listed(names, 10)}", "."
            )
        if self.repeats:
            yield Quoting("Read only once what was given twice", f": {listed(self.repeats)}", ".")
