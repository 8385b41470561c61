"""`stockade harden`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from stockade.cli import options
from stockade.cli.reports import show_report
from stockade.cli.streams import complain, show, working

_WORSE = 1
_UNTOUCHED = "Nothing was trained or written, and your files are as they were."
_NOT_SAVED = "The model was not saved. To save it, and the full report, run again with --out DIR."

Model = Annotated[
    Path | None,
    options.modelling(
        metavar="FILE", help="Your fitted model, as the baseline. It comes back if nothing helps."
    ),
]
MaxLoss = Annotated[
    float,
    options.modelling(
        metavar="SHARE", help="The most clean detection to give up; 0.01 is one point."
    ),
]
Fpr = Annotated[
    float | None,
    options.modelling(
        metavar="RATE", help="The false-positive rate to work at: by default your model's, or 1%."
    ),
]
MaxFeatures = Annotated[
    int | None, options.modelling(metavar="N", help="The most features that the model may use.")
]
Hide = Annotated[
    float | None,
    options.modelling(
        metavar="SHARE", help="Keep this share of the columns out of the answers, for monitor."
    ),
]
Out = Annotated[
    Path | None,
    options.running(metavar="DIR", help="Write model.skops, report.html and result.json here."),
]


@options.grouped
def harden(
    data: options.DataOptions,
    limit: options.Limit = None,
    model: Model = None,
    trust_pickle: options.TrustPickle = False,
    fpr: Fpr = None,
    max_loss: MaxLoss = 0.01,
    max_features: MaxFeatures = None,
    hide: Hide = None,
    threat: options.Threat = None,
    budget: options.Budget = 50,
    effort: options.Effort = 1,
    show_samples: options.ShowSamples = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    out: Out = None,
    json: options.Json = False,
) -> None:
    """Train a detector that is harder to evade, at nearly the same clean detection."""
    from stockade.workflows.outputs import WouldReplaceInputError, produce

    try:
        with working(jobs, scheduler):
            from stockade.hardening.options import HardeningOptions
            from stockade.report.files import output_names, write_outputs
            from stockade.threat.model import ThreatModel
            from stockade.workflows.harden import run_harden
            from stockade.workflows.job import Job

            job = Job(data.source(), model, trust_pickle, threat, limit, seed, show_samples)
            goal = HardeningOptions(
                ThreatModel(), max_loss, max_features, budget, effort, seed, hide, fpr
            )
            run = partial(run_harden, job, goal, saves=out is not None)
            report, written = produce(run, write_outputs, out, output_names(with_model=True), job)
    except WouldReplaceInputError:
        if not json:
            show(f"{_UNTOUCHED}\n")
        raise
    show_report(report, written, json, _NOT_SAVED)
    if json and not written:
        complain(_NOT_SAVED)
    if report.hardening and report.hardening.is_worse:
        if json:
            complain("Held-out samples show the hardened model to be worse; do not use it.")
        raise typer.Exit(_WORSE)
