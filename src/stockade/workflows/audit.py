"""`stockade audit`: from files to a study."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stockade.data.dataset import Dataset
from stockade.errors import InputError
from stockade.evaluation.curves import detection_rate
from stockade.evaluation.examination import Examination
from stockade.evaluation.gate import Gate, Verdict
from stockade.evaluation.limited import Attacker
from stockade.evaluation.metrics import USUAL_FPR
from stockade.evaluation.result import AuditResult, Study
from stockade.evaluation.training import train
from stockade.models.files import read_model
from stockade.models.recipes import recipe_names
from stockade.threat.model import ThreatModel
from stockade.workflows.job import Job, Material, check_ranges


@dataclass(frozen=True)
class AuditJob(Job):
    """The options of `stockade audit`."""

    train: str | None = None
    filter: str | None = None
    fpr: float | None = None
    threshold: float | None = None
    knowledge: str = "perfect"
    surrogate_samples: int | None = None
    surrogate_draws: int | None = None
    fail_under: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model and self.train is not None:
            raise InputError("give --model or --train, not both")
        if self.filter is not None and (self.model or self.train is not None):
            raise InputError("--filter takes the place of --model and --train")
        if self.fpr is not None and self.threshold is not None:
            raise InputError("give --fpr or --threshold, not both")
        if self.knowledge not in ("perfect", "limited"):
            raise InputError(f"--knowledge must be perfect or limited, not {self.knowledge!r}")
        if self.knowledge == "perfect" and {self.surrogate_samples, self.surrogate_draws} != {None}:
            raise InputError("--surrogate-samples and --surrogate-draws need --knowledge limited")
        check_ranges(
            ("--fpr", self.fpr, "at least 0 and under 1", lambda rate: 0 <= rate < 1),
            ("--threshold", self.threshold, "a finite number", math.isfinite),
            ("--surrogate-samples", self.surrogate_samples, "4 or more", lambda count: count >= 4),
            ("--surrogate-draws", self.surrogate_draws, "1 or more", lambda count: count >= 1),
        )

    @property
    def attacker(self) -> Attacker | None:
        """None stands for perfect knowledge."""
        if self.knowledge == "perfect":
            return None
        return Attacker(
            self.surrogate_samples or Attacker.samples, self.surrogate_draws or Attacker.draws
        )


def run_audit(job: AuditJob) -> Study:
    gate = None if job.fail_under is None else Gate.parse(job.fail_under, job.budget)
    threat = job.read_threat()
    if job.filter is not None:
        study = _of_filter(job, job.filter, threat)
    elif job.model:
        study = _of_model_file(job, job.model, threat)
    else:
        study = _of_trained_models(job, threat)
    verdicts = [_verdict(gate, result) for result in study.results if gate]
    return replace(study, verdicts=tuple(verdicts))


def _verdict(gate: Gate, result: AuditResult) -> Verdict:
    """A pass against a limited attacker must not hide what perfect knowledge does."""
    verdict = gate.check(result.name, result.evasions)
    if result.perfect is None:
        return verdict
    detected = float(detection_rate(result.perfect.evasions, gate.cost))
    reason = f"with limited knowledge, {verdict.reason}; with perfect knowledge, {detected:.1%}"
    return replace(verdict, reason=f"{reason} is detected")


def _of_model_file(job: AuditJob, path: Path, threat: ThreatModel | None) -> Study:
    model = read_model(path, job.trust_pickle)
    material = job.read_for(model, threat)
    whole = material.whole
    data = job.limited(
        whole if whole.is_test is None else whole.take(np.flatnonzero(whole.is_test))
    )
    result = _examination(job, data, material).of(model, path.stem, job.threshold, job.fpr)
    note = "The samples examined must be unseen by the model, or the figures flatter it."
    return job.study(whole, replace(data, notes=(*data.notes, note)), [result], trained_on=0)


def _of_filter(job: AuditJob, name: str, threat: ThreatModel | None) -> Study:
    from stockade.workflows.filtering import filter_session

    with filter_session(job, name, threat) as (mail_filter, material, data):
        result = _examination(job, data, material).of(mail_filter, None, job.threshold, job.fpr)
    return job.study(material.whole, data, [result], trained_on=0)


def _of_trained_models(job: AuditJob, threat: ThreatModel | None) -> Study:
    names = recipe_names("svm,lr" if job.train is None else job.train)
    material, seen, held_out = job.read_split(threat)
    keeps_threshold = job.fpr is None and job.threshold is None
    examination, results = _examination(job, held_out, material), []
    for trained in train(seen, names, job.seed, job.jobs):
        threshold = trained.threshold if keeps_threshold else job.threshold
        result = examination.of(trained.model, trained.name, threshold, job.fpr)
        results.append(_with_threshold_from(seen, result) if keeps_threshold else result)
    return job.study(material.whole, held_out, results, trained_on=len(seen))


def _with_threshold_from(training: Dataset, result: AuditResult) -> AuditResult:
    benign = int((~training.is_malicious).sum())
    note = f"Too few benign training samples ({benign}) to set a threshold for 1% false positives."
    notes = (note, *result.notes) if benign * USUAL_FPR < 1 else result.notes
    return replace(result, threshold_origin="training", notes=notes)


def _examination(job: AuditJob, data: Dataset, material: Material) -> Examination:
    labels = np.where(data.is_malicious, data.malicious_label, data.benign_label)
    settings = material.threat, job.budget, job.effort, job.seed, material.whole.samples
    return Examination(data.samples, labels, data.malicious_label, *settings, job.attacker)
