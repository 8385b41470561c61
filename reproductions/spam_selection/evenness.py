"""Whether the evenness of a linear model's weights predicts its hardness."""

import pandas as pd
from scipy.stats import pearsonr
from sklearn.base import clone

from reproductions.selection_study.design import HARDNESS_CAP, Samples
from reproductions.spam_selection.study import DESIGN, draw
from stockade import audit


def measure_models(
    mails: Samples, models: int = 200, train: int = 200, test: int = 1000
) -> pd.DataFrame:
    rows = []
    for seed in range(models):
        seen, unseen = draw(mails, seed, train, test)
        model = clone(DESIGN.estimator).fit(*seen)
        result = audit(model, *unseen, DESIGN.threat, budget=HARDNESS_CAP)
        rows.append((result.weight_evenness, result.hardness))
    return pd.DataFrame(rows, columns=["evenness", "hardness"])


def correlation(models: pd.DataFrame) -> str:
    found = pearsonr(models.evenness, models.hardness)
    low, high = found.confidence_interval()
    return (
        f"Weight evenness against hardness, over {len(models)} models: Pearson's r = "
        f"{found.statistic:.2f} (95% interval {low:.2f} to {high:.2f}), p = {found.pvalue:.2g}."
    )
