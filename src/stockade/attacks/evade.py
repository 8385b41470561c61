"""The cheapest evasion of each sample."""

from typing import Any

import numpy as np

from stockade.attacks.evasions import Evasions
from stockade.attacks.methods import cheapest_evasions
from stockade.attacks.problem import Problem, survey
from stockade.detectors.detector import Detector
from stockade.threat.model import ThreatModel
from stockade.threat.tables import as_container


def evade(
    model: Any,
    X: Any,
    threat: ThreatModel | None = None,
    malicious: Any = None,
    threshold: float | None = None,
    budget: float = 50,
    *,
    effort: float = 1.0,
    random_state: int = 0,
) -> Evasions:
    """Find the cheapest changes that make a model take each sample for benign.

    Parameters
    ----------
    model : fitted estimator, pipeline, search object or booster, or a function
        A function maps a batch of samples to labels, scores, or a column for each class.
    X : array, sparse matrix, data frame or list of texts
        Malicious samples. Limits that `threat` leaves out are inferred from them.
    threat : ThreatModel, optional
    malicious : label, optional
        Needed unless the model's labels make it plain.
    threshold : float, optional
        Scores above it are malicious. By default the model's own verdict counts.
    budget : float
        The largest cost examined.
    effort : float
        Multiplies the work that a search may spend on each sample.
    random_state : int

    Returns
    -------
    Evasions

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[1, 1], [1, 1], [0, 0], [0, 0], [0, 1]], [1, 1, 0, 0, 0])
    >>> found = evade(model, [[1, 1]])
    >>> found.cost, found.lower_bound, found.samples
    (array([1.]), array([1.]), array([[0, 1]]))
    """
    X = as_container(X)
    detector = Detector(model, malicious, threshold)
    scores, flagged = detector.judge(X)
    detector.check_steady(X, scores, flagged)
    trace, space = survey(detector, X, threat)
    targets = np.arange(len(scores))
    return cheapest_evasions(
        Problem(detector, trace, space, scores, flagged, targets, budget, effort, random_state)
    )
