"""`stockade audit`: from files to a report."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from stockade._util.errors import InputError
from stockade._util.options import check_given, check_options
from stockade.detectors.detector import Detector
from stockade.evaluation.auditor import Auditor, check_operating_point
from stockade.evaluation.gate import Gate, TrickGate
from stockade.evaluation.good_words.scenarios import Scenario, default_scenarios
from stockade.evaluation.limited.attacker import LimitedAttacker
from stockade.evaluation.metrics import USUAL_FPR
from stockade.evaluation.performance import performance_of
from stockade.evaluation.result import AuditResult
from stockade.evaluation.training import on_whole_table, train
from stockade.models.recipes import recipe_names
from stockade.report.audit_report import AuditReport
from stockade.samples.dataset import Dataset
from stockade.storage.files import read_model
from stockade.workflows.filtering import filter_named, read_messages
from stockade.workflows.job import Job, PreparedData
from stockade.workflows.poisoning import poison_copies, poison_recipes


@dataclass(frozen=True)
class AuditPlan:
    """What `stockade audit` measures. A bad option is refused here, before any data is read.

    Without an `attacker`, knowledge is perfect. Without `good_words`, the models decide them.
    """

    train: str | None = None
    filter: str | None = None
    poison: bool = False
    threshold: float | None = None
    fpr: float | None = None
    budget: float = 50
    effort: float = 1.0
    attacker: LimitedAttacker | None = None
    good_words: tuple[Scenario, ...] | None = None
    gates: tuple[Gate | TrickGate, ...] = ()
    tricks: bool = True

    def __post_init__(self) -> None:
        check_options(budget=self.budget, effort=self.effort)
        check_given(threshold=self.threshold)
        check_operating_point(self.threshold, self.fpr)
        if not self.tricks and any(isinstance(gate, TrickGate) for gate in self.gates):
            raise InputError("--fail-under asks about a trick, so leave out --no-tricks")
        if self.filter is not None and self.poison:
            raise InputError(
                "--poison has to train the model, and an audit never teaches your filter; "
                "use --train or --model with it"
            )


def run_audit(job: Job, plan: AuditPlan) -> AuditReport:
    """Audit the user's mail filter, the user's model, or else models trained on the data."""
    if job.model and plan.train is not None:
        raise InputError("give --model or --train, not both")
    if plan.filter is not None and (job.model or plan.train is not None):
        raise InputError("--filter takes the place of --model and --train")
    if plan.filter is not None:
        return _of_filter(job, plan, plan.filter)
    return _of_model_file(job, plan, job.model) if job.model else _of_trained_models(job, plan)


def _of_model_file(job: Job, plan: AuditPlan, path: Path) -> AuditReport:
    model = read_model(path, job.trust_pickle)
    prepared = job.read_for(model)
    data = job.test_samples(prepared.whole)
    name = job.model_name or path.stem
    poisoning = poison_copies(job, model, name, prepared.whole) if plan.poison else ()
    auditor = _auditor(job, plan, data, prepared, [model])
    result = auditor.audit(model, name, plan.threshold, plan.fpr)
    notes = ["The samples examined must be unseen by the model, or the figures flatter it."]
    if poisoning:
        notes.append("Poisoning is measured on copies of your model, trained on part of this data.")
    return replace(job.report(prepared.whole, data, [result], notes), poisoning=poisoning)


def _of_filter(job: Job, plan: AuditPlan, name: str) -> AuditReport:
    mail_filter, prepared = filter_named(name), read_messages(job)
    data = job.test_samples(prepared.whole)
    auditor = _auditor(job, plan, data, prepared, [])
    result = auditor.audit(mail_filter, None, plan.threshold, plan.fpr)
    note = "The filter must not have been trained on the mail examined, or the figures flatter it."
    return job.report(prepared.whole, data, [result], [note])


def _of_trained_models(job: Job, plan: AuditPlan) -> AuditReport:
    names = recipe_names("svm,lr" if plan.train is None else plan.train)
    prepared, seen, held_out = job.read_split()
    keeps_threshold = plan.fpr is None and plan.threshold is None
    models, results = train(seen, names, job.seed), []
    auditor = _auditor(job, plan, held_out, prepared, [it.model for it in models], seen)
    for trained in models:
        threshold = trained.threshold if keeps_threshold else plan.threshold
        result = auditor.audit(trained.model, trained.name, threshold, plan.fpr)
        whole_table = on_whole_table(seen, Detector(trained.model, True, result.threshold))
        result = replace(result, on_whole_table=whole_table)
        results.append(_with_threshold_from(seen, result) if keeps_threshold else result)
    return replace(
        job.report(prepared.whole, held_out, results, trained_on=len(seen)),
        poisoning=poison_recipes(job, models, seen, held_out) if plan.poison else (),
        performance=tuple(
            performance_of(trained, result.threshold, held_out, auditor.features)
            for trained, result in zip(models, results, strict=True)
        ),
        compares=plan.train is not None,
    )


def _with_threshold_from(training: Dataset, result: AuditResult) -> AuditResult:
    benign = int((~training.is_malicious).sum())
    note = f"Too few benign training samples ({benign}) to set a threshold for 1% false positives."
    caveats = (note, *result.caveats) if benign * USUAL_FPR < 1 else result.caveats
    return replace(result, threshold_origin="training", caveats=caveats)


def _auditor(
    job: Job,
    plan: AuditPlan,
    data: Dataset,
    prepared: PreparedData,
    models: list[Any],
    seen: Dataset | None = None,
) -> Auditor:
    return Auditor(
        data.samples,
        np.where(data.is_malicious, data.malicious_label, data.benign_label),
        data.malicious_label,
        threat=prepared.threat,
        budget=plan.budget,
        effort=plan.effort,
        random_state=job.seed,
        reference=prepared.whole.samples,
        attacker=plan.attacker,
        good_words=default_scenarios(models) if plan.good_words is None else plan.good_words,
        training=seen,
        gates=plan.gates,
        tricks=plan.tricks,
        # Our own models, and filters, know only malicious and benign.
        all_but=data.all_but if job.model else None,
    )
