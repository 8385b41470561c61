"""The models whose verdicts the page shows, and how they are trained."""

from collections.abc import Iterable, Mapping, Sequence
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
from stockade.report.formatting import counted_change
from stockade.samples.dataset import Dataset
from stockade.samples.splits import draw
from stockade.workbench.store import Label, single_spaced

HARDENED = "Hardened"
_RECIPES = {"SVM": "svm", "LR": "lr", "MILR": "milr"}
_EXAMPLES = 300


@dataclass(frozen=True)
class PanelModel:
    """One model on the page. With no `threshold`, its own verdict counts."""

    model: Any
    malicious: Any
    threshold: float | None = None

    def detector(self) -> Detector:
        return Detector(self.model, self.malicious, self.threshold)


@dataclass(frozen=True)
class HeldOutCurve:
    """A security curve on the held-out mail. Costs count the `unit`, if there is one."""

    model: str
    budgets: list[float]
    detection_rate: list[float]
    certified_rate: list[float]
    hardness: float
    certified_hardness: float
    false_positive_rate: float
    unit: str | None

    @classmethod
    def of(cls, name: str, result: AuditResult) -> "HeldOutCurve":
        return cls(
            name,
            result.budgets.tolist(),
            result.detection_rate.tolist(),
            result.certified_rate.tolist(),
            result.hardness,
            result.certified_hardness,
            result.false_positive_rate,
            counted_change(result.evasions.space),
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

    `examples` are some training texts, with whether each is spam, from which tricks take words.
    A panel never changes, so a request sees one whole while another is trained.
    """

    def __init__(
        self,
        members: Mapping[str, PanelModel],
        curves: Sequence[HeldOutCurve] = (),
        taught: int = 0,
        examples: Iterable[tuple[str, bool]] = (),
    ) -> None:
        self.members, self.curves, self.taught = members, list(curves), taught
        self.examples = dict(examples)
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
        """Train a panel, also on the `labelled` messages.

        Copies of held-out mail are left out, and so are copies whose labels disagree. The `saved`
        models join it as they are.
        """
        goal, held_out = self.goal, self.held_out
        spam, ham = (
            {single_spaced(text) for text, label in labelled if label == it}
            for it in ("spam", "ham")
        )
        barred = {*map(single_spaced, held_out.samples), *(spam & ham)}
        taught = {
            text: label == "spam" for text, label in labelled if single_spaced(text) not in barred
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
            HeldOutCurve.of(name, auditor.audit(it.model, name, it.threshold))
            for name, it in members.items()
        ]

        labels = seen.benign_label, seen.malicious_label
        hardened = harden_split(
            seen, held_out, held_out.samples, labels, None, goal, audits_tricks=False
        )
        members[HARDENED] = PanelModel(hardened.model, seen.malicious_label)
        curves.append(HeldOutCurve.of(HARDENED, hardened.after))
        few = draw(seen, _EXAMPLES, goal.seed)
        examples = zip(few.samples, few.is_malicious.tolist(), strict=True)
        return Panel({**members, **saved}, curves, len(taught), examples)
