"""The options that say how to read files."""

from dataclasses import dataclass

from stockade._util.errors import InputError
from stockade.samples.labels import AllBut

Malicious = str | AllBut | None


@dataclass(frozen=True)
class ReadOptions:
    """What the user settled about the files. The rest is worked out from them.

    Attributes
    ----------
    label, malicious, text, drop, time, group
        As the command's options of these names. `--benign` gives `malicious` as `AllBut` those.
    each
        Whether a `line` or a `file` of plain text is one message. By default, a lone text file has
        a message on each line, and several have one each.
    first_column
        Whether svmlight files count from 0 or 1, where they do not show it.
    raw_mail
        Whether mail stays as its bytes, for a filter that reads whole messages.
    is_shared
        Whether the options serve several inputs, so that one may lack the columns to be ignored.
    """

    label: str | None = None
    malicious: Malicious = None
    text: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    each: str | None = None
    first_column: int | None = None
    raw_mail: bool = False
    is_shared: bool = False
    time: str | None = None
    group: str | None = None

    def __post_init__(self) -> None:
        if self.each not in (None, "line", "file"):
            raise InputError(f"--each must be line or file, not {self.each!r}")
        if self.first_column not in (None, 0, 1):
            raise InputError(f"--first-column must be 0 or 1, not {self.first_column}")

    @property
    def split_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(it for it in (self.time, self.group) if it is not None))

    def refuse_columns(self, where: str, lack: str, can_drop: bool = True) -> None:
        """Refuse the options that choose columns. `lack` says that the data has none."""
        flags = "--label or --text" if can_drop else "--label, --text or --drop"
        if (self.label or self.text or (self.drop and not can_drop)) and not self.is_shared:
            raise InputError(f"{where}: {lack} for {flags} to choose")
