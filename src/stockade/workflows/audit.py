"""`stockade audit`: from files to a study."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from stockade._util.errors import InputError
from stockade.detectors.detector import Detector
from stockade.evaluation.auditor import Auditor
from stockade.evaluation.gate import Gate
from stockade.evaluation.good_words.choice import Scenario, default_scenarios, scenarios_of
from stockade.evaluation.limited.attacker import LimitedAttacker
from stockade.evaluation.metrics import USUAL_FPR
from stockade.evaluation.performance import performance_of
from stockade.evaluation.result import AuditReport, AuditResult
from stockade.evaluation.training import on_whole_table, train
from stockade.models.recipes import recipe_names
from stockade.models.storage.files import read_model
from stockade.samples.dataset import Dataset
from stockade.threat.model import ThreatModel
from stockade.workflows.job import Job, Material, check_ranges
from stockade.workflows.poisoning import mail_of, poison_copies, poison_recipes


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
    accept_uncertified: bool = False
    good_words: tuple[str, ...] = ()
    poison: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model and self.train is not None:
            raise InputError("give --model or --train, not both")
        if self.filter is not None and (self.model or self.train is not None):
            raise InputError("--filter takes the place of --model and --train")
        if self.filter is not None and self.poison:
            raise InputError(
                "--poison has to train the model, and an audit never teaches your filter; "
                "use --train or --model with it"
            )
        # A misspelt name fails before any data is read.
        self.scenarios_for([])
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
        if self.gate is None and self.accept_uncertified:
            raise InputError("--accept-uncertified needs --fail-under")

    @property
    def gate(self) -> Gate | None:
        if self.fail_under is None:
            return None
        return Gate.parse(self.fail_under, self.budget, self.accept_uncertified)

    def scenarios_for(self, models: list[Any]) -> tuple[Scenario, ...]:
        return self._named_scenarios if self.good_words else default_scenarios(models)

    @cached_property
    def _named_scenarios(self) -> tuple[Scenario, ...]:
        return tuple(dict.fromkeys(it for text in self.good_words for it in scenarios_of(text)))

    @property
    def attacker(self) -> LimitedAttacker | None:
        """None stands for perfect knowledge."""
        if self.knowledge == "perfect":
            return None
        return LimitedAttacker(
            self.surrogate_samples or LimitedAttacker.samples,
            self.surrogate_draws or LimitedAttacker.draws,
        )


def run_audit(job: AuditJob) -> AuditReport:
    threat = job.read_threat()
    if job.filter is not None:
        return _of_filter(job, job.filter, threat)
    return _of_model_file(job, job.model, threat) if job.model else _of_trained_models(job, threat)


def _of_model_file(job: AuditJob, path: Path, threat: ThreatModel | None) -> AuditReport:
    model = read_model(path, job.trust_pickle)
    material = job.read_for(model, threat)
    whole = material.whole
    data = job.limited(
        whole if whole.is_test is None else whole.take(np.flatnonzero(whole.is_test))
    )
    poisoning = poison_copies(job, model, path.stem, whole) if job.poison else ()
    result = _examination(job, data, material, [model]).of(model, path.stem, job.threshold, job.fpr)
    notes = ["The samples examined must be unseen by the model, or the figures flatter it."]
    if poisoning:
        notes.append("Poisoning is measured on copies of your model, trained on part of this data.")
    study = job.study(whole, replace(data, notes=(*data.notes, *notes)), [result], trained_on=0)
    return replace(study, poisoning=poisoning)


def _of_filter(job: AuditJob, name: str, threat: ThreatModel | None) -> AuditReport:
    from stockade.workflows.filtering import filter_session

    with filter_session(job, name, threat) as (mail_filter, material, data):
        result = _examination(job, data, material, []).of(mail_filter, None, job.threshold, job.fpr)
    return job.study(material.whole, data, [result], trained_on=0)


def _of_trained_models(job: AuditJob, threat: ThreatModel | None) -> AuditReport:
    names = recipe_names("svm,lr" if job.train is None else job.train)
    material, seen, held_out = job.read_split(threat)
    keeps_threshold = job.fpr is None and job.threshold is None
    models, results = train(seen, names, job.seed), []
    examination = _examination(job, held_out, material, [it.model for it in models], seen)
    for trained in models:
        threshold = trained.threshold if keeps_threshold else job.threshold
        result = examination.of(trained.model, trained.name, threshold, job.fpr)
        whole_table = on_whole_table(seen, Detector(trained.model, True, result.threshold))
        result = replace(result, on_whole_table=whole_table)
        results.append(_with_threshold_from(seen, result) if keeps_threshold else result)
    return replace(
        job.study(material.whole, held_out, results, trained_on=len(seen)),
        poisoning=poison_recipes(job, models, seen, held_out) if job.poison else (),
        performance=tuple(
            performance_of(trained, result.threshold, held_out, examination.features)
            for trained, result in zip(models, results, strict=True)
        ),
        compares=job.train is not None,
    )


def _with_threshold_from(training: Dataset, result: AuditResult) -> AuditResult:
    benign = int((~training.is_malicious).sum())
    note = f"Too few benign training samples ({benign}) to set a threshold for 1% false positives."
    notes = (note, *result.notes) if benign * USUAL_FPR < 1 else result.notes
    return replace(result, threshold_origin="training", notes=notes)


def _examination(
    job: AuditJob, data: Dataset, material: Material, models: list[Any], seen: Dataset | None = None
) -> Auditor:
    labels = np.where(data.is_malicious, data.malicious_label, data.benign_label)
    settings = material.threat, job.budget, job.effort, job.seed, material.whole.samples
    attackers = job.attacker, job.scenarios_for(models), None if seen is None else mail_of(seen)
    return Auditor(data.samples, labels, data.malicious_label, *settings, *attackers, job.gate)
