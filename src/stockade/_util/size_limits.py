"""How much we agree to read. Each limit is far above real data and refuses a bomb quickly."""

from dataclasses import dataclass

from stockade._util.errors import InputError

MIB = 2**20
FILE_BYTES = 2048 * MIB
ROW_BYTES = 16 * MIB
MESSAGE_BYTES = 256 * MIB
EXPANSION_RATIO = 500
EXPANSION_FLOOR = 256 * MIB
EXPANSION_CEILING = 16384 * MIB
ARCHIVE_DEPTH = 4
MIME_DEPTH = 50
SHEET_CELLS = 100_000_000
TABLE_CELLS = 1_000_000_000
SPARSE_COLUMNS = 2**26
PDF_SECONDS = 60.0
PDF_MEMORY = 2048 * MIB
PDF_NAMES = 100_000


def check_file_size(name: str, size: int) -> None:
    """Refuse a single file that is too large to hold in memory."""
    if size > FILE_BYTES:
        raise InputError(
            f"{name} is larger than the limit of {FILE_BYTES // MIB:,} MiB for one file; "
            "split it into several"
        )


def check_cells(name: str, rows: int, columns: int, limit: int) -> None:
    """Refuse a table whose stated shape would not fit in memory."""
    if rows * columns > limit:
        raise InputError(
            f"{name} spans {rows:,} rows and {columns:,} columns, "
            f"more than the limit of {limit:,} cells"
        )


@dataclass
class ExpansionLimit:
    """How far one packed file may expand, with everything that is packed inside it.

    A file that is read a chunk at a time needs no ceiling, since it is never held in memory.
    """

    name: str
    packed_size: int
    has_ceiling: bool = True
    spent: int = 0

    def spend(self, size: int) -> None:
        """Account for `size` more unpacked bytes."""
        self.spent += size
        limit = max(self.packed_size * EXPANSION_RATIO, EXPANSION_FLOOR)
        limit = min(limit, EXPANSION_CEILING) if self.has_ceiling else limit
        if self.spent > limit:
            raise InputError(
                f"{self.name} expands to more than its limit of {limit // MIB:,} MiB; "
                "if you trust it, unpack it and give the contents"
            )
