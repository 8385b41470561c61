from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from reproductions.probing.cube import UnitCube
from stockade import InputError, ThreatModel
from stockade.detectors.detector import Detector
from stockade.models.designs import DESIGNS
from stockade.probing.attackers import ATTACKERS, explore
from stockade.probing.measures import AttackMeter
from stockade.probing.search_space import cube_for

Y = np.arange(200) % 2 == 1
X = np.random.default_rng(0).normal(np.where(Y, 0.25, 0.75)[:, None], 0.05, (200, 10))
CUBE = UnitCube(10)
METER = AttackMeter(CUBE, X, Y, seed=0)


def measured(design, attacker):
    model, random = DESIGNS[design](0).fit(X, Y), np.random.default_rng(0)
    hidden = Detector(model.hidden_estimator_).verdicts if design == "hidden" else None
    verdicts = Detector(model).verdicts
    exploration = explore(verdicts, CUBE, ATTACKERS[attacker], random, X[~Y])
    return METER.measure(exploration, verdicts, random, hidden)[0]


@pytest.mark.parametrize("attacker", ATTACKERS)
def test_every_query_is_counted_and_every_anchor_accepted(attacker):
    asked = []

    def verdicts(samples):
        asked.append(len(samples))
        return samples[:, 0] < 0.5

    found = explore(verdicts, CUBE, ATTACKERS[attacker], np.random.default_rng(0), X[~Y])
    assert found.queries == sum(asked)
    assert len(found.anchors) > 5
    assert (found.anchors[:, 0] >= 0.5).all()


def test_probes_keep_the_rules_and_still_vary():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(1, 50, (200, 4)), columns=["a", "b", "low", "pages"])
    frame = frame.assign(total=frame.a + frame.b, high=frame.low + 5, ratio=frame.a / frame.b)
    frame["objects"] = 3 * frame.pages
    threat = ThreatModel(
        columns={name: {"direction": "fixed"} for name in ("pages", "objects")},
        relations=["total == a + b", "low < high"],
        derived={"ratio": "a / b"},
        actions={"page": {"changes": {"pages": 1, "objects": 3}}},
    )
    cube, bases = cube_for(frame, Y, threat), np.ones(300, np.int64)
    probes = cube.samples(random.random((300, cube.dimensions)), bases)
    assert probes.eval("total == a + b and low < high and objects == 3 * pages").all()
    np.testing.assert_allclose(probes.ratio, probes.a / probes.b)
    assert (probes.pages >= frame.pages[1]).all()
    assert (probes.nunique() > 10).all()
    assert not probes.duplicated().any()


def test_no_seed_is_no_rate():
    def verdicts(samples):
        return np.ones(len(samples), bool)

    attacker, random = replace(ATTACKERS["confident"], seed_tries=500), np.random.default_rng(0)
    exploration = explore(verdicts, CUBE, attacker, random)
    measures, _ = METER.measure(exploration, verdicts, random)
    assert (exploration.found_seed, measures.queries, measures.attack_rate) == (False, 500, None)


def test_confidence_hides_an_attack_unless_features_are_hidden():
    plain, confident, hidden = (
        measured(*it).margin_density
        for it in (("ensemble", "anchor"), ("ensemble", "confident"), ("hidden", "confident"))
    )
    assert confident + 0.1 < min(plain, hidden)


def test_retries_undo_randomised_answers():
    assert (
        measured("randomised", "retrying").attack_rate
        > measured("randomised", "anchor").attack_rate + 0.1
    )


def test_hiding_fails_against_real_benign_samples():
    probing, informed = measured("hidden", "anchor"), measured("hidden", "benign")
    assert probing.hidden_attack_rate < 0.9 < informed.hidden_attack_rate
    assert informed.margin_density < 0.02


def test_probes_obey_the_threat_model():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({
        "links": random.integers(0, 9, 200),
        "age": np.where(Y, 3, 700),
        "size": np.where(Y, 5.0, random.uniform(0, 10, 200)),
        "country": random.choice(["de", "fr", "us"], 200),
    })  # fmt: skip
    rules = {"age": {"direction": "fixed"}, "size": {"direction": "up", "high": 8}}
    cube = cube_for(frame, Y, ThreatModel(columns=rules))
    samples = cube.samples(random.random((300, 4)), random.choice(cube.bases, 300))
    assert samples.dtypes.equals(frame.dtypes)
    assert set(samples.links) == set(range(9))
    assert set(samples.age) == {3}
    assert samples["size"].between(5, 8).all()
    assert set(samples.country) == {"de", "fr", "us"}
    french = frame[(frame.country == "fr") & Y]
    restored = cube.samples(cube.points(french), np.flatnonzero((frame.country == "fr") & Y))
    pd.testing.assert_frame_equal(restored, french)


def test_probes_hold_only_the_words_of_the_vocabulary():
    threat = ThreatModel(words={"vocabulary": ["Notes", "zygote"]})
    words = cube_for(["cheap pills", "notes"], [True, False], threat)
    assert words.samples(np.ones((1, words.dimensions)), words.bases) == ["notes zygote"]


def test_texts_and_sparse_rows_have_cubes_too():
    words = cube_for(["cheap pills", "notes"], [True, False], None)
    assert words.samples(words.points(["pills and notes"]), words.bases) == ["and notes pills"]
    cube = cube_for(sparse.csr_matrix(np.eye(4)), Y[:4], None)
    assert cube.samples(np.array([[0.9, 0.1, 0.2, 0.7]]), cube.bases[:1]).toarray().tolist() == [
        [1, 0, 0, 1]
    ]
    with pytest.raises(InputError, match="nothing to probe"):
        cube_for(X, Y, ThreatModel(direction="fixed"))
