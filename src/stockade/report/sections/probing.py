"""The report of `probe`: is each model evaded, would we notice, and could we recover?"""

from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from math import isnan
from typing import Any

from stockade._util.formatting import counted, joined
from stockade.probing.attackers import ATTACKERS
from stockade.probing.result import AttackerOutcome, ProbedModel, ProbeResult, Run
from stockade.probing.rounds import Timeline
from stockade.probing.simulation import LABELS, STREAM
from stockade.report.blocks import (
    Block,
    Bullets,
    Heading,
    PageOnly,
    Paragraph,
    Plot,
    Row,
    Span,
    Table,
    Title,
)
from stockade.report.disclosure import disclosed_probing
from stockade.report.formatting import percent, points, spread
from stockade.report.json import opening, strict_json
from stockade.report.plots.scatter import DOT_KEYS, scatter_svg
from stockade.report.plots.svg import drawings
from stockade.report.plots.timeline import SIZES, draw_timelines
from stockade.report.sections import threat
from stockade.report.sections.adversary import adversary_blocks
from stockade.report.sections.data import data_blocks
from stockade.report.sections.finding import subject, warnings

_QUESTIONS = {
    "evaded": "How easily is it evaded?",
    "noticed": "Would we notice?",
    "recovered": "Could we recover?",
}
_CAVEATS = (
    "An accepted probe need not still be harmful, so an attack rate is not an evasion rate.",
    "Hiding features does not stop an attacker who holds real benign samples.",
    "A probe that fails proves nothing: another attacker may succeed. stockade audit gives proofs.",
)
_DESCRIPTIONS = {
    "simple": "One linear SVM on few columns.",
    "around-benign": "Accepts only what resembles the benign samples.",
    "around-malicious": "Flags only what resembles the malicious samples.",
    "ensemble": "The majority of 20 linear SVMs, each on half of the columns.",
    "randomised": "That ensemble, answering at random in proportion to its votes.",
    "hidden": "One ensemble answers from half of the columns, and another watches the rest.",
}
_MEANINGS = {
    "Attackers": "Anchor Points tries random samples until one is accepted, and explores around "
    "it. AP-HC keeps only the probes of which it is most sure, and Retrying only those that are "
    "accepted five times running. The fourth kind starts from real benign samples.",
    "Queries": "the verdicts that an attacker asked for. Each sample that it tries is a probe.",
    "Clean accuracy": "the share of all samples that are judged rightly without attack. Its "
    "changes are in percentage points.",
    "Effective attack rate": "the share of attack samples that are accepted. An attacker needs one "
    "accepted probe, a seed, to start from.",
    "Margin density": "of those accepted, the share on which an ensemble on all columns is split. "
    "The higher, the easier the attack is to notice.",
    "Data leak": "the share of attack samples that lie among the benign data. The higher, the "
    "harder it is to retrain against them.",
    "Alarm": f"the monitor watches {STREAM:,} samples, a fifth of them attacks.",
    "Recovery": f"up to {LABELS} of those are labelled, alarm or not. The model is retrained only "
    "if they confirm an attack.",
}
_COMPARED = (
    "Effective attack rate",
    "Samples until the alarm",
    "Same attack rejected",
    "Attack rate, probing afresh",
)
# The fields of a run that the JSON counts over the runs, with their keys. It averages the others.
_COUNTED = {"found_seed": "seeds_found", "alarm_after": "alarms", "confirmed": "confirmations"}
_NO_SEED = "no seed found"
_UNDEFINED = "-"


def probing_blocks(probing: ProbeResult) -> Iterator[Block]:
    """Describe what probing found, as far as it may be disclosed."""
    probing = disclosed_probing(probing)
    yield Title(headline(probing), subject("probe", probing.data))
    yield from warnings(probing.data)
    yield Bullets(_CAVEATS, are_notes=True)
    if probing.models[1:]:
        yield PageOnly(_side_by_side(probing.models))
    yield from _each_model(probing)
    if probing.timelines:
        yield from _rounds(probing)
    meanings = [(Span(f"{term}: ", "bold"), meaning) for term, meaning in _MEANINGS.items()]
    yield PageOnly([Heading("What the figures mean"), Bullets(meanings)])
    yield from adversary_blocks(_adversary(probing))
    if probing.threat.columns:
        yield PageOnly([threat.HEADING, *threat.limits_blocks(probing.threat)])
    yield from data_blocks(_scope(probing), probing.data, probing.seed)


def probing_json(probing: ProbeResult) -> str:
    """The result.json of `probe`. docs/probing.md lists its keys."""
    probing = disclosed_probing(probing)
    record = opening(headline(probing), probing.data, probing, probing.seed, parts=probing.parts)
    record |= {
        "adversary": _adversary(probing),
        "threat": probing.threat,
        "caveats": _CAVEATS,
        "models": list(map(_model_record, probing.models)),
        "timelines": probing.timelines,
    }
    return strict_json(record)


def headline(probing: ProbeResult) -> str:
    """The finding, in one sentence."""
    rates = [rate for it in probing.models if (rate := _strongest(it).attack_rate) is not None]
    if not rates:
        return "No attacker found an accepted seed, which does not show that none exists."
    total = len(probing.models)
    whom = probing.models[0].name if total == 1 else f"the {total} designs"
    if len(rates) < total:
        whom = f"{len(rates)} of {whom}"
    return f"By trial and error, the best attacker gets {spread(rates)} of its samples past {whom}."


def answers(model: ProbedModel) -> dict[str, str]:
    """The answer to each of the three questions."""
    seeded = [it for it in model.outcomes if it.count("found_seed")]
    noticed = " ".join(_noticed(model, seeded)) or "There was no attack to notice."
    if model.not_watched:
        noticed = f"It cannot be watched: {model.not_watched}."
    recovered = " ".join(_recovered(seeded)) or "There was no attack to recover from."
    if model.not_retrained:
        recovered = f"It cannot be retrained: {model.not_retrained}."
    return {"evaded": " ".join(_evaded(model)), "noticed": noticed, "recovered": recovered}


def _side_by_side(models: tuple[ProbedModel, ...]) -> Iterator[Block]:
    yield Heading("The designs side by side")
    for attacker, outcome in enumerate(models[0].outcomes):
        rows = []
        for at, model in enumerate(models):
            figures = _figures(model, model.outcomes[attacker])
            cells = [percent(model.clean_accuracy), *(figures[label] for label in _COMPARED)]
            rows.append(Row(Span(model.name, "name", f"model-{at + 1}"), cells))
        table = Table(["Clean accuracy", *_COMPARED], [("Design", rows)])
        yield PageOnly([table], fold=f"Attacker: {_name_of(outcome)}", is_open=attacker == 0)


def _each_model(probing: ProbeResult) -> Iterator[Block]:
    axes = "Projected on the data's two main directions: dots that overlap here may be far apart."
    if probing.axes:
        axes = f"Across: {probing.axes[0]}. Up: {probing.axes[1]}."
    for at, model in enumerate(probing.models):
        design = "" if probing.is_own_model else _DESCRIPTIONS.get(model.name, "")
        yield Heading(model.name, anchor=f"model-{at + 1}")
        yield Paragraph(
            f"{design} Clean accuracy {percent(model.clean_accuracy)}: "
            f"{percent(model.clean_detection)} detected, "
            f"{percent(model.false_positive_rate)} false positives."
        )
        for question, answer in answers(model).items():
            yield Paragraph((Span(_QUESTIONS[question], "bold"), f" {answer}"))
        yield _table(model)
        yield PageOnly([_dots(probing, outcome) for outcome in model.outcomes], "scatter")
        yield PageOnly([Paragraph(DOT_KEYS, "legend"), Paragraph(axes, "muted")])


def _table(model: ProbedModel) -> Table:
    """A column for each attacker. A row with nothing to say is left out."""
    columns = [_figures(model, outcome) for outcome in model.outcomes]
    rows = [Row(label, [column[label] for column in columns]) for label in columns[0]]
    telling = [row for row in rows if set(row.cells) != {_UNDEFINED}]
    return Table(list(map(_name_of, model.outcomes)), [("", telling)])


def _dots(probing: ProbeResult, outcome: AttackerOutcome) -> Plot:
    caption = _name_of(outcome) if outcome.probes else f"{_name_of(outcome)}: {_NO_SEED}"
    draw = partial(scatter_svg, probing, outcome)
    return Plot("Probes and attack samples over the data", [draw], caption=[caption])


def _rounds(probing: ProbeResult) -> Iterator[Block]:
    timelines = probing.timelines
    yield Heading("Rounds of attack and recovery")
    yield Paragraph(
        f"In each round the attacker ({_name_of(probing.models[0].outcomes[0])}) probes the hidden "
        "design as it then is. The static defender never learns. The watched one labels up to "
        f"{LABELS} samples after an alarm. The fully labelled one learns from every mistake."
    )
    yield Plot(
        "Accepted attacks and clean accuracy over time. The list below gives the figures.",
        drawings(partial(draw_timelines, timelines), "timeline", SIZES),
        caption=[
            "An attack is stopped once nine tenths of it is rejected. Bars under the curves give "
            "the watched defender's time to recover, in samples."
        ],
    )
    yield Bullets(list(map(_recoveries, timelines)))


def _recoveries(timeline: Timeline) -> tuple[Span, str]:
    """How a defender fared, round by round."""
    said = []
    for start, time in zip(timeline.starts, timeline.recovery_times, strict=True):
        stopped = "not stopped" if time is None else f"stopped after {time:,} samples"
        rate = timeline.attack_rate[timeline.ends.index(start) + 1]
        said.append(_NO_SEED if isnan(rate) else stopped)
    outcome = f", with {timeline.labels:,} labels: {', then '.join(said)}."
    return Span(timeline.defender.capitalize(), "bold"), outcome


def _adversary(probing: ProbeResult) -> dict[str, str]:
    attackers = [ATTACKERS[it.attacker] for it in probing.models[0].outcomes]
    knowledge = "only whether each of its probes is accepted"
    if seeds := max(it.benign_seeds for it in attackers):
        knowledge += f"; the attacker from benign samples also holds {seeds} real ones"
    varies = (
        f"varies {counted(probing.dimensions, 'column')} within the threat model's limits"
        if probing.threat.columns
        else f"writes messages from the {counted(probing.dimensions, 'commonest word')}"
    )
    return {
        "goal": f"to get many samples of its own taken for {probing.benign_label}",
        "knowledge": knowledge,
        "capability": f"{varies}, at any cost, and sends a fifth of the traffic; "
        "it cannot choose the labels of training data",
    }


def _scope(probing: ProbeResult) -> str:
    data, parts = probing.data, probing.parts
    use = "train the instruments and any retrained copy" if probing.is_own_model else "train"
    runs = len(probing.models[0].outcomes[0].runs)
    return (
        f"Read {counted(data.samples, 'sample')}: {data.malicious:,} {probing.malicious_label} "
        f"(malicious) and {data.benign:,} {probing.benign_label}. {parts['training']:,} {use}, "
        f"{parts['reference']:,} calibrate the monitor, and {parts['traffic']:,} are held out "
        f"as clean traffic. Each attacker ran {'once' if runs == 1 else f'{runs} times'}."
    )


def _name_of(outcome: AttackerOutcome) -> str:
    return ATTACKERS[outcome.attacker].name


def _signed_points(share: float) -> str:
    return f"{'+' if share > 0 else ''}{points(share)}"


def _strongest(model: ProbedModel) -> AttackerOutcome:
    return max(model.outcomes, key=lambda it: -1 if it.attack_rate is None else it.attack_rate)


def _evaded(model: ProbedModel) -> Iterator[str]:
    best = _strongest(model)
    if best.attack_rate is not None:
        queries = counted(round(best.mean("queries") or 0), "query", "queries")
        yield (
            f"The best attacker ({_name_of(best)}) gets {percent(best.attack_rate)} of its samples "
            f"accepted, after {queries}."
        )
    if failed := [it for it in model.outcomes if not it.count("found_seed")]:
        yield f"{_names(failed)} found no accepted seed, which proves nothing."


def _noticed(model: ProbedModel, seeded: list[AttackerOutcome]) -> Iterator[str]:
    if caught := [it for it in seeded if it.count("alarm_after") == it.count("found_seed")]:
        slowest = max(run.alarm_after or 0 for it in caught for run in it.runs)
        yield f"The alarm rises within {slowest:,} samples for {_names(caught)}."
    if some := [it for it in seeded if 0 < it.count("alarm_after") < it.count("found_seed")]:
        yield f"Only some runs alarm for {_names(some)}."
    if missed := [it for it in seeded if not it.count("alarm_after")]:
        yield f"No alarm in {STREAM:,} samples for {_names(missed)}."
    if seeded and (after := model.false_alarm_after):
        yield f"It also alarms with no attack, after {after:,} samples, so an alarm says little."


def _recovered(seeded: list[AttackerOutcome]) -> Iterator[str]:
    if retrained := [it for it in seeded if it.count("confirmed")]:
        worst = min(it.mean("accuracy_change") or 0 for it in retrained)
        yield (
            f"Retrained with at most {LABELS} labels, it rejects {_span(retrained, 'rejected')} of "
            f"the same attack; clean accuracy changes by {_signed_points(worst)} at worst."
        )
        if fresh := _span(retrained, "fresh_attack_rate"):
            yield f"Probing afresh gets {fresh} accepted."
        else:
            yield "Probing afresh found no accepted seed, which proves nothing."
    if doubted := [it for it in seeded if not it.count("confirmed")]:
        yield f"The labels did not confirm an attack by {_names(doubted)}."


def _span(outcomes: list[AttackerOutcome], figure: str) -> str:
    shares = [share for it in outcomes if (share := it.mean(figure)) is not None]
    return spread(shares) if shares else ""


def _names(outcomes: list[AttackerOutcome]) -> str:
    return joined(map(_name_of, outcomes))


def _figures(model: ProbedModel, outcome: AttackerOutcome) -> dict[str, str]:
    """One attacker's figures against a model, by their labels."""

    def mean(figure: str, worded: Callable[[float], str] = percent) -> str:
        return _UNDEFINED if (value := outcome.mean(figure)) is None else worded(value)

    def in_runs(figure: str, possible: int, if_none: str, cell: str = "") -> str:
        """A figure that only some of the `possible` runs may have reached."""
        runs = sum(getattr(run, figure) is not None for run in outcome.runs)
        if not runs:
            return if_none if possible else _UNDEFINED
        cell = cell or mean(figure)
        return cell if runs == possible else f"{cell} ({runs} of {possible} runs)"

    seeded, confirmed = outcome.count("found_seed"), outcome.count("confirmed")
    alarm = in_runs("alarm_after", seeded, "no alarm", f"{outcome.alarm_after or 0:,}")
    unconfirmed = _UNDEFINED if outcome.mean("confirmed") is None else "not confirmed"
    return {
        "Effective attack rate": in_runs("attack_rate", len(outcome.runs), _NO_SEED),
        "Queries": mean("queries", "{:,.0f}".format),
        "Margin density": mean("margin_density"),
        "Data leak": mean("data_leak"),
        "Accepted by the hidden model": mean("hidden_attack_rate"),
        "Samples until the alarm": _UNDEFINED if model.not_watched else alarm,
        "Same attack rejected": in_runs("rejected", seeded, unconfirmed),
        "Change in clean accuracy": mean("accuracy_change", _signed_points),
        "Attack rate, probing afresh": in_runs("fresh_attack_rate", confirmed, _NO_SEED),
    }


def _model_record(model: ProbedModel) -> dict[str, Any]:
    return {
        **{it.name: getattr(model, it.name) for it in fields(model) if it.name != "outcomes"},
        "answers": answers(model),
        "attackers": list(map(_outcome_record, model.outcomes)),
    }


def _outcome_record(outcome: AttackerOutcome) -> dict[str, Any]:
    return {
        "name": outcome.attacker,
        **{key: outcome.count(figure) for figure, key in _COUNTED.items()},
        **{it.name: outcome.mean(it.name) for it in fields(Run) if it.name not in _COUNTED},
        "alarm_after": outcome.alarm_after,
        "runs": outcome.runs,
    }
