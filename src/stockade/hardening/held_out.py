"""The audits that end a hardening, on the samples that it held out."""

from dataclasses import replace
from typing import Any

import numpy as np

from stockade.detectors.detector import Detector
from stockade.evaluation.auditor import Auditor
from stockade.evaluation.metrics import detection_at
from stockade.evaluation.result import AuditResult
from stockade.hardening.chance import Answers
from stockade.hardening.goal import Goal
from stockade.hardening.users_model.baseline import UsersModel
from stockade.samples.dataset import Dataset


class HeldOutAudits:
    """Audits models at their stored thresholds. `labels` are the benign and the malicious class."""

    def __init__(self, data: Dataset, reference: Any, labels: tuple[Any, Any], goal: Goal) -> None:
        self._data, self._malicious, self._goal = data, labels[1], goal
        truth = np.array(labels)[data.is_malicious.astype(int)]
        settings = goal.threat, goal.budget, goal.effort, goal.seed, reference
        self._examination = Auditor(data.samples, truth, labels[1], *settings)

    def of(
        self, model: Any, name: str, threshold: float | None = None
    ) -> tuple[AuditResult, Answers]:
        data, fpr = self._data, self._goal.fpr
        result = replace(
            self._examination.of(model, name, threshold),
            threshold_origin="training",
            malicious_label=data.malicious_label,
            benign_label=data.benign_label,
        )
        detector = Detector(model, self._malicious, threshold)
        answers = Answers(*detector.judge(data.samples, remembered=self._examination.features))
        if fpr is not None:
            bad, good = answers.scores[data.is_malicious], answers.scores[~data.is_malicious]
            at_fpr = detection_at(bad, good, fpr, self._goal.seed)
            result = replace(result, fpr=fpr, detection_at_fpr=at_fpr)
        return result, answers

    def of_users(self, theirs: UsersModel) -> tuple[AuditResult, Answers]:
        if theirs.stand_in is None:
            result, answers = self.of(theirs.model, "baseline", theirs.threshold)
        else:
            result, answers = self.of(theirs.stand_in, "baseline")
        is_own = self._goal.fpr is None or theirs.obstacle is not None
        return replace(result, threshold_origin="model") if is_own else result, answers
