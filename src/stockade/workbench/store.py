"""Submitted messages and their labels, in SQLite."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from stockade._util.errors import InputError

Label = Literal["spam", "ham"]

SCHEMA_VERSION = 1
MOST_MESSAGES = 10_000
# "STKD", so that another program's database is never taken for ours.
_APPLICATION = 0x53544B44
_SCHEMA = f"""
BEGIN;
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    submitted TEXT NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    verdicts TEXT NOT NULL,
    label TEXT CHECK (label IN ('spam', 'ham'))
);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
_FIND = "SELECT max(id) FROM messages WHERE text = ?"


@dataclass(frozen=True)
class Submission:
    """A stored message. `verdicts` says, for each model at the time, whether it flagged it."""

    id: int
    submitted: str
    role: str
    text: str
    verdicts: dict[str, bool]
    label: Label | None


def single_spaced(text: str) -> str:
    """The form in which copies are compared, since a browser changes line ends."""
    return " ".join(text.split())


class Store:
    """The database of submitted messages. Each call is one transaction, on disk when it returns."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
        except OSError as error:
            raise InputError(f"cannot create the database {path}: {error.strerror}") from error
        with self._open() as database:
            application, version, tables = database.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if not tables:
                database.executescript(_SCHEMA)
            elif application != _APPLICATION:
                raise InputError(f"{path} is another program's database; name another file")
            elif version > SCHEMA_VERSION:
                raise InputError(f"{path} was written by a newer Stockade; upgrade to open it")

    def add(self, role: str, text: str, verdicts: Mapping[str, bool]) -> int:
        """Store a message unless that very text is there, and return its id."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self._open() as database:
            database.execute(
                "INSERT INTO messages (submitted, role, text, verdicts) SELECT ?1, ?2, ?3, ?4 "
                "WHERE (SELECT count(*) FROM messages) < ?5 "
                "AND NOT EXISTS (SELECT * FROM messages WHERE text = ?3)",
                (now, role, text, json.dumps(verdicts), MOST_MESSAGES),
            )
            (number,) = database.execute(_FIND, (text,)).fetchone()
        if number is None:
            raise InputError(
                f"the workbench holds {MOST_MESSAGES:,} messages, which is its limit; delete some"
            )
        return int(number)

    def holds(self, text: str) -> bool:
        with self._open() as database:
            return database.execute(_FIND, (text,)).fetchone()[0] is not None

    def delete(self, number: int) -> bool:
        """Erase a message and its label. Return whether there was such a message."""
        with self._open() as database:
            # Otherwise the text would stay in the file, in a page that is marked as free.
            database.execute("PRAGMA secure_delete = ON")
            return database.execute("DELETE FROM messages WHERE id = ?", (number,)).rowcount > 0

    def label(self, number: int, label: Label | None) -> bool:
        """Set or clear a message's label. Return whether there is such a message."""
        with self._open() as database:
            changed = database.execute(
                "UPDATE messages SET label = ? WHERE id = ?", (label, number)
            )
            return changed.rowcount > 0

    def newest(self, count: int, before: int | None = None) -> list[Submission]:
        with self._open() as database:
            rows = database.execute(
                "SELECT id, submitted, role, text, verdicts, label FROM messages "
                "WHERE ?1 IS NULL OR id < ?1 ORDER BY id DESC LIMIT ?2",
                (before, count),
            )
            return [Submission(it[0], it[1], it[2], it[3], json.loads(it[4]), it[5]) for it in rows]

    def labelled(self) -> list[tuple[str, Label]]:
        with self._open() as database:
            query = "SELECT text, label FROM messages WHERE label IS NOT NULL ORDER BY id"
            return database.execute(query).fetchall()

    def conflicts(self) -> list[list[int]]:
        """The ids in each group of copies that are labelled differently."""
        copies: dict[str, dict[int, Label]] = {}
        with self._open() as database:
            query = "SELECT id, text, label FROM messages WHERE label IS NOT NULL ORDER BY id"
            for number, text, label in database.execute(query):
                copies.setdefault(single_spaced(text), {})[number] = label
        return [[*labels] for labels in copies.values() if len({*labels.values()}) > 1]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise InputError(f"cannot use the database {self._path.name}: {error}") from error
