"""A model file that is not trusted loads or is refused, and never takes the process down."""

import io
import sys
from zipfile import ZipFile

import atheris
from runner import as_file, fuzz
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

with atheris.instrument_imports(include=["stockade.models", "skops"]):
    from stockade.storage.files import read_model
    from stockade.storage.saving import model_bytes

# Their native parsers are not ours to test. This makes importing them fail.
sys.modules.update(dict.fromkeys(["lightgbm", "xgboost"]))

FILES = [
    model_bytes(model.fit([[0], [9]], [0, 1]))
    for model in (LogisticRegression(), DecisionTreeClassifier())
]
ARCHIVES = [ZipFile(io.BytesIO(file)) for file in FILES]
MEMBERS = [(archive, name) for archive in ARCHIVES for name in archive.namelist()]
WHOLE = [*FILES, b"tree\nend of parameters", b"{Lversion[}", b'{"learner":{}}', b"\x80\x04."]


def file_for(content: bytes) -> bytes:
    """The first byte picks a member to replace, since checksums would stop most mutations."""
    if not content or content[0] >= len(MEMBERS):
        return content[1:]
    (archive, replaced), file = MEMBERS[content[0]], io.BytesIO()
    with ZipFile(file, "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, content[1:] if name == replaced else archive.read(name))
    return file.getvalue()


def load(content: bytes) -> None:
    read_model(as_file(file_for(content), "model"))


seeds = [bytes([at]) + archive.read(name) for at, (archive, name) in enumerate(MEMBERS)]
fuzz(load, [*seeds, *(b"\xff" + file for file in WHOLE)])
