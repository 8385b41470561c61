import pytest

from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file under a fresh working directory and returns its relative path."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path.relative_to(tmp_path)

    return write


@pytest.fixture
def read(write):
    """Writes one file and reads it as a data set."""

    def read(content, name="data.csv", schema=None, **options):
        return read_dataset([write(name, content)], ReadOptions(**options), schema=schema)

    return read
