"""Small audits whose answers can be worked out by hand, and their reports."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stockade import ThreatModel, audit
from stockade.evaluation.limited.attacker import LimitedKnowledge
from stockade.report.html import as_page
from stockade.report.plots.security_curves import draw_curves
from stockade.report.plots.svg import drawings
from stockade.report.sections import audit_blocks
from stockade.report.terminal import as_text


def report_html(report):
    return as_page(audit_blocks(report))


def summary(report):
    return as_text(audit_blocks(report))


def curves_svg(results):
    wide, _ = drawings(partial(draw_curves, results), "curves")
    return wide()


def linear(weights, bias):
    model = LogisticRegression()
    model.coef_, model.intercept_ = np.array([weights], float), np.array([bias], float)
    model.classes_, model.n_features_in_ = np.array([0, 1]), len(weights)
    return model


def of_costs(costs, label="spam", names=None, threat=None, **options):
    """Each set column adds 1 to the score, so a row costs as many as it has set."""
    width = max(*costs, 1)
    rows = [[1] * cost + [0] * (width - cost) for cost in (*costs, 0)]
    X = pd.DataFrame(rows, columns=names) if names else rows
    model = linear([1] * width, -0.5)
    if names:
        model.feature_names_in_ = np.array(names, object)
    threat = ThreatModel(**{"low": 0, "high": 1, "step": 1} | (threat or {}))
    return audit(model, X, [label] * len(costs) + ["ham"], threat, label, **options)


def of_mail(spam, words=None, **options):
    """`cheap` and `pills` add 2 each to the score, and `meeting` takes 1 from it."""
    vectorizer = CountVectorizer(vocabulary=["cheap", "pills", "meeting"], binary=True).fit([""])
    model = make_pipeline(vectorizer, linear([2, 2, -1], -1.5))
    labels = ["spam"] * len(spam) + ["ham"]
    return audit(model, [*spam, "meeting"], labels, ThreatModel(words=words), **options)


def loosened(result, cost=None, lower_bound=None):
    """The result as a search with weaker proofs, or less luck, would have left it."""
    given = {"cost": cost, "lower_bound": lower_bound}
    changes = {key: np.array(value, float) for key, value in given.items() if value is not None}
    return replace(result, evasions=replace(result.evasions, **changes))


def with_draws(perfect, *costs):
    """The result as a limited attacker would have left it, with these costs from best to worst."""
    draws = tuple(loosened(perfect, cost).evasions for cost in costs)
    limited = LimitedKnowledge(draws, "LinearSVC", 500, 500)
    return replace(perfect, evasions=limited.typical, limited=limited, perfect=perfect)
