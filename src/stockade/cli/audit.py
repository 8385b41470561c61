"""`stockade audit`."""

from typing import Annotated

import typer

from stockade._util.errors import InputError
from stockade.cli import options
from stockade.cli.options import Threshold
from stockade.cli.reports import show_report
from stockade.cli.streams import working

_GATE_FAILED = 1

Train = Annotated[
    str | None,
    options.modelling(
        metavar="NAMES",
        help="Train these instead: svm, lr, rbf, mlp, forest, boosting, milr. By default svm,lr.",
    ),
]
Filter = Annotated[
    str | None,
    options.modelling(
        metavar="NAME",
        help="A mail filter that you run: bogofilter, spamassassin, rspamd, or a command line.",
    ),
]
Fpr = Annotated[
    float | None,
    options.modelling(
        metavar="RATE", help="Set the threshold for this false-positive rate, such as 0.01."
    ),
]
Knowledge = Annotated[
    str,
    options.attacking(
        metavar="perfect|limited",
        help="A limited attacker cannot see the model, and attacks a surrogate of it.",
    ),
]
SurrogateSamples = Annotated[
    int | None,
    options.attacking(metavar="N", help="How many a limited attacker trains on; 500 unless given."),
]
SurrogateDraws = Annotated[
    int | None,
    options.attacking(metavar="N", help="How often it starts afresh; 5 unless given."),
]
GoodWords = Annotated[
    list[str] | None,
    options.attacking(
        metavar="NAMES",
        help="Also only add words: frequent, indicative, random, first, best, or a file of words.",
    ),
]
Poison = Annotated[
    bool,
    options.attacking(
        "--poison", metavar="", help="Also train on data that the attacker partly supplies."
    ),
]
FailUnder = Annotated[
    str | None,
    options.running(
        metavar="RATE@COST", help="Exit with 1 unless that is proven to be detected, as in 0.8@5."
    ),
]
AcceptUncertified = Annotated[
    bool,
    options.running(
        "--accept-uncertified", metavar="", help="Let the evasions found pass the gate, unproven."
    ),
]


@options.grouped
def audit(
    data: options.DataOptions,
    limit: options.Limit = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    train: Train = None,
    filter: Filter = None,
    fpr: Fpr = None,
    threshold: Threshold = None,
    threat: options.Threat = None,
    budget: options.Budget = 50,
    effort: options.Effort = 1,
    knowledge: Knowledge = "perfect",
    surrogate_samples: SurrogateSamples = None,
    surrogate_draws: SurrogateDraws = None,
    good_words: GoodWords = None,
    poison: Poison = False,
    fail_under: FailUnder = None,
    accept_uncertified: AcceptUncertified = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
    json: options.Json = False,
    show_samples: options.ShowSamples = False,
) -> None:
    """Find how many changes it takes to get each malicious sample past a detector."""
    sizes = {"samples": surrogate_samples, "draws": surrogate_draws}
    given_sizes = {name: size for name, size in sizes.items() if size is not None}
    if given_sizes and knowledge == "perfect":
        raise InputError("--surrogate-samples and --surrogate-draws need --knowledge limited")
    if accept_uncertified and fail_under is None:
        raise InputError("--accept-uncertified needs --fail-under")
    with working(jobs, scheduler):
        from stockade.evaluation.gate import Gate
        from stockade.evaluation.good_words.scenarios import named_scenarios
        from stockade.evaluation.limited.attacker import attacker_with
        from stockade.report.files import output_names, write_outputs
        from stockade.workflows.audit import AuditPlan, run_audit
        from stockade.workflows.job import Job
        from stockade.workflows.outputs import produce

        job = Job(data.source(), model, trust_pickle, threat, limit, seed, show_samples)
        attacker = attacker_with(knowledge, **given_sizes)
        words = named_scenarios(good_words) if good_words else None
        gate = None if fail_under is None else Gate.parse(fail_under, budget, accept_uncertified)
        plan = AuditPlan(
            train, filter, poison, threshold, fpr, budget, effort, attacker, words, gate
        )
        report, written = produce(
            lambda: run_audit(job, plan), write_outputs, out, output_names(), (job, plan)
        )
    show_report(report, written, json, "For the full report, add --out DIR.")
    if not all(verdict.passed for verdict in report.verdicts):
        raise typer.Exit(_GATE_FAILED)
