import json
from pathlib import Path

import numpy as np
import pytest
import skops.io
from sklearn.base import clone

from stockade import load
from stockade.models.trust import TRUSTED_TYPES
from tests.released.models import answers, as_input

FILES = sorted(Path(__file__).parent.glob("*/scikit-learn-*/*.skops"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", FILES, ids=lambda it: f"{it.parent.name}/{it.stem}")
def test_a_released_model_gives_the_same_answers(path):
    record = json.loads(path.with_name("answers.json").read_text())
    kind, released = record["models"][path.stem].values()
    model = load(path)
    today = answers(model, as_input(kind, record["samples"][kind]))
    assert today.pop("predict") == released.pop("predict")
    for method, scores in released.items():
        np.testing.assert_allclose(today[method], scores, rtol=1e-9, atol=1e-12)
    # `harden` and `recover` train a copy, which takes every parameter.
    assert repr(clone(model)) == repr(model)


def test_the_released_models_hold_all_twelve_of_our_names():
    newest = Path(__file__).parent.glob("0.1.0/scikit-learn-1.9/*.skops")
    held = {name for path in newest for name in skops.io.get_untrusted_types(file=path)}
    ours = {name for name in held if name.startswith("stockade.")}
    assert len(ours) == 12
    assert ours <= TRUSTED_TYPES
