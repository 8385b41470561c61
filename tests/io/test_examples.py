import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stockade._util.errors import InputError
from stockade.io.examples.catalogue import example
from stockade.samples.splits import split


def test_the_mail_is_seeded_and_called_synthetic():
    mail = example("mail")
    assert mail.samples == example("mail", seed=0).samples != example("mail", seed=1).samples
    assert "synthetic" in mail.notes[0]


def test_a_linear_model_is_good_but_not_perfect_on_the_mail():
    train, test = split(example("mail"), seed=0)
    model = make_pipeline(CountVectorizer(binary=True), LogisticRegression())
    model.fit(train.samples, train.is_malicious)
    assert 0.93 < model.score(test.samples, test.is_malicious) < 0.995
    assert len(model[0].vocabulary_) > 300


def test_the_digits_can_resolve_one_percent_of_false_positives():
    _, test = split(example("digits"), seed=0)
    assert test.samples.shape[1] == 64
    assert (~test.is_malicious).sum() >= 100


def test_an_unknown_example():
    with pytest.raises(InputError, match="mail or digits"):
        example("faces")
