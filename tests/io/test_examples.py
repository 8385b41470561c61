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
    with pytest.raises(InputError, match="mail, payments or digits"):
        example("faces")


def test_the_payments_are_seeded_and_called_synthetic():
    payments = example("payments")
    assert payments.samples.equals(example("payments", seed=0).samples)
    assert not payments.samples.equals(example("payments", seed=1).samples)
    assert "synthetic" in payments.notes[0]
    assert {"date", "customer", "is_fraud"}.isdisjoint(payments.samples)


def test_every_payment_obeys_the_rules():
    table = example("payments").samples
    assert table.eval("abs(balance_before - amount - balance_after) < 1e-9").all()
    assert table.eval("amount_ratio == amount / usual_amount and balance_after >= 0").all()
    assert table.eval("payments_last_day <= payments_last_week").all()
    assert table.eval("new_payee == 0 or type == 'transfer'").all()
    assert (table.filter(like="country_").sum(axis=1) == 1).all()
