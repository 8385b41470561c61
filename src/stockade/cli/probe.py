"""`stockade probe`."""

from typing import Annotated

from stockade.cli import options
from stockade.cli.options import Threshold
from stockade.cli.reports import show_summary
from stockade.cli.streams import show, working

Designs = Annotated[
    str | None,
    options.modelling(
        metavar="NAMES",
        help="Only these: simple, around-benign, around-malicious, ensemble, randomised, hidden.",
    ),
]
Attackers = Annotated[
    str | None,
    options.attacking(metavar="NAMES", help="Only these: anchor, confident, retrying, benign."),
]
Repeats = Annotated[
    int, options.attacking(metavar="N", help="How often each attacker starts afresh.")
]


@options.grouped
def probe(
    data: options.DataOptions,
    limit: options.Limit = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    designs: Designs = None,
    threshold: Threshold = None,
    threat: options.Threat = None,
    attackers: Attackers = None,
    repeats: Repeats = 1,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
    json: options.Json = False,
    show_samples: options.ShowSamples = False,
) -> None:
    """Attack by trial and error: is a detector evaded, would you notice, could you recover?"""
    with working(jobs, scheduler):
        from stockade.probing.probe import ProbeOptions
        from stockade.report.files import output_names
        from stockade.report.sections.probing import probing_blocks, probing_json
        from stockade.report.terminal import as_text
        from stockade.workflows.job import Job
        from stockade.workflows.outputs import produce
        from stockade.workflows.probe import run_probe, write_probing

        job = Job(data.source(), model, trust_pickle, threat, limit, seed, show_samples)
        plan = ProbeOptions(designs, attackers, repeats, threshold, seed)
        probing, written = produce(
            lambda: run_probe(job, plan), write_probing, out, output_names(), job
        )
    if json:
        show(probing_json(probing))
    else:
        show_summary(
            as_text(probing_blocks(probing)), written, "For the full report, add --out DIR."
        )
