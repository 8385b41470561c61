"""`stockade harden`: from files to a hardened model, and its report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from stockade.detectors.libraries import library_of_booster
from stockade.evaluation.labelling import Labels
from stockade.hardening.candidates.robust_boosting import lightgbm_file
from stockade.hardening.harden import harden_split
from stockade.hardening.options import HardeningOptions
from stockade.hardening.users_model.baseline import classes_for
from stockade.hardening.users_model.training_copies import check_copyable
from stockade.monitoring.readiness import ready_to_watch
from stockade.report.audit_report import AuditReport
from stockade.report.files import LIGHTGBM_FILE
from stockade.storage.files import read_model
from stockade.storage.saving import model_bytes
from stockade.workflows.job import Job


def run_harden(job: Job, goal: HardeningOptions, saves: bool = False) -> AuditReport:
    """Harden against the job's threat model. With `saves`, the model must fit in a skops file."""
    model = _read_trainable(job.model, job.trust_pickle, saves) if job.model else None
    prepared, seen, held_out = job.read_split(model)
    labels = seen.benign_label, seen.malicious_label
    notes: list[str] = []
    if model is not None:
        labels, notes = classes_for(model, seen.samples, Labels.in_dataset(seen))
    goal = replace(goal, threat=prepared.threat)
    hardened = harden_split(seen, held_out, prepared.whole.samples, labels, model, goal)
    if seen.first_column is not None and hardened.model is not model:
        hardened.model.first_column_ = seen.first_column
    hardened = ready_to_watch(hardened, goal) if saves else hardened
    if saves and lightgbm_file(hardened):
        notes.append(
            f"{LIGHTGBM_FILE} is the same model for LightGBM alone: flag a probability above 0.5."
        )
    results = [hardened.before, hardened.after]
    report = job.report(prepared.whole, held_out, results, notes, trained_on=len(seen))
    return replace(report, hardening=hardened)


def _read_trainable(path: Path, trust_pickle: bool, saves: bool) -> Any:
    """The user's model, refused now if the run could only end in failure."""
    model = read_model(path, trust_pickle)
    if not library_of_booster(model):
        check_copyable(model)
    if saves:
        model_bytes(model, trust=True)
    return model
