import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stockade import ThreatModel, evade

DISGUISES = ThreatModel(words={"add": False})


def spam_filter(spam="cheap", ham="agenda", **options):
    model = make_pipeline(CountVectorizer(**options), LogisticRegression(C=100))
    return model.fit([spam, ham, ham, ""], [1, 0, 0, 0])


@pytest.mark.parametrize(
    ("text", "options", "edited"),
    [
        ("Cheap, CHEAP cheapest cheap.", {}, "Che4p, CHE4P cheapest che4p."),
        ("İİ so chéap\n", {"strip_accents": "unicode"}, "İİ so ché4p\n"),
        ("cheap Cheap", {"lowercase": False}, "che4p Cheap"),
        ("cheap", {"ham": "che4p"}, "ch3ap"),
        ("cheap", {"ham": "che", "token_pattern": "[a-z]+"}, "ch3ap"),
        ("win 1999", {"spam": "1999"}, "win 19x99"),
    ],
)
def test_a_disguise_changes_one_word_everywhere_into_an_unknown_one(text, options, edited):
    found = evade(spam_filter(**options), [text], DISGUISES)
    assert (found.cost[0], found.samples) == (1, [edited])


def test_added_words_follow_the_untouched_message():
    found = evade(spam_filter(), ["<b>cheap</b>"], ThreatModel(words={"disguise": False}))
    assert found.samples[0] == "<b>cheap</b>" + " agenda" * int(found.cost[0])
    assert [(c.action, c.name, c.times) for c in found.changes(0)] == [
        ("add", "agenda", found.cost[0])
    ]


def test_texts_come_back_in_their_container():
    model = spam_filter()
    series = pd.Series(["cheap", "agenda"], index=[5, 5], name="body")
    expected = pd.Series(["che4p", "agenda"], index=[5, 5], name="body")
    pd.testing.assert_series_equal(evade(model, series, DISGUISES).samples, expected)
    longer = evade(model, np.array(["cheap"]), ThreatModel(words={"disguise": False})).samples
    assert isinstance(longer, np.ndarray)
    assert longer[0].startswith("cheap agenda")
