import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from stockade import InputError
from stockade.workbench import store
from stockade.workbench.store import Store


def written(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def test_a_database_of_version_1_opens_whole(tmp_path):
    path = written(tmp_path / "old.db", (Path(__file__).parent / "schema-1.sql").read_text())
    (message,) = Store(path).newest(10)
    assert (message.text, message.verdicts, message.label) == ("cheap pills", {"SVM": True}, "spam")


def test_copies_from_version_1_stay_and_their_conflict_is_named(tmp_path):
    path = written(tmp_path / "old.db", (Path(__file__).parent / "schema-1.sql").read_text())
    copy = "INSERT INTO messages SELECT NULL, submitted, role, text, verdicts, {} FROM messages"
    for label in ("'ham'", "NULL"):
        written(path, f"{copy.format(label)} LIMIT 1")
    messages = Store(path)
    assert [it.label for it in messages.newest(10)] == [None, "ham", "spam"]
    assert (messages.add("tester", "cheap pills", {}), messages.conflicts()) == (3, [[1, 2]])
    messages.label(2, "spam")
    assert not messages.conflicts()


def test_a_deleted_message_leaves_no_text_and_its_id_is_not_used_again(tmp_path):
    messages = Store(path := tmp_path / "new.db")
    number = messages.add("tester", "a secret " * 1000, {})
    assert (messages.delete(number), messages.delete(number)) == (True, False)
    assert b"secret" not in path.read_bytes()
    assert messages.add("tester", "another", {}) == number + 1


def test_other_files_are_refused_and_left_alone(tmp_path):
    Store(newer := tmp_path / "newer.db")
    (text := tmp_path / "notes.txt").write_text("my notes, which are no database at all" * 9)
    cases = {
        written(newer, "PRAGMA user_version = 2"): "newer Stockade",
        written(tmp_path / "other.db", "CREATE TABLE t (a)"): "another program",
        text: "not a database",
    }
    for path, message in cases.items():
        before = path.read_bytes()
        with pytest.raises(InputError, match=message):
            Store(path)
        assert path.read_bytes() == before


def test_pages_labels_and_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MOST_MESSAGES", 3)
    messages = Store(tmp_path / "new.db")
    texts = ["a", "'); DROP TABLE messages; --", "c"]
    assert [messages.add("tester", text, {}) for text in texts] == [1, 2, 3]
    with pytest.raises(InputError, match="limit"):
        messages.add("tester", "d", {})
    assert messages.add("administrator", "a", {}) == 1
    assert [it.id for it in messages.newest(1, before=3)] == [2]
    assert (messages.label(2, "ham"), messages.label(9, "ham")) == (True, False)
    assert messages.labelled() == [(texts[1], "ham")]
