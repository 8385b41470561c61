"""The models whose verdicts the page shows, and how they are trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import Features
from stockade.evaluation.auditor import Auditor
from stockade.evaluation.result import AuditResult
from stockade.evaluation.training import train
from stockade.hardening.choice import harden_split
from stockade.hardening.goal import Goal
from stockade.samples.dataset import Dataset
from stockade.workbench.store import Label

HARDENED = "Hardened"
_RECIPES = {"SVM": "svm", "LR": "lr", "MILR": "milr"}


@dataclass(frozen=True)
class Member:
    """With no `threshold`, the model's own verdict counts."""

    model: Any
    malicious: Any
    threshold: float | None = None

    def detector(self) -> Detector:
        return Detector(self.model, self.malicious, self.threshold)


@dataclass(frozen=True)
class Curve:
    """A security curve on the held-out mail."""

    model: str
    budgets: list[float]
    detection_rate: list[float]
    certified_rate: list[float]
    hardness: float
    certified_hardness: float
    false_positive_rate: float

    @classmethod
    def of(cls, name: str, result: AuditResult) -> "Curve":
        rates = (
            it.tolist() for it in (result.budgets, result.detection_rate, result.certified_rate)
        )
        budgets, detected, certified = rates
        figures = result.hardness, result.certified_hardness, result.false_positive_rate
        return cls(name, budgets, detected, certified, *figures)


@dataclass(frozen=True)
class Judgement:
    model: str
    flagged: bool
    score: float
    threshold: float


class Panel:
    """It never changes, so a request sees one panel whole while another is trained."""

    def __init__(
        self, members: Mapping[str, Member], curves: Sequence[Curve] = (), taught: int = 0
    ) -> None:
        self.members, self.curves, self.taught = members, list(curves), taught
        self._detectors = {name: member.detector() for name, member in members.items()}

    def judge(self, text: str) -> list[Judgement]:
        shared: Features = {}
        answers = (
            (name, it, *it.judge([text], remembered=shared)) for name, it in self._detectors.items()
        )
        return [
            Judgement(name, bool(flagged[0]), float(scores[0]), detector.threshold)
            for name, detector, scores, flagged in answers
        ]


@dataclass(frozen=True)
class Course:
    """The mail to train on, and the mail on which every panel is measured."""

    seen: Dataset
    held_out: Dataset
    goal: Goal

    def panel(self, lessons: Sequence[tuple[str, Label]], others: Mapping[str, Member]) -> Panel:
        """Trained on the labelled messages too, except for copies of the held-out mail."""
        goal, held_out, barred = self.goal, self.held_out, set(map(_words, self.held_out.samples))
        taught = {text: label == "spam" for text, label in lessons if _words(text) not in barred}
        # A label given here overrules the one that the same text came with.
        kept = self.seen.take(np.flatnonzero([text not in taught for text in self.seen.samples]))
        seen = replace(
            kept,
            samples=[*kept.samples, *taught],
            is_malicious=np.append(kept.is_malicious, np.array([*taught.values()], bool)),
            names=[*kept.names, *["submitted"] * len(taught)],
        )
        trained = train(seen, list(_RECIPES.values()), goal.seed)
        members = {
            name: Member(it.model, True, it.threshold)
            for name, it in zip(_RECIPES, trained, strict=True)
        }
        settings = goal.threat, goal.budget, goal.effort, goal.seed
        examination = Auditor(held_out.samples, held_out.is_malicious, True, *settings)
        curves = [
            Curve.of(name, examination.of(it.model, name, it.threshold))
            for name, it in members.items()
        ]

        labels = seen.benign_label, seen.malicious_label
        hardened = harden_split(seen, held_out, held_out.samples, labels, None, goal)
        members[HARDENED] = Member(hardened.model, seen.malicious_label)
        return Panel(
            {**members, **others}, [*curves, Curve.of(HARDENED, hardened.after)], len(taught)
        )


def _words(text: str) -> str:
    """A browser changes line ends, so copies are told by their words."""
    return " ".join(text.split())
