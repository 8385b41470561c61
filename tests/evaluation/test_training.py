import numpy as np

from stockade.data.dataset import Dataset
from stockade.evaluation.training import train


def noise(random, count):
    words = np.array([f"w{number}" for number in range(3000)])
    texts = [" ".join(random.choice(words, 30)) for _ in range(count)]
    return Dataset(texts, np.arange(count) % 2 == 0, texts, "spam", "ham")


def test_the_threshold_holds_on_new_data_even_where_the_model_only_memorises():
    random = np.random.default_rng(0)
    seen, fresh = noise(random, 2000), noise(random, 3000)
    for trained in train(seen, ["svm", "lr"], seed=0):
        assert (
            0.002
            < (trained.model.decision_function(fresh.samples) > trained.threshold).mean()
            < 0.03
        )
