"""A detector's security curve, from labelled samples that it has not seen."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stockade.arrays import Bools, Floats
from stockade.attacks.evasions import Evasions
from stockade.attacks.methods import cheapest_evasions
from stockade.attacks.problem import Problem, survey
from stockade.data.labels import malicious_label, spelling
from stockade.data.wording import counted
from stockade.detectors.detector import Detector, classes_of
from stockade.detectors.linear import linear_head
from stockade.errors import InputError
from stockade.evaluation import metrics
from stockade.evaluation.result import AuditResult, ThresholdOrigin
from stockade.threat.model import ThreatModel
from stockade.threat.tables import as_container


def audit(
    model: Any,
    X: Any,
    y: Any,
    threat: ThreatModel | None = None,
    malicious: Any = None,
    fpr: float | None = None,
    threshold: float | None = None,
    budget: float = 50,
    knowledge: str = "perfect",
    random_state: int | None = 0,
    *,
    effort: float = 1.0,
    name: str | None = None,
    reference: Any = None,
) -> AuditResult:
    """Measure how detection falls as an attacker may change more.

    Parameters
    ----------
    model : fitted estimator, pipeline, search object or booster, or a function
        A function maps a batch of samples to labels, scores, or a column for each class.
    X : array, sparse matrix, data frame or list of texts
        Samples of both classes that the model was not trained on.
    y : array-like
    threat : ThreatModel, optional
        Limits that it leaves out are inferred from `X`.
    malicious : label, optional
        Needed unless the labels make it plain.
    fpr : float, optional
        Set the lowest threshold that keeps false positives on `X` at or under this rate.
    threshold : float, optional
        Scores above it are malicious. With neither, the model's own verdict counts.
    budget : float
        The largest cost examined.
    knowledge : {"perfect"}
        What the attacker knows of the model.
    random_state : int
    effort : float
        Multiplies the work that a search may spend on each sample.
    name : str, optional
        What reports call the model.
    reference : like X, optional
        Infer limits from these samples, such as the whole data set, in place of `X`.

    Returns
    -------
    AuditResult

    Examples
    --------
    >>> def score(X):
    ...     return X @ [3, 2, -4] - 1.5
    >>> result = audit(score, [[1, 1, 0], [0, 0, 1]], ["spam", "ham"], threshold=0, budget=2)
    >>> result.budgets, result.detection_rate
    (array([0, 1, 2]), array([1., 0., 0.]))
    """
    if knowledge != "perfect":
        raise InputError(f"knowledge must be 'perfect', not {knowledge!r}")
    if fpr is not None and threshold is not None:
        raise InputError("give a false-positive rate or a threshold, not both")
    if fpr is not None and not 0 <= fpr < 1:
        raise InputError(f"the false-positive rate must be at least 0 and under 1, not {fpr}")
    seed = int(np.random.default_rng().integers(2**31)) if random_state is None else random_state
    X = as_container(X)
    labels = _Labels.of(y, len(X) if isinstance(X, list) else X.shape[0], malicious)
    is_malicious = labels.is_malicious

    detector, scores, flagged, notes = _ask(
        model, X, labels, threshold if fpr is None else math.inf
    )
    if fpr is not None:
        detector.given_threshold = metrics.threshold_at(scores[~is_malicious], fpr)
        flagged = scores > detector.threshold
    detector.check_steady(X, scores, flagged)
    trace, space = survey(detector, X, threat, reference)
    targets = np.flatnonzero(is_malicious)
    evasions = cheapest_evasions(
        Problem(detector, trace, space, scores, flagged, targets, budget, effort, seed)
    )

    origin: ThresholdOrigin = "model" if threshold is None else "given"
    bad, good = scores[is_malicious], scores[~is_malicious]
    rate = metrics.USUAL_FPR if fpr is None else fpr
    head = linear_head(detector)
    return AuditResult(
        name=name or getattr(model, "__name__", type(detector.anatomy.head).__name__),
        evasions=evasions,
        malicious_label=str(labels.malicious),
        benign_label=str(labels.benign),
        benign_count=len(good),
        threshold=detector.threshold,
        threshold_origin=origin if fpr is None else "evaluation",
        false_positives=metrics.proportion(int(flagged[~is_malicious].sum()), len(good)),
        clean_detection=metrics.proportion(int(flagged[is_malicious].sum()), len(bad)),
        fpr=rate,
        detection_at_fpr=metrics.detection_at(bad, good, rate, seed),
        auc10=metrics.partial_auc(bad, good),
        weight_evenness=None if head is None else metrics.weight_evenness(head.weights),
        notes=(*notes, *_caveats(evasions, len(good), rate, fpr is not None)),
    )


@dataclass(frozen=True)
class _Labels:
    malicious: Any
    benign: Any
    is_malicious: Bools

    @classmethod
    def of(cls, y: Any, count: int, malicious: Any) -> "_Labels":
        labels = pd.Series(np.asarray(y, dtype=object).ravel())
        if len(labels) != count:
            raise InputError(f"there are {count} samples but {len(labels)} labels")
        if labels.isna().any():
            raise InputError(f"sample {labels.isna().argmax()} has no label")
        distinct = labels.unique().tolist()
        bad = malicious_label(distinct, malicious)
        return cls(bad, distinct[1 - distinct.index(bad)], (labels == bad).to_numpy())


def _ask(
    model: Any, X: Any, labels: _Labels, threshold: float | None
) -> tuple[Detector, Floats, Bools, list[str]]:
    """Score the samples, matching the model's classes to the labels where their names differ."""
    classes = classes_of(model)
    named = {spelling(labels.malicious), spelling(labels.benign)}
    same_names = classes is None or set(map(spelling, classes)) == named
    detector = Detector(model, labels.malicious if same_names else None, threshold)
    scores, flagged = detector.judge(X)

    def agreement(scores: Floats) -> float:
        return metrics.partial_auc(scores[labels.is_malicious], scores[~labels.is_malicious], 1.0)

    if agreement(scores) >= 0.5:
        return detector, scores, flagged, []
    # A label encoder gives "fraud" the number 0, since it sorts before "legit".
    numbered = classes is None or (not same_names and classes == [0, 1])
    if numbered and str(labels.malicious) < str(labels.benign) and detector.sign > 0:
        other = Detector(model, 0, threshold)
        answers = other.judge(X)
        if agreement(answers[0]) > 0.5:
            return other, *answers, [f"The model's class 0 was taken as {labels.malicious}."]
    note = f"The model scores {labels.benign} above {labels.malicious}: are the labels reversed?"
    return detector, scores, flagged, [note]


def _caveats(evasions: Evasions, benign: int, fpr: float, fitted_threshold: bool) -> Iterator[str]:
    if fitted_threshold:
        yield (
            f"The threshold was set on the evaluation data itself, for at most {fpr * 100:g}% "
            "false positives; on new data the rate may be higher."
        )
    if benign * fpr < 1:
        needed = f"; that takes at least {math.ceil(1 / fpr - 1e-9):,}" if fpr else ""
        yield (
            f"Too few benign samples ({benign:,}) to resolve a false-positive rate of "
            f"{fpr * 100:g}%{needed}."
        )
    unknown, safe = ((evasions.status == status).sum() for status in ("unknown", "safe"))
    if unproven := ((evasions.status == "evaded") & ~evasions.exact).sum():
        yield (
            f"For {counted(unproven, 'sample')} the cost is an upper bound: a cheaper evasion "
            "may exist."
        )
    if unknown:
        yield (
            f"Unknown: for {counted(unknown, 'sample')} we found no evasion and no proof. "
            "The detection rate counts them as detected; the certified rate does not."
        )
    if safe and evasions.space.limits.inferred.any():
        yield (
            f"The safety of {counted(safe, 'sample')} rests on limits inferred from the data; "
            "an attacker who can go beyond them may get through."
        )
