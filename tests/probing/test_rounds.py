import numpy as np
from sklearn.svm import SVC

from reproductions.probing.cube import UnitCube
from stockade.defenses import HiddenFeatureClassifier
from stockade.probing.attackers import ATTACKERS
from stockade.probing.environment import Environment, LabelledRows
from stockade.probing.rounds import simulate_rounds


def test_the_watched_model_recovers_from_few_labels_and_the_static_one_never():
    y = np.arange(1500) % 2 == 1
    data = LabelledRows(
        np.random.default_rng(0).normal(np.where(y, 0.3, 0.7)[:, None], 0.05, (1500, 10)), y
    )
    training, reference, traffic = map(data.take, np.split(np.arange(1500), [300, 900]))
    model = HiddenFeatureClassifier(SVC(), random_state=0).fit(training.X, training.y)
    environment = Environment(training, reference.X, traffic, UnitCube(10))
    static, watched, labelled = simulate_rounds(model, environment, ATTACKERS["anchor"], 2, 3000)

    assert static.recovery_times == [None, None]
    assert not static.retrainings
    assert watched.starts[0] < watched.alarms[0] < watched.retrainings[0]
    assert watched.recovery_times[0] >= watched.retrainings[0] - watched.starts[0]
    assert watched.labels <= 300 * len(watched.alarms) < labelled.labels
    assert min(watched.clean_accuracy) > 0.95
