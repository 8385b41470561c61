"""The models whose verdicts the page shows, and how they are trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import FeatureCache
from stockade.evaluation.auditor import Auditor
from stockade.evaluation.result import AuditResult
from stockade.evaluation.training import train
from stockade.hardening.harden import harden_split
from stockade.hardening.options import HardeningOptions
from stockade.samples.dataset import Dataset
from stockade.workbench.store import Label

HARDENED = "Hardened"
_RECIPES = {"SVM": "svm", "LR": "lr", "MILR": "milr"}


@dataclass(frozen=True)
class PanelModel:
    """One model on the page. With no `threshold`, its own verdict counts."""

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
        return cls(
            name,
            result.budgets.tolist(),
            result.detection_rate.tolist(),
            result.certified_rate.tolist(),
            result.hardness,
            result.certified_hardness,
            result.false_positive_rate,
        )


@dataclass(frozen=True)
class Judgement:
    """One model's verdict on a message, with the score behind it."""

    model: str
    flagged: bool
    score: float
    threshold: float


class Panel:
    """The models in use, their security curves, and how many labelled messages `taught` them.

    It never changes, so a request sees one panel whole while another is trained.
    """

    def __init__(
        self, members: Mapping[str, PanelModel], curves: Sequence[Curve] = (), taught: int = 0
    ) -> None:
        self.members, self.curves, self.taught = members, list(curves), taught
        self._detectors = {name: member.detector() for name, member in members.items()}

    def judge(self, text: str) -> list[Judgement]:
        shared: FeatureCache = {}
        answers = (
            (name, it, *it.judge([text], remembered=shared)) for name, it in self._detectors.items()
        )
        return [
            Judgement(name, bool(flagged[0]), float(scores[0]), detector.threshold)
            for name, detector, scores, flagged in answers
        ]


@dataclass(frozen=True)
class PanelTrainer:
    """Trains panels on the `seen` mail, and measures each on the same `held_out` mail."""

    seen: Dataset
    held_out: Dataset
    goal: HardeningOptions

    def panel(
        self, labelled: Sequence[tuple[str, Label]], saved: Mapping[str, PanelModel]
    ) -> Panel:
        """Train a panel, also on the `labelled` messages that are no copies of held-out mail.

        The `saved` models join it as they are.
        """
        goal, held_out = self.goal, self.held_out
        barred = set(map(_single_spaced, held_out.samples))
        taught = {
            text: label == "spam" for text, label in labelled if _single_spaced(text) not in barred
        }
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
            name: PanelModel(it.model, True, it.threshold)
            for name, it in zip(_RECIPES, trained, strict=True)
        }
        settings = goal.threat, goal.budget, goal.effort, goal.seed
        auditor = Auditor(held_out.samples, held_out.is_malicious, True, *settings, tricks=False)
        curves = [
            Curve.of(name, auditor.audit(it.model, name, it.threshold))
            for name, it in members.items()
        ]

        labels = seen.benign_label, seen.malicious_label
        hardened = harden_split(seen, held_out, held_out.samples, labels, None, goal)
        members[HARDENED] = PanelModel(hardened.model, seen.malicious_label)
        curves.append(Curve.of(HARDENED, hardened.after))
        return Panel({**members, **saved}, curves, len(taught))


def _single_spaced(text: str) -> str:
    """The form in which copies are compared, since a browser changes line ends."""
    return " ".join(text.split())
