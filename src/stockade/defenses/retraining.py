"""Training again with the evasions that were found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from stockade._util import progress
from stockade._util.arrays import Floats, Ints
from stockade._util.interrupts import interruptible
from stockade.attacks.cheapest import cheapest_evasions
from stockade.attacks.problem import Problem
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import flattened, pipeline_of, transformed
from stockade.models.base import two_classes
from stockade.models.delegating import Delegating
from stockade.models.weighted_fit import fit_weighted
from stockade.samples.containers import as_container, stacked, take_rows
from stockade.samples.weights import checked_weights
from stockade.threat.model import ThreatModel

# Any evasion will do for training, so the search for the very cheapest is cut short.
_EFFORT = 0.05
_BENIGN = 100
# Evasions that look just like benign samples can only be learnt at their expense.
_MOST_LOSS = 0.05


class EvasionRetrainer(Delegating):
    """Attacks its own training samples, adds the evasions as malicious samples, and trains again.

    It closes the gaps that it finds, and proves nothing about others: audit the result. A round
    that costs over five points of balanced accuracy on the clean data is undone, and is the last.
    A pipeline's transformers are fitted once, on the clean data.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        `LinearSVC` by default.
    threat : ThreatModel, optional
        What the attacks may change.
    rounds : int
        How often to attack and train again.
    samples : int
        How many malicious samples each round attacks.
    budget : float
        The dearest evasion to learn from.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.
    random_state : int, optional
        For the choice of samples, and for the attacks.

    Attributes
    ----------
    estimator_ : estimator
        The model after the last round.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[1, 1], [1, 1], [0, 0], [0, 0]], [1, 1, 0, 0]
    >>> model = EvasionRetrainer(DecisionTreeClassifier(), budget=1).fit(X, y)
    >>> model.predict([[0, 1], [1, 0], [0, 0]])
    array([1, 1, 0])
    """

    def __init__(
        self,
        estimator: Any = None,
        threat: ThreatModel | None = None,
        *,
        rounds: int = 3,
        samples: int = 300,
        budget: float = 50,
        malicious: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.threat = threat
        self.rounds = rounds
        self.samples = samples
        self.budget = budget
        self.malicious = malicious
        self.random_state = random_state

    @interruptible()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        model = fit_weighted(clone(self._template()), X, y, sample_weight)
        _, malicious = two_classes(model.classes_, self.malicious)
        is_pipeline = isinstance(model, Pipeline)
        head, steps = (model[-1], flattened(model.steps[:-1])) if is_pipeline else (model, [])
        seed = int(check_random_state(self.random_state).randint(2**31))
        plan = RetrainingPlan(malicious, self.threat, self.budget, self.rounds, self.samples, seed)
        X, y = as_container(X), np.asarray(y).ravel()
        weights = None if sample_weight is None else checked_weights(sample_weight, len(y))
        plan.retrain(steps, head, X, transformed(tuple(steps), X), y, weights)
        self.estimator_ = model
        return self


@dataclass(frozen=True)
class RetrainingPlan:
    """The rounds of attack and training. Its fields are the parameters of `EvasionRetrainer`."""

    malicious: Any
    threat: ThreatModel | None
    budget: float
    rounds: int
    samples: int
    seed: int

    def retrain(
        self,
        steps: Sequence[Any],
        head: Any,
        X: Any,
        features: Any,
        y: Any,
        weights: Floats | None = None,
    ) -> Any:
        """Refit `head`, which has been fitted on these features of `X`, in place.

        An evasion weighs as much as the sample that it was made from.
        """
        random, counts = np.random.default_rng(self.seed), checked_weights(weights, len(y))
        is_bad = y == self.malicious
        bad, good = (np.flatnonzero(it & (counts > 0)) for it in (is_bad, ~is_bad))
        reference = X if counts.all() else take_rows(X, np.flatnonzero(counts))
        clean, origins = features, np.arange(len(y))

        def refit(table: Any, rows: Ints) -> Any:
            return fit_weighted(head, table, y[rows], None if weights is None else weights[rows])

        def accuracy(model: Any) -> float:
            return float(balanced_accuracy_score(y, model.predict(clean), sample_weight=weights))

        least = accuracy(head) - _MOST_LOSS
        for _ in range(self.rounds):
            attacked = random.permutation(bad)[: self.samples]
            samples = take_rows(X, np.append(attacked, random.permutation(good)[:_BENIGN]))
            evaded, evasions = self._evasions(
                pipeline_of(steps, head), samples, len(attacked), reference
            )
            if not len(evaded):
                break
            more = stacked(features, transformed(tuple(steps), evasions))
            rows = np.append(origins, attacked[evaded])
            if accuracy(refit(more, rows)) < least:
                return refit(features, origins)
            features, origins = more, rows
        return head

    def _evasions(self, model: Any, samples: Any, count: int, reference: Any) -> tuple[Ints, Any]:
        """Which of the first `count` samples get through, and as what."""
        problem = Problem.of(
            Detector(model, self.malicious),
            samples,
            self.threat,
            budget=self.budget,
            effort=_EFFORT,
            seed=self.seed,
            targets=np.arange(count),
            reference=reference,
        )
        with progress.shown_by(None):
            found = cheapest_evasions(replace(problem, needs_bounds=False))
        evaded = np.flatnonzero(found.status == "evaded")
        return evaded, found.space.samples(found.edits.take(evaded)) if len(evaded) else None
