import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from stockade import ThreatModel, audit, evade
from stockade.defenses import MultipleInstanceLR
from tests import oracles

PRICES = [(1, 1), (1, False), (False, 1), (1.5, 1)]


def attacked(split, add, disguise, seed):
    random = np.random.default_rng(seed)
    texts, labels = oracles.random_texts(random)
    model = MultipleInstanceLR(split, C=5).fit(texts, labels)
    threshold = np.quantile(model.decision_function(texts), random.uniform(0.1, 0.6)) - 1e-6

    def flags(samples):
        return model.decision_function(samples) > threshold

    texts = [text for text in texts if flags([text])[0]][:6]
    threat = ThreatModel(words={"add": add, "disguise": disguise})
    found = evade(model, texts, threat, threshold=threshold, budget=3)
    assert (flags(found.samples) == np.isinf(found.cost)).all()
    return found, texts, flags


@pytest.mark.parametrize("split", "TPSH")
def test_enumeration_is_bracketed_and_nearly_always_met(split):
    met, proven = [], []
    for seed in range(12):
        prices = PRICES[seed % len(PRICES)]
        found, texts, flags = attacked(split, *prices, seed)
        truth = np.array([oracles.true_word_cost(flags, text, *prices, 3) for text in texts])
        assert (found.lower_bound <= np.where(truth > 3, np.inf, truth)).all()
        met += list(found.cost == truth)
        proven += list(found.exact)
    assert np.mean(met) >= (0.9 if split == "H" else 1)
    assert np.mean(proven) >= (0.3 if split == "H" else 0.8)


def test_the_bound_on_halves_holds_wherever_words_are_put():
    for seed in range(4):
        found, texts, flags = attacked("H", 1, 1, seed)
        truth = [oracles.true_word_cost(flags, text, 1, 1, 2, anywhere=True) for text in texts]
        assert (found.lower_bound <= truth).all()


@pytest.mark.parametrize("norm", ["l0", "l2"])
def test_binary_columns_with_their_own_prices(norm):
    met = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        labels = np.arange(80) % 2
        frame = pd.DataFrame(random.binomial(1, random.random((2, 7))[labels])).add_prefix("n")
        model = MultipleInstanceLR().fit(frame, labels)
        rules = oracles.random_rules(random, frame)
        binary = {name: rule | {"low": 0, "high": 1, "step": 1} for name, rule in rules.items()}
        threat, frame = ThreatModel(norm, columns=binary), frame[:16]
        found = evade(model, frame, threat)
        truth = oracles.true_costs(lambda it, model=model: model.predict(it) == 1, frame, threat)
        oracles.assert_brackets(found, truth)
        met += list(np.isclose(found.cost, truth))
        assert (found.lower_bound[found.cost > 0] > 0).all()
    assert np.mean(met) >= 0.9


def test_a_surrogate_of_the_same_family_is_used():
    texts, labels = oracles.random_texts(np.random.default_rng(0), 200)
    model = make_pipeline(CountVectorizer(binary=True), MultipleInstanceLR()).fit(texts, labels)
    result = audit(model, texts, labels, budget=6, knowledge="limited", surrogate_draws=1)
    assert result.limited.surrogate == "MultipleInstanceLR"
    assert result.hardness < 1.3 * result.perfect.hardness
