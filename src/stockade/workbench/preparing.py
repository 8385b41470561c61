"""From the options of `stockade serve` to trained models and an open database."""

from pathlib import Path
from typing import Any

from stockade._util.errors import InputError
from stockade.detectors.detector import classes_of
from stockade.detectors.input_spec import input_spec_of
from stockade.hardening.options import HardeningOptions
from stockade.storage.files import read_model
from stockade.workbench.api import Workbench
from stockade.workbench.panel import Panel, PanelModel, PanelTrainer
from stockade.workbench.retraining import PanelRetrainer
from stockade.workbench.store import Store
from stockade.workflows.job import Job


def saved_model(path: Path, trust_pickle: bool, malicious: Any) -> dict[str, PanelModel]:
    """The user's model file, under its name."""
    model = read_model(path, trust_pickle)
    expected = input_spec_of(model)
    if not expected.reads_text or classes_of(model) is None:
        raise InputError(f"the workbench is for mail, and {path.name} is no classifier of texts")
    member = PanelModel(model, expected.malicious if expected.malicious is not None else malicious)
    member.detector()  # Refuses now a model whose malicious class is unclear.
    return {path.name: member}


def workbench_for(
    job: Job | None, saved: dict[str, PanelModel], goal: HardeningOptions, store: Store
) -> Workbench:
    """Train the first panel, on the job's mail and the messages labelled in earlier runs."""
    if job is None:
        return Workbench(PanelRetrainer(Panel(saved), None), store, goal)
    _, seen, held_out = job.read_split()
    if not isinstance(seen.samples, list):
        raise InputError(
            "the workbench is for mail; give messages, or a table of one text and a label"
        )
    trainer = PanelTrainer(seen, held_out, goal)

    def retrain() -> Panel:
        return trainer.panel(store.labelled(), saved)

    return Workbench(PanelRetrainer(retrain(), retrain), store, goal)
