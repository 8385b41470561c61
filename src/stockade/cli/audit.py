"""`stockade audit`."""

from typing import Annotated

import typer

from stockade._util.errors import InputError
from stockade.cli import options
from stockade.cli.options import attacking, modelling, running
from stockade.cli.reports import show_report
from stockade.cli.streams import working

_GATE_FAILED = 1
_TRAIN = "Train these instead: svm, lr, rbf, mlp, forest, boosting, milr. By default svm,lr."
_FILTER = "A mail filter that you run: bogofilter, spamassassin, rspamd, or a command line."
_KNOWLEDGE = "A limited attacker cannot see the model, and attacks a surrogate of it."
_GOOD_WORDS = "Also only add words: frequent, indicative, random, first, best, or a file of words."
_FAIL_UNDER = "Exit with 1 unless that is proven detected, as in 0.8@5 or 0.8@padding. Repeatable."


def audit(
    given: options.JobOptions,
    *,
    train: Annotated[str | None, modelling("NAMES", _TRAIN)] = None,
    filter: Annotated[str | None, modelling("NAME", _FILTER)] = None,
    fpr: Annotated[
        float | None,
        modelling("RATE", "Set the threshold for this false-positive rate, such as 0.01."),
    ] = None,
    threshold: options.Threshold = None,
    budget: options.Budget = 50,
    effort: options.Effort = 1,
    knowledge: Annotated[str, attacking("perfect|limited", _KNOWLEDGE)] = "perfect",
    surrogate_samples: Annotated[
        int | None, attacking("N", "How many a limited attacker trains on; 500 unless given.")
    ] = None,
    surrogate_draws: Annotated[
        int | None, attacking("N", "How often it starts afresh; 5 unless given.")
    ] = None,
    good_words: Annotated[list[str] | None, attacking("NAMES", _GOOD_WORDS)] = None,
    poison: Annotated[
        bool, attacking("--poison", "Also train on data that the attacker partly supplies.")
    ] = False,
    no_tricks: Annotated[
        bool, attacking("--no-tricks", "Do not try padding, look-alikes and the like on texts.")
    ] = False,
    fail_under: Annotated[list[str] | None, running("RATE@COST", _FAIL_UNDER)] = None,
    accept_uncertified: Annotated[
        bool, running("--accept-uncertified", "Let the evasions found pass the gate, unproven.")
    ] = False,
) -> None:
    """Find how many changes it takes to get each malicious sample past a detector."""
    sizes = {"samples": surrogate_samples, "draws": surrogate_draws}
    chosen_sizes = {name: size for name, size in sizes.items() if size is not None}
    if chosen_sizes and knowledge == "perfect":
        raise InputError("--surrogate-samples and --surrogate-draws need --knowledge limited")
    if accept_uncertified and not fail_under:
        raise InputError("--accept-uncertified needs --fail-under")
    with working(given.jobs, given.scheduler):
        from stockade.evaluation.gate import parse_gate
        from stockade.evaluation.good_words.scenarios import named_scenarios
        from stockade.evaluation.limited.attacker import attacker_with
        from stockade.report.files import output_names, write_outputs
        from stockade.workflows.audit import AuditPlan, run_audit
        from stockade.workflows.outputs import produce

        job = given.job()
        attacker = attacker_with(knowledge, **chosen_sizes)
        words = named_scenarios(good_words) if good_words else None
        gates = tuple(parse_gate(text, budget, accept_uncertified) for text in fail_under or ())
        plan = AuditPlan(
            train,
            filter,
            poison,
            threshold,
            fpr,
            budget,
            effort,
            attacker,
            words,
            gates,
            not no_tricks,
        )
        report, written = produce(
            lambda: run_audit(job, plan), write_outputs, given.out, output_names(), (job, plan)
        )
    show_report(report, written, given.json)
    if not all(verdict.passed for verdict in report.verdicts):
        raise typer.Exit(_GATE_FAILED)
