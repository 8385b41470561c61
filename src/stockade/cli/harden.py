"""`stockade harden`."""

from pathlib import Path
from typing import Annotated

import typer

from stockade.cli import options
from stockade.cli.streams import complain, show, working
from stockade.cli.studies import show_study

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


def harden(
    data: options.Data = None,
    label: options.Label = None,
    malicious: options.Malicious = None,
    text: options.Text = None,
    drop: options.Drop = None,
    test: options.Test = None,
    example: options.Example = None,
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
            from stockade.workflows.harden import HardenJob, run_harden

            job = HardenJob(
                options.source_of(data, test, example, label, malicious, text, drop),
                model=model,
                trust_pickle=trust_pickle,
                max_loss=max_loss,
                max_features=max_features,
                hide=hide,
                fpr=fpr,
                saves=out is not None,
                threat=threat,
                budget=budget,
                effort=effort,
                limit=limit,
                seed=seed,
                show_samples=show_samples,
            )
            study, written = produce(lambda: run_harden(job), out, job, with_model=True)
    except WouldReplaceInputError:
        if not json:
            show(f"{_UNTOUCHED}\n")
        raise
    show_study(study, written, json, _NOT_SAVED)
    if json and not written:
        complain(_NOT_SAVED)
    if study.hardening and study.hardening.is_worse:
        if json:
            complain("Held-out samples show the hardened model to be worse; do not use it.")
        raise typer.Exit(_WORSE)
