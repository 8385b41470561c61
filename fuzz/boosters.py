"""A booster's file is refused, or scores a row. None may take its library's native code down."""

import atheris
import lightgbm
import numpy as np
import xgboost
from runner import as_file, fuzz

with atheris.instrument_imports(include=["stockade.detectors.libraries"]):
    from stockade.detectors.detector import any_detector
    from stockade.storage.files import read_model

X, Y = np.array([[0, 1], [1, 0], [2, 2], [3, 1]] * 10, float), [0, 0, 1, 1] * 10
LIGHT = lightgbm.LGBMClassifier(n_estimators=2, min_child_samples=2, verbose=-1).fit(X, Y)
EXTREME = xgboost.XGBClassifier(n_estimators=2).fit(X, Y).get_booster()
SEEDS = [LIGHT.booster_.model_to_string().encode(), *map(EXTREME.save_raw, ("json", "ubj"))]
WORDS = ["-1", "0", "99999", "2147483648", "1e999", "nan", "[]", "\n", " ", "null"]


def score(content: bytes) -> None:
    detector = any_detector(read_model(as_file(content, "model")))
    detector.judge(X[:4])
    detector.forest  # noqa: B018


fuzz(score, map(bytes, SEEDS), WORDS)
