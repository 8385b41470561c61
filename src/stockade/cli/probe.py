"""`stockade probe`."""

from typing import Annotated

from stockade.cli import options
from stockade.cli.options import attacking, modelling
from stockade.cli.reports import show_summary
from stockade.cli.streams import show, working

_DESIGNS = "Only these: simple, around-benign, around-malicious, ensemble, randomised, hidden."


def probe(
    given: options.JobOptions,
    *,
    designs: Annotated[str | None, modelling("NAMES", _DESIGNS)] = None,
    threshold: options.Threshold = None,
    attackers: Annotated[
        str | None, attacking("NAMES", "Only these: anchor, confident, retrying, benign.")
    ] = None,
    repeats: Annotated[int, attacking("N", "How often each attacker starts afresh.")] = 1,
) -> None:
    """Attack by trial and error: is a detector evaded, would you notice, could you recover?"""
    with working(given.jobs, given.scheduler):
        from stockade.probing.probe import ProbeOptions
        from stockade.report.files import output_names
        from stockade.report.sections.probing import probing_blocks, probing_json
        from stockade.report.terminal import as_text
        from stockade.workflows.outputs import produce
        from stockade.workflows.probe import run_probe, write_probing

        job = given.job()
        plan = ProbeOptions(designs, attackers, repeats, threshold, job.seed)
        probing, written = produce(
            lambda: run_probe(job, plan), write_probing, given.out, output_names(), job
        )
    if given.json:
        show(probing_json(probing))
    else:
        show_summary(as_text(probing_blocks(probing)), written)
