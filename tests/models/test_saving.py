import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import skops.io
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stockade import InputError, load, save
from stockade.storage.files import read_model
from stockade.storage.saving import FORMAT

FORMATS = Path(__file__).parent / "formats"
TEXTS = ["cheap pills", "cheap watches", "meeting notes", "meeting agenda"]


def fitted(texts=TEXTS, **options):
    model = make_pipeline(CountVectorizer(**options), LogisticRegression())
    return model.fit(texts, ["spam", "spam", "ham", "ham"])


def with_member(path, name, content):
    with ZipFile(path) as archive:
        members = {it: archive.read(it) for it in archive.namelist()} | {name: content}
    with ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)


@pytest.fixture
def path(tmp_path):
    save(fitted(), tmp_path / "model.skops")
    return tmp_path / "model.skops"


@pytest.mark.parametrize("read", [load, read_model, skops.io.load])
def test_scores_survive(path, read):
    assert (read(path).decision_function(TEXTS) == fitted().decision_function(TEXTS)).all()


def test_a_vocabulary_is_stored_compactly_and_the_model_is_left_alone(path):
    model = fitted([" ".join(f"w{at}" for at in range(n, 2000, 4)) for n in range(4)])
    model[0].vocabulary_ = {word: np.int64(at) for word, at in model[0].vocabulary_.items()}
    save(model, path)
    with ZipFile(path) as archive:
        assert len(archive.namelist()) < 20
    assert path.stat().st_size < 60_000
    assert type(model[0].vocabulary_["w1"]) is np.int64
    assert load(path)[0].vocabulary_ == model[0].vocabulary_


@pytest.mark.parametrize("read", [load, read_model])
def test_a_newer_format_is_refused_before_the_model_is_parsed(path, read):
    with_member(path, "stockade.json", json.dumps({"format": FORMAT + 1}))
    with_member(path, "schema.json", "something new")
    with pytest.raises(InputError, match=f"format {FORMAT + 1}.*upgrade"):
        read(path)


@pytest.mark.parametrize("manifest", ["", "[]", "{}", '{"format": "1"}', '{"format": 0}'])
def test_a_damaged_manifest(path, manifest):
    with_member(path, "stockade.json", manifest)
    with pytest.raises(InputError, match="damaged"):
        load(path)


def test_a_damaged_file(path):
    whole = path.read_bytes()
    for content in (b"", b"text", whole[:-30], whole[:60] + bytes(200) + whole[260:]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"model\.skops: "):
            load(path)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (make_pipeline(CountVectorizer(), LogisticRegression()), "not fitted"),
        (fitted(preprocessor=lambda text: text), "<lambda>"),
        (fitted(preprocessor=json.dumps), r"json\.dumps.*trust="),
        (len, "not a scikit-learn estimator"),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(path, model, reason):
    before = path.read_bytes()
    with pytest.raises(InputError, match=reason):
        save(model, path)
    assert path.read_bytes() == before


def test_trust_is_needed_on_both_sides(path):
    save(fitted(preprocessor=json.dumps), path, trust=["json.dumps"])
    with pytest.raises(InputError, match=r"json\.dumps.*trust="):
        load(path, trust=["json.loads"])
    for trust in (["json.dumps"], True):
        assert load(path, trust=trust)[0].preprocessor is json.dumps


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_file_of_every_format_still_gives_its_answers(version):
    model = load(FORMATS / f"{version}.skops")
    stored = json.loads((FORMATS / f"{version}.json").read_text())
    assert model.decision_function(stored["texts"]) == pytest.approx(stored["scores"])
    assert model.predict(stored["texts"]).tolist() == stored["labels"]
