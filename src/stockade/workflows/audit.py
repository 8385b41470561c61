"""`stockade audit`: from files to a study."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stockade.data.dataset import Dataset, take_rows
from stockade.data.keywords import with_training_columns
from stockade.data.splits import draw, split
from stockade.detectors.expectations import expectations_of
from stockade.errors import InputError
from stockade.evaluation.curves import detection_rate
from stockade.evaluation.examination import Examination
from stockade.evaluation.gate import Gate, Verdict
from stockade.evaluation.limited import Attacker
from stockade.evaluation.metrics import USUAL_FPR
from stockade.evaluation.result import AuditResult, DataSummary, Study
from stockade.evaluation.training import train
from stockade.models.files import read_model
from stockade.models.recipes import recipe_names
from stockade.threat.model import ThreatModel
from stockade.workflows.inputs import Source, check_seed, threat_on
from stockade.workflows.matching import check_usable, matched, read_for, without_unread_columns


@dataclass(frozen=True)
class AuditJob:
    """The options of `stockade audit`. Those that no data could mend fail at once."""

    source: Source
    model: Path | None = None
    trust_pickle: bool = False
    train: str | None = None
    threat: Path | None = None
    fpr: float | None = None
    threshold: float | None = None
    budget: float = 50
    effort: float = 1.0
    knowledge: str = "perfect"
    surrogate_samples: int | None = None
    surrogate_draws: int | None = None
    fail_under: str | None = None
    limit: int | None = None
    seed: int = 0
    jobs: int = 1

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if self.model and self.train is not None:
            raise InputError("give --model or --train, not both")
        if self.fpr is not None and self.threshold is not None:
            raise InputError("give --fpr or --threshold, not both")
        if self.knowledge not in ("perfect", "limited"):
            raise InputError(f"--knowledge must be perfect or limited, not {self.knowledge!r}")
        if self.knowledge == "perfect" and {self.surrogate_samples, self.surrogate_draws} != {None}:
            raise InputError("--surrogate-samples and --surrogate-draws need --knowledge limited")
        for option, value, wanted, is_met in (
            ("--fpr", self.fpr, "at least 0 and under 1", lambda rate: 0 <= rate < 1),
            ("--threshold", self.threshold, "a finite number", math.isfinite),
            ("--budget", self.budget, "finite, and 0 or more", lambda it: 0 <= it < math.inf),
            ("--effort", self.effort, "finite, and 0 or more", lambda it: 0 <= it < math.inf),
            ("--surrogate-samples", self.surrogate_samples, "4 or more", lambda count: count >= 4),
            ("--surrogate-draws", self.surrogate_draws, "1 or more", lambda count: count >= 1),
            ("--limit", self.limit, "2 or more", lambda count: count >= 2),
            ("--jobs", self.jobs, "1 or more, or -1", lambda count: count >= 1 or count == -1),
        ):
            if value is not None and not is_met(value):
                raise InputError(f"{option} must be {wanted}, not {value:g}")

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
    threat = ThreatModel.from_toml(job.threat) if job.threat else None
    study = _of_model_file(job, job.model, threat) if job.model else _of_trained_models(job, threat)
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
    check_usable(model)
    expected = expectations_of(model)
    read = read_for(expected, job.source, job.seed)
    whole = matched(model, expected, read)
    threat = without_unread_columns(threat_on(read, threat), whole)
    data = whole if whole.is_test is None else whole.take(np.flatnonzero(whole.is_test))
    data = _limited(data, job)
    result = _examination(job, data, threat, whole).of(model, path.stem, job.threshold, job.fpr)
    note = "The samples examined must be unseen by the model, or the figures flatter it."
    return _study(job, read, replace(data, notes=(*data.notes, note)), [result], trained_on=0)


def _of_trained_models(job: AuditJob, threat: ThreatModel | None) -> Study:
    names = recipe_names("svm,lr" if job.train is None else job.train)
    read = job.source.read(job.seed)
    threat = threat_on(read, threat)
    seen, held_out, read = with_training_columns(*split(_limited(read, job), job.seed), read)
    threat = without_unread_columns(threat, read)
    keeps_threshold = job.fpr is None and job.threshold is None
    examination, results = _examination(job, held_out, threat, read), []
    for trained in train(seen, names, job.seed, job.jobs):
        threshold = trained.threshold if keeps_threshold else job.threshold
        result = examination.of(trained.model, trained.name, threshold, job.fpr)
        results.append(_with_threshold_from(seen, result) if keeps_threshold else result)
    return _study(job, read, held_out, results, trained_on=len(seen))


def _with_threshold_from(training: Dataset, result: AuditResult) -> AuditResult:
    benign = int((~training.is_malicious).sum())
    note = f"Too few benign training samples ({benign}) to set a threshold for 1% false positives."
    notes = (note, *result.notes) if benign * USUAL_FPR < 1 else result.notes
    return replace(result, threshold_origin="training", notes=notes)


def _limited(data: Dataset, job: AuditJob) -> Dataset:
    return data if job.limit is None else draw(data, job.limit, job.seed)


def _examination(job: AuditJob, data: Dataset, threat: ThreatModel, whole: Dataset) -> Examination:
    """Limits come from all that was read, and so depend on no split or draw."""
    labels = np.where(data.is_malicious, data.malicious_label, data.benign_label)
    settings = threat, job.budget, job.effort, job.seed, whole.samples, job.attacker
    return Examination(data.samples, labels, data.malicious_label, *settings)


def _study(
    job: AuditJob, read: Dataset, examined: Dataset, results: list[AuditResult], trained_on: int
) -> Study:
    malicious = int(read.is_malicious.sum())
    summary = DataSummary(
        samples=len(read) + read.unlabelled + read.unreadable,
        malicious=malicious,
        benign=len(read) - malicious,
        unlabelled=read.unlabelled,
        unreadable=read.unreadable,
        trained_on=trained_on,
        sources=job.source.names,
        notes=examined.notes,
        warnings=examined.warnings,
    )
    names = take_rows(examined.names, np.flatnonzero(examined.is_malicious))
    return Study(summary, tuple(results), job.source.without_folders(names), seed=job.seed)
