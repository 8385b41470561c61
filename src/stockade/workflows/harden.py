"""`stockade harden`: from files to a hardened model, and the study of it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stockade._util.errors import InputError
from stockade.evaluation.labelling import Labels
from stockade.evaluation.result import AuditReport
from stockade.hardening.choice import harden_split
from stockade.hardening.goal import Goal
from stockade.hardening.users_model.baseline import classes_for
from stockade.hardening.users_model.training_copies import check_copyable, is_booster
from stockade.models.storage.files import read_model
from stockade.models.storage.saving import model_bytes
from stockade.monitoring.monitor import carry_reference
from stockade.samples.dataset import Dataset
from stockade.threat.model import ThreatModel
from stockade.workflows.job import Job


@dataclass(frozen=True)
class HardenJob(Job):
    """The options of `stockade harden`. With `saves`, the model must fit in a skops file."""

    max_loss: float = 0.01
    max_features: int | None = None
    hide: float | None = None
    fpr: float | None = None
    saves: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        # A goal checks itself, and this one does so before any data is read.
        self.goal(ThreatModel())

    def goal(self, threat: ThreatModel) -> Goal:
        limits = self.max_loss, self.max_features
        return Goal(threat, *limits, self.budget, self.effort, self.seed, self.hide, self.fpr)


def run_harden(job: HardenJob) -> AuditReport:
    threat = job.read_threat()
    if job.model:
        model = _read_trainable(job, job.model)
        material = job.read_for(model, threat)
        seen, held_out = job.split(material.whole)
        named = Labels(seen.malicious_label, seen.benign_label, seen.is_malicious)
        labels, notes = classes_for(model, seen.samples, named)
    else:
        material, seen, held_out = job.read_split(threat)
        model, labels, notes = None, (seen.benign_label, seen.malicious_label), []
    goal = job.goal(material.threat)
    hardened = harden_split(seen, held_out, material.whole.samples, labels, model, goal)
    if seen.first_column is not None and hardened.model is not model:
        hardened.model.first_column_ = seen.first_column
    if job.hide is not None:
        notes.append(_made_watchable(hardened.model, held_out))
    examined = replace(held_out, notes=(*held_out.notes, *notes))
    study = job.study(material.whole, examined, [hardened.before, hardened.after], len(seen))
    return replace(study, hardening=hardened)


def _made_watchable(model: Any, held_out: Dataset) -> str:
    try:
        carry_reference(model, held_out.samples)
    except InputError as error:
        return f"To watch this model, give monitor a --reference: {error}."
    return "The model carries a summary of the held-out samples, as the reference for monitor."


def _read_trainable(job: HardenJob, path: Path) -> Any:
    """The user's model, refused now if the run could only end in failure."""
    model = read_model(path, job.trust_pickle)
    if not is_booster(model, "xgboost"):
        check_copyable(model)
    if job.saves:
        model_bytes(model, trust=True)
    return model
