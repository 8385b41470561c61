"""`stockade harden`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from stockade.cli import options
from stockade.cli.options import modelling, running
from stockade.cli.reports import show_report
from stockade.cli.streams import complain, show, working

_WORSE = 1
_UNTOUCHED = "Nothing was trained or written, and your files are as they were."
_NOT_SAVED = "The model was not saved. To save it, and the full report, run again with --out DIR."


@dataclass(frozen=True, kw_only=True)
class BaselineOptions(options.JobOptions):
    model: Annotated[
        Path | None,
        modelling("FILE", "Your fitted model, as the baseline. It comes back if nothing helps."),
    ] = None
    out: Annotated[
        Path | None, running("DIR", "Write model.skops, report.html and result.json here.")
    ] = None


def harden(
    given: BaselineOptions,
    *,
    fpr: Annotated[
        float | None,
        modelling("RATE", "The false-positive rate to work at: by default your model's, or 1%."),
    ] = None,
    max_loss: Annotated[
        float, modelling("SHARE", "The most clean detection to give up; 0.01 is one point.")
    ] = 0.01,
    max_features: Annotated[
        int | None, modelling("N", "The most features that the model may use.")
    ] = None,
    hide: Annotated[
        float | None,
        modelling("SHARE", "Keep this share of the columns out of the answers, for monitor."),
    ] = None,
    budget: options.Budget = 50,
    effort: options.Effort = 1,
) -> None:
    """Train a detector that is harder to evade, at nearly the same clean detection."""
    from stockade.workflows.outputs import WouldReplaceInputError, produce

    try:
        with working(given.jobs, given.scheduler):
            from stockade.hardening.options import HardeningOptions
            from stockade.report.files import output_names, write_outputs
            from stockade.threat.model import ThreatModel
            from stockade.workflows.harden import run_harden

            job, out = given.job(), given.out
            goal = HardeningOptions(
                ThreatModel(), max_loss, max_features, budget, effort, job.seed, hide, fpr
            )
            run = partial(run_harden, job, goal, saves=out is not None)
            report, written = produce(run, write_outputs, out, output_names(with_model=True), job)
    except WouldReplaceInputError:
        if not given.json:
            show(f"{_UNTOUCHED}\n")
        raise
    show_report(report, written, given.json, _NOT_SAVED)
    if given.json and not written:
        complain(_NOT_SAVED)
    if report.hardening and report.hardening.is_worse:
        if given.json:
            complain("Held-out samples show the hardened model to be worse; do not use it.")
        raise typer.Exit(_WORSE)
