"""`stockade audit`: from files to a study."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from stockade.data.dataset import Dataset, take_rows
from stockade.data.splits import draw, split
from stockade.detectors.detector import classes_of
from stockade.detectors.expectations import expectations_of
from stockade.errors import InputError
from stockade.evaluation.audit import audit
from stockade.evaluation.gate import Gate
from stockade.evaluation.metrics import USUAL_FPR
from stockade.evaluation.result import AuditResult, DataSummary, Study
from stockade.evaluation.training import train
from stockade.models.files import read_model
from stockade.models.recipes import recipe_names
from stockade.threat.model import ThreatModel
from stockade.workflows.inputs import Source, fitted_to


@dataclass(frozen=True)
class AuditJob:
    source: Source
    model: Path | None = None
    trust_pickle: bool = False
    train: str | None = None
    threat: Path | None = None
    fpr: float | None = None
    threshold: float | None = None
    budget: float = 50
    effort: float = 1.0
    fail_under: str | None = None
    limit: int | None = None
    seed: int = 0
    jobs: int = 1


def run_audit(job: AuditJob) -> Study:
    if job.model and job.train:
        raise InputError("give --model or --train, not both")
    if job.fpr is not None and job.threshold is not None:
        raise InputError("give --fpr or --threshold, not both")
    gate = None if job.fail_under is None else Gate.parse(job.fail_under, job.budget)
    threat = ThreatModel.from_toml(job.threat) if job.threat else ThreatModel()
    study = _of_model_file(job, job.model, threat) if job.model else _of_trained_models(job, threat)
    verdicts = [gate.check(result.name, result.evasions) for result in study.results if gate]
    return replace(study, verdicts=tuple(verdicts))


def _of_model_file(job: AuditJob, path: Path, threat: ThreatModel) -> Study:
    model = read_model(path, job.trust_pickle)
    classes_of(model)  # An unfitted model should fail before the data is read.
    expected = expectations_of(model)
    read = job.source.read(job.seed, keep=expected.names or ())
    data = fitted_to(expected, read)
    if data.is_test is not None:
        data = data.take(np.flatnonzero(data.is_test))
    data = _limited(data, job)
    scope = "Every test sample" if read.is_test is not None else "Every sample"
    note = f"{scope} was examined; they must be unseen by the model, or the figures flatter it."
    result = _examine(job, path.stem, model, data, threat, job.threshold)
    return _study(job, read, replace(data, notes=(*data.notes, note)), [result], trained_on=0)


def _of_trained_models(job: AuditJob, threat: ThreatModel) -> Study:
    names = recipe_names(job.train or "svm,lr")
    read = job.source.read(job.seed)
    seen, held_out = split(_limited(read, job), job.seed)
    # Limits come from every row, so that they do not depend on the split.
    benign = int((~seen.is_malicious).sum())
    results = []
    for trained in train(seen, names, job.seed, job.jobs):
        own = job.fpr is None and job.threshold is None
        threshold = trained.threshold if own else job.threshold
        result = _examine(
            job, trained.name, trained.model, held_out, threat, threshold, read.samples
        )
        if own:
            note = f"Too few benign training samples ({benign}) to set a threshold for 1% false positives."
            notes = [note] * (benign * USUAL_FPR < 1)
            result = replace(result, threshold_origin="training", notes=(*notes, *result.notes))
        results.append(result)
    return _study(job, read, held_out, results, trained_on=len(seen))


def _limited(data: Dataset, job: AuditJob) -> Dataset:
    return data if job.limit is None else draw(data, job.limit, job.seed)


def _examine(
    job: AuditJob,
    name: str,
    model: Any,
    data: Dataset,
    threat: ThreatModel,
    threshold: float | None,
    reference: Any = None,
) -> AuditResult:
    return audit(
        model,
        data.samples,
        np.where(data.is_malicious, data.malicious_label, data.benign_label),
        threat,
        malicious=data.malicious_label,
        fpr=job.fpr,
        threshold=threshold,
        budget=job.budget,
        random_state=job.seed,
        effort=job.effort,
        name=name,
        reference=reference,
    )


def _study(
    job: AuditJob, read: Dataset, examined: Dataset, results: list[AuditResult], trained_on: int
) -> Study:
    malicious = int(read.is_malicious.sum())
    summary = DataSummary(
        samples=len(read) + read.unlabelled,
        malicious=malicious,
        benign=len(read) - malicious,
        unlabelled=read.unlabelled,
        trained_on=trained_on,
        sources=job.source.names,
        notes=examined.notes,
        warnings=examined.warnings,
    )
    names = take_rows(examined.names, np.flatnonzero(examined.is_malicious))
    return Study(summary, tuple(results), names, seed=job.seed)
