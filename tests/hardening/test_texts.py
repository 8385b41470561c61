import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from stockade import ThreatModel, harden
from stockade.defenses import PassageClassifier, TextNormalizer
from stockade.hardening.candidates.bounded_weights import NAME, tune_bounds
from stockade.hardening.labelled import labelled_dataset
from stockade.hardening.options import HardeningOptions
from stockade.hardening.search import CandidateSearch
from stockade.hardening.text_features import candidate_features
from stockade.io.examples.catalogue import example

MAIL = example("mail", 0)
TEXTS, Y = MAIL.samples[:240], MAIL.is_malicious[:240].astype(int)
QUICK = {"budget": 5, "effort": 0.05}


def without_stars(text):
    return text.replace("*", "").lower()


def all_without_stars(texts):
    return list(map(without_stars, texts))


def starless_words(text):
    return without_stars(text).split()


def only_ascii(text):
    return re.sub("[^a-z]+", " ", without_stars(text))


def first_words(texts):
    return [text[:300] for text in texts]


def starred(texts):
    """With stars, which the normaliser alone would take for the ends of words."""
    return [" ".join(f"{it[:2]}**{it[2:]}" for it in text.split()) for text in texts]


def as_table(texts):
    return pd.DataFrame({"body": texts, "size": np.arange(len(texts)) % 7})


def search_on(X):
    data, _ = labelled_dataset(X, Y, 1)
    return CandidateSearch(data, X, (0, 1), HardeningOptions(ThreatModel()), lambda _: None)


def features_like(model, X):
    whole = candidate_features(search_on(X), model.fit(X, Y)).whole
    return whole.model_with("passthrough").transform


@pytest.mark.parametrize(
    "steps",
    [
        [TfidfVectorizer(preprocessor=without_stars, ngram_range=(1, 2))],
        [CountVectorizer(preprocessor=without_stars, analyzer="char_wb", ngram_range=(3, 3))],
        [HashingVectorizer(tokenizer=starless_words, token_pattern=None, n_features=256)],
        [CountVectorizer(analyzer=starless_words)],
        [FunctionTransformer(all_without_stars), TextNormalizer(), CountVectorizer()],
        [make_union(CountVectorizer(preprocessor=without_stars), CountVectorizer())],
    ],
    ids=["preprocessor", "characters", "tokenizer", "analyzer", "transformer", "union"],
)
def test_candidates_clean_a_text_as_the_users_model_does(steps):
    features = features_like(make_pipeline(*steps, LogisticRegression()), TEXTS)
    plain, marked = features(TEXTS[:20]), features(starred(TEXTS[:20]))
    assert plain.multiply(marked).sum() > 0.95 * plain.sum() > 0


@pytest.mark.parametrize("in_table", [False, True])
def test_lookalikes_are_restored_before_the_users_cleaning_can_erase_them(in_table):
    words, given = CountVectorizer(preprocessor=only_ascii), list
    if in_table:
        words, given = ColumnTransformer([("words", words, "body")]), as_table
    features = features_like(make_pipeline(words, LogisticRegression()), given(TEXTS))
    plain = features(given(TEXTS))
    for changed in (starred(TEXTS), [it.replace("e", "\u0435") for it in TEXTS]):
        assert abs(features(given(changed)) - plain).sum() < 0.05 * abs(plain).sum()


def test_candidates_keep_the_options_of_the_users_vectoriser():
    theirs = CountVectorizer(token_pattern=r"[a-z]{5,}", stop_words=["meeting"])
    features = features_like(PassageClassifier(vectorizer=theirs), TEXTS)
    assert features(["meeting the you for", TEXTS[0]]).getnnz(axis=1).astype(bool).tolist() == [
        0,
        1,
    ]


def test_a_text_column_keeps_its_cleaning_and_gets_the_normaliser():
    frame = as_table(TEXTS)
    words = ColumnTransformer([("words", CountVectorizer(preprocessor=without_stars), "body")])
    features = features_like(make_pipeline(words, LogisticRegression()), frame)
    hidden = frame.assign(body=[it.replace("e", "\u200be") for it in starred(TEXTS)])
    assert abs(features(hidden) - features(frame)).sum() < 0.01 * abs(features(frame)).sum()


@pytest.mark.parametrize("first", [[], [FunctionTransformer(pd.DataFrame.copy)]])
def test_a_note_says_when_cleaning_of_the_whole_table_is_not_kept(first):
    search, words = search_on(as_table(TEXTS)), ("words", CountVectorizer(), "body")
    mine = make_pipeline(*first, ColumnTransformer([words]), LogisticRegression())
    candidate_features(search, mine.fit(as_table(TEXTS), Y))
    assert sum("lack any cleaning" in note for note in search.notes) == len(first)


def test_the_hardened_model_keeps_the_users_cleaning():
    mine = make_pipeline(CountVectorizer(preprocessor=without_stars), LogisticRegression())
    hardened, fresh = harden(TEXTS, Y, mine, max_loss=0.2, **QUICK), MAIL.samples[240:300]
    assert not hardened.kept_baseline
    assert (hardened.model.predict(starred(fresh)) == hardened.model.predict(fresh)).all()
    assert any("own code" in note for note in hardened.notes)


def test_a_candidate_that_padding_hurts_more_than_the_baseline_is_passed_over(monkeypatch):
    def weights_alone(search, inputs):
        tune_bounds(search, inputs.feature_set, NAME)

    monkeypatch.setattr("stockade.hardening.harden.DEFENCES", [weights_alone])
    mine = PassageClassifier(bound=2)
    hardened = harden(TEXTS, Y, mine, max_loss=0.1, fpr=0.05, budget=20, effort=0.05)
    assert hardened.kept_baseline
    assert any("under padding it detected" in note for note in hardened.notes)


def test_the_headline_says_why_padding_is_not_defended():
    hardened = harden(TEXTS, Y, hide=0.3, **QUICK)
    assert "Padding is not defended: no passage model was tried" in repr(hardened)
    assert "leave out --hide" in repr(hardened)


def test_nothing_is_called_certified_under_padding_behind_code_that_cuts_a_text_short():
    mine = make_pipeline(FunctionTransformer(first_words), CountVectorizer(), LogisticRegression())
    report = str(harden(TEXTS, Y, mine, max_loss=0.2, **QUICK))
    assert "Padding is not defended: your model's own code" in report
    assert "certified under padding" not in report.lower()


def test_padding_is_defended_where_bounds_cannot_make_the_words_harder():
    random, y = np.random.default_rng(0), np.arange(300) % 2
    common, (ham, spam) = (
        [f"any{it}" for it in range(12)],
        ([f"{kind}{it}" for it in range(8)] for kind in ("ham", "spam")),
    )
    words = (
        [*random.choice(common, 6, False), *random.choice([ham, spam][it], 4, False)] for it in y
    )
    hardened = harden([" ".join(random.permutation(it)) for it in words], y, effort=0.1, budget=10)
    assert hardened.after.tricks["padding"].certified_rate > 0.9
    assert not hardened.is_worse
