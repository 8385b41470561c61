"""The audits that end a hardening, on the samples that it held out."""

from dataclasses import replace
from typing import Any

import numpy as np

from stockade.detectors.detector import Detector
from stockade.evaluation.auditor import Auditor
from stockade.evaluation.metrics import detection_at
from stockade.evaluation.result import AuditResult
from stockade.hardening.options import HardeningOptions
from stockade.hardening.statistics import Predictions
from stockade.hardening.users_model.baseline import UsersModel
from stockade.samples.dataset import Dataset


class FinalAudit:
    """Audits models at their stored thresholds. `classes` are the benign and malicious label."""

    def __init__(
        self, data: Dataset, reference: Any, classes: tuple[Any, Any], options: HardeningOptions
    ) -> None:
        self._data, self._malicious, self._options = data, classes[1], options
        truth = np.array(classes)[data.is_malicious.astype(int)]
        settings = options.threat, options.budget, options.effort, options.seed, reference
        self._auditor = Auditor(data.samples, truth, classes[1], *settings)

    def of(
        self, model: Any, name: str, threshold: float | None = None
    ) -> tuple[AuditResult, Predictions]:
        data, fpr = self._data, self._options.fpr
        result = replace(
            self._auditor.of(model, name, threshold),
            threshold_origin="training",
            malicious_label=data.malicious_label,
            benign_label=data.benign_label,
        )
        detector = Detector(model, self._malicious, threshold)
        predictions = Predictions(*detector.judge(data.samples, remembered=self._auditor.features))
        if fpr is not None:
            bad, good = (
                predictions.scores[data.is_malicious],
                predictions.scores[~data.is_malicious],
            )
            at_fpr = detection_at(bad, good, fpr, self._options.seed)
            result = replace(result, fpr=fpr, detection_at_fpr=at_fpr)
        return result, predictions

    def of_users(self, users: UsersModel) -> tuple[AuditResult, Predictions]:
        """Audit the user's model, or its stand-in if the model has seen the held-out samples."""
        if users.stand_in is None:
            result, predictions = self.of(users.model, "baseline", users.threshold)
        else:
            result, predictions = self.of(users.stand_in, "baseline")
        is_own = self._options.fpr is None or users.obstacle is not None
        return replace(result, threshold_origin="model") if is_own else result, predictions
