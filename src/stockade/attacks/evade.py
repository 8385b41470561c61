"""The cheapest evasion of each sample."""

import warnings
from typing import Any

from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.attacks.cheapest import cheapest_evasions
from stockade.attacks.checks.steadiness import check_steady
from stockade.attacks.evasions import Evasions
from stockade.attacks.problem import Problem
from stockade.detectors.detector import Detector
from stockade.detectors.input_spec import samples_for
from stockade.detectors.pipeline.parts import FeatureCache
from stockade.samples.labels import malicious_or_all_but
from stockade.threat.model import ThreatModel

_NO_RANGES = (
    "flagged samples alone show too little of their ranges, so some evasions go beyond them; "
    "declare low and high in the threat model, or pass samples of both classes as reference="
)


@interruptible()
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
    reference: Any = None,
    benign: Any = None,
) -> Evasions:
    """Find the cheapest changes that make a model take each sample for benign.

    Parameters
    ----------
    model : fitted estimator, pipeline, search object or booster, or a function
        A function maps a batch of samples to labels, scores, or a column for each class.
    X : array, sparse matrix, data frame or list of texts
        The samples to attack.
    threat : ThreatModel, optional
        What the attacker may change. By default anything, at a price of 1 for each column or word.
    malicious : label, optional
        Needed unless the model's labels make it plain.
    threshold : float, optional
        Scores above it are malicious. By default the model's own verdict counts.
    budget : float
        The largest cost examined.
    effort : float
        Multiplies the work that a search may spend on each sample.
    random_state : int
        Seeds the searches and the checks.
    reference : like X, optional
        Samples of both classes, from which to infer the limits that `threat` leaves out. By
        default they come from `X`, but if all of those are flagged, the ranges are open. A search
        of texts also tries the words of these samples.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.
        An evasion reaches one of these. A booster or a function's columns go by number.

    Returns
    -------
    Evasions
        For each sample, the cheapest evasion found and a proven lower bound on its cost.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[1, 1], [1, 1], [0, 0], [0, 0], [0, 1]], [1, 1, 0, 0, 0])
    >>> found = evade(model, [[1, 1]])
    >>> found.cost, found.lower_bound, found.samples
    (array([1.]), array([1.]), array([[0, 1]]))
    """
    X = samples_for(model, X)
    detector = Detector(model, malicious_or_all_but(malicious, benign), threshold)
    features: FeatureCache = {}
    scores, flagged = detector.judge(X, remembered=features)
    if detector.guesses_column and (malicious is None or str(malicious).casefold() < "ham"):
        option, label = ("benign", benign) if malicious is None else ("malicious", malicious)
        raise InputError(
            f"cannot tell which of the function's two columns is {label}; "
            f"pass its position, {option}=0 or {option}=1"
        )
    check_steady(detector, X, scores, flagged)
    problem = Problem.of(
        detector,
        X,
        threat,
        budget=budget,
        effort=effort,
        seed=random_state,
        answers=(scores, flagged),
        reference=reference,
        features=features,
    )
    if reference is not None:
        problem = problem.with_words_of(samples_for(model, reference))
    # Flagged samples may all lie far from the decision, and would be safe within their own ranges.
    is_mapped = detector.can_be_sent and problem.pipeline.feature_map
    if shows_no_ranges := flagged.all() and reference is None and is_mapped:
        problem = problem.with_open_ranges(~problem.space.limits.is_binary)
    found = cheapest_evasions(problem)
    if shows_no_ranges and len(found.beyond_the_data):
        warnings.warn(_NO_RANGES, stacklevel=3)
    return found
