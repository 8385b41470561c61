"""Audits of any number of models on the same samples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade._util.formatting import counted
from stockade._util.options import check_given, seed_from
from stockade.attacks.cheapest import search_if_refuted, solved
from stockade.attacks.checks.steadiness import check_steady
from stockade.attacks.evasions import Evasions
from stockade.attacks.problem import Problem
from stockade.attacks.survey.survey import Surveys
from stockade.attacks.tricks.attack import try_tricks
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import FeatureCache
from stockade.detectors.views.linear import linear_head
from stockade.evaluation import metrics
from stockade.evaluation.gate import Gate, TrickGate
from stockade.evaluation.good_words.curves import good_word_curves
from stockade.evaluation.good_words.handover import with_good_words
from stockade.evaluation.good_words.scenarios import Scenario
from stockade.evaluation.labelling import Labels, judge_labelled
from stockade.evaluation.limited.attacker import LimitedAttacker, with_limited_knowledge
from stockade.evaluation.result import AuditResult, ThresholdOrigin
from stockade.evaluation.undeclared_rules import BrokenRules, DataRules
from stockade.filters.base import MailFilter
from stockade.samples.containers import as_container, count_of, take_rows
from stockade.samples.dataset import Dataset
from stockade.samples.labels import AllBut
from stockade.threat.containers.base import Container
from stockade.threat.containers.wrapping import container_like
from stockade.threat.discovery.search import drawn_rows
from stockade.threat.model import ThreatModel

# The model must score each, and may be slow.
_REFERENCES_FOR_PADDING = 100


@dataclass(eq=False, repr=False)
class Auditor:
    """Audits models on one set of samples. Those with the very same transformers share work.

    The fields are the arguments of `audit`; an `attacker` means limited knowledge. Good words are
    chosen on the `training` mail, or else on `X`. If `y` has merged many labels into two,
    `all_but` has those.
    """

    X: Any
    y: Any
    malicious: Any
    threat: ThreatModel | None = None
    budget: float = 50
    effort: float = 1.0
    random_state: int | None = 0
    reference: Any = None
    attacker: LimitedAttacker | None = None
    good_words: Sequence[Scenario] = ()
    training: Dataset | None = None
    gates: Sequence[Gate | TrickGate] = ()
    tricks: bool = True
    all_but: AllBut | None = None

    def __post_init__(self) -> None:
        self.X, self._seed = as_container(self.X), seed_from(self.random_state)
        labels = Labels.of(self.y, count_of(self.X), self.malicious)
        self._labels = replace(labels, all_but=labels.all_but or self.all_but)
        self.features: FeatureCache = {}
        self._surveys: Surveys = {}
        self._data_rules: dict[Any, DataRules] = {}

    def audit(
        self, model: Any, name: str | None, threshold: float | None, fpr: float | None = None
    ) -> AuditResult:
        """Audit one model at a `threshold`, at an `fpr`, or else at its own decision."""
        check_operating_point(threshold, fpr)
        labels, is_malicious = self._labels, self._labels.is_malicious
        asked_at = threshold if fpr is None else math.inf
        detector, scores, flagged, notes = judge_labelled(
            model, self.X, labels, asked_at, self.features
        )
        if isinstance(model, MailFilter) and not np.ptp(scores):
            raise InputError(
                f"{model.__name__} gave every message, ham and spam, the score {scores[0]:g}; "
                "check that it works, and that it was trained on both"
            )
        bad, good = scores[is_malicious], scores[~is_malicious]
        if fpr is not None:
            detector.given_threshold = metrics.threshold_at(good, fpr)
            flagged = scores > detector.threshold
        problem = self._problem(detector, scores, flagged)
        tricks = self._tricks(problem)
        good_words = good_word_curves(problem, self.good_words, self.training, model)
        verifier = solved(problem)
        attacker = self.attacker
        limited = with_limited_knowledge(problem, verifier, attacker) if attacker else None
        problem, verifier = with_good_words(problem, verifier, good_words)
        search_if_refuted(problem, verifier)
        evasions = Evasions.of(problem, verifier)
        limited = limited and limited.with_proofs_of(evasions)

        origin: ThresholdOrigin = "model" if threshold is None else "given"
        rate = metrics.USUAL_FPR if fpr is None else fpr
        head = linear_head(detector)
        name = name or str(getattr(model, "__name__", type(detector.parts.head).__name__))
        typical = limited.typical if limited else None
        perfect = AuditResult(
            name=name,
            verdicts=tuple(
                gate.check(name, problem, evasions, typical)
                if isinstance(gate, Gate)
                else gate.check(name, tricks[gate.trick])
                for gate in self.gates
            ),
            tricks=tricks,
            evasions=evasions,
            malicious_label=str(labels.malicious),
            benign_label=str(labels.benign),
            benign_count=len(good),
            threshold=detector.threshold,
            threshold_origin=origin if fpr is None else "evaluation",
            false_positives=metrics.proportion(int(flagged[~is_malicious].sum()), len(good)),
            clean_detection=metrics.proportion(int(flagged[is_malicious].sum()), len(bad)),
            fpr=rate,
            detection_at_fpr=metrics.detection_at(bad, good, rate, self._seed),
            auc10=metrics.partial_auc(bad, good),
            weight_evenness=None if head is None else metrics.weight_evenness(head.weights),
            caveats=(*notes, *_caveats(bad, good, rate, fpr is not None), *evasions.notes),
            good_words=good_words,
            broken_rules=self._broken_rules(evasions),
        )
        if limited is None:
            return perfect
        return replace(
            perfect,
            evasions=limited.typical,
            caveats=(*limited.notes, *perfect.caveats),
            limited=limited,
            perfect=perfect,
            broken_rules=self._broken_rules(limited.typical),
        )

    def _broken_rules(self, evasions: Evasions) -> BrokenRules | None:
        table = evasions.space.table
        if table.width < 2 or "evaded" not in evasions.status:
            return None
        dummies = (at for group in table.one_hot for at in group.members.tolist())
        if (reading := (tuple(table.labels), tuple(table.texts), *dummies)) not in self._data_rules:
            self._data_rules[reading] = DataRules(self._rows_for_rules(table), self._seed)
        return BrokenRules(evasions, self._data_rules[reading])

    def _rows_for_rules(self, table: Container) -> Container:
        """The samples that limits are inferred from, without wrapping more than are looked at."""
        if self.reference is None or self.reference is self.X:
            return table
        reference = as_container(self.reference)
        rows = np.sort(drawn_rows(count_of(reference), self._seed))
        return container_like(table, take_rows(reference, rows))

    def _tricks(self, problem: Problem) -> dict[str, TrickOutcome]:
        gates = [gate for gate in self.gates if isinstance(gate, TrickGate)]
        # A gate that goes by the evasions found must not go by an estimate of them.
        most = len(problem.targets) if any(gate.accepts_uncertified for gate in gates) else None
        tricks = try_tricks(self._with_reference(problem), most=most) if self.tricks else {}
        for gate in gates:
            gate.require_among(tricks)
        return tricks

    def _with_reference(self, problem: Problem) -> Problem:
        """A copy with a draw of the reference samples, to pad with."""
        if self.reference is None or self.reference is self.X or not problem.space.table.texts:
            return problem
        reference = as_container(self.reference)
        rows = np.random.default_rng(self._seed).permutation(count_of(reference))
        return problem.with_words_of(take_rows(reference, rows[:_REFERENCES_FOR_PADDING]))

    def _problem(self, detector: Detector, scores: Floats, flagged: Bools) -> Problem:
        check_steady(detector, self.X, scores, flagged)
        reference = None if self.reference is self.X else self.reference
        problem = Problem.of(
            detector,
            self.X,
            self.threat,
            budget=self.budget,
            effort=self.effort,
            seed=self._seed,
            targets=np.flatnonzero(self._labels.is_malicious),
            answers=(scores, flagged),
            reference=reference,
            surveys=self._surveys,
            features=self.features,
        )
        if reference is None or not (detector.can_be_sent and problem.space.listed_words):
            return problem
        # A proof is worth more, the longer its list of words.
        return replace(problem, space=problem.with_words_of(as_container(reference)).space)


def check_operating_point(threshold: float | None, fpr: float | None) -> None:
    """Refuse a rate out of range, or one beside a threshold."""
    if fpr is not None and threshold is not None:
        raise InputError("give fpr (--fpr) or threshold (--threshold), not both")
    check_given(fpr=fpr)


def _caveats(bad: Floats, good: Floats, fpr: float, fitted_threshold: bool) -> Iterator[str]:
    rate = f"{fpr * 100:g}%"
    if fitted_threshold:
        yield (
            f"The threshold was set on the evaluation data itself, for at most {rate} false "
            "positives; on new data the rate may be higher."
        )
    if len(good) * fpr < 1:
        needed = f"; that takes at least {math.ceil(1 / fpr - 1e-9):,}" if fpr else ""
        yield (
            f"Too few benign samples ({len(good):,}) to resolve a false-positive rate "
            f"of {rate}{needed}."
        )
    if metrics.threshold_at(good, fpr) == bad.max():
        tied = counted((good == bad.max()).sum(), "benign sample")
        yield (
            f"The highest malicious score is shared by {tied}, so no threshold detects anything "
            f"at {rate} false positives. Copies do this, as do probabilities that round to 1."
        )
