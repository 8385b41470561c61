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
    assert [it.id for it in messages.newest(1, before=3)] == [2]
    assert (messages.label(2, "ham"), messages.label(9, "ham")) == (True, False)
    assert messages.labelled() == [(texts[1], "ham")]
