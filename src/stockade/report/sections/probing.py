"""The report of `probe`: is each model evaded, would we notice, and could we recover?"""

from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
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
from stockade.report.formatting import percent, points
from stockade.report.json import strict_json
from stockade.report.plots.scatter import DOT_KEYS, Scatter
from stockade.report.plots.timeline import NARROW, WIDE, timeline_svg
from stockade.report.sections import threat
from stockade.report.sections.adversary import adversary_blocks
from stockade.report.sections.data import data_blocks
from stockade.report.sections.finding import subject, warnings
from stockade.report.versions import versions

FORMAT = 1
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
    labels = {"malicious_label": probing.malicious_label, "benign_label": probing.benign_label}
    return strict_json(
        {
            "format": FORMAT,
            "headline": headline(probing),
            "data": asdict(probing.data) | labels,
            "parts": probing.parts,
            "seed": probing.seed,
            "versions": versions(),
            "adversary": _adversary(probing),
            "threat": asdict(probing.threat),
            "caveats": list(_CAVEATS),
            "models": list(map(_model_record, probing.models)),
            "timelines": list(map(asdict, probing.timelines)),
        }
    )


def headline(probing: ProbeResult) -> str:
    """The finding, in one sentence."""
    rates = [rate for it in probing.models if (rate := _strongest(it).attack_rate) is not None]
    if not rates:
        return "No attacker found an accepted seed, which does not show that none exists."
    low, high = percent(min(rates)), percent(max(rates))
    span, total = low if low == high else f"{low} to {high}", len(probing.models)
    whom = probing.models[0].name if total == 1 else f"the {total} designs"
    if len(rates) < total:
        whom = f"{len(rates)} of {whom}"
    return f"By trial and error, the best attacker gets {span} of its samples past {whom}."


def answers(model: ProbedModel) -> dict[str, str]:
    """The answer to each of the three questions."""
    seeded = [it for it in model.outcomes if it.count("found_seed")]
    return {
        "evaded": _evaded(model),
        "noticed": _noticed(model, seeded),
        "recovered": _recovered(model, seeded),
    }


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
    scatter = Scatter(probing)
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
        yield PageOnly([_dots(scatter, outcome) for outcome in model.outcomes], "scatter")
        yield PageOnly([Paragraph(DOT_KEYS, "legend"), Paragraph(axes, "muted")])


def _table(model: ProbedModel) -> Table:
    """A column for each attacker. A row with nothing to say is left out."""
    columns = [_figures(model, outcome) for outcome in model.outcomes]
    rows = [Row(label, [column[label] for column in columns]) for label in columns[0]]
    telling = [row for row in rows if set(row.cells) != {_UNDEFINED}]
    return Table(list(map(_name_of, model.outcomes)), [("", telling)])


def _dots(scatter: Scatter, outcome: AttackerOutcome) -> Plot:
    caption = _name_of(outcome) if outcome.probes else f"{_name_of(outcome)}: {_NO_SEED}"
    draw = partial(scatter.svg, outcome)
    return Plot("Probes and attack samples over the data", draw, caption=[caption])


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
        partial(timeline_svg, timelines, *WIDE),
        partial(timeline_svg, timelines, *NARROW),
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
        if isnan(timeline.attack_rate[timeline.ends.index(start) + 1]):
            said.append(_NO_SEED)
        else:
            said.append("not stopped" if time is None else f"stopped after {time:,} samples")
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


def _evaded(model: ProbedModel) -> str:
    best, sentences = _strongest(model), []
    if best.attack_rate is not None:
        queries = counted(round(best.mean("queries") or 0), "query", "queries")
        sentences.append(
            f"The best attacker ({_name_of(best)}) gets {percent(best.attack_rate)} of its samples "
            f"accepted, after {queries}."
        )
    if failed := [it for it in model.outcomes if not it.count("found_seed")]:
        sentences.append(f"{_names(failed)} found no accepted seed, which proves nothing.")
    return " ".join(sentences)


def _noticed(model: ProbedModel, seeded: list[AttackerOutcome]) -> str:
    if model.not_watched:
        return f"It cannot be watched: {model.not_watched}."
    if not seeded:
        return "There was no attack to notice."
    sentences = []
    if caught := [it for it in seeded if it.count("alarm_after") == it.count("found_seed")]:
        slowest = max(run.alarm_after or 0 for it in caught for run in it.runs)
        sentences.append(f"The alarm rises within {slowest:,} samples for {_names(caught)}.")
    if some := [it for it in seeded if 0 < it.count("alarm_after") < it.count("found_seed")]:
        sentences.append(f"Only some runs alarm for {_names(some)}.")
    if missed := [it for it in seeded if not it.count("alarm_after")]:
        sentences.append(f"No alarm in {STREAM:,} samples for {_names(missed)}.")
    if model.false_alarm_after:
        sentences.append(
            f"It also alarms with no attack, after {model.false_alarm_after:,} samples, "
            "so an alarm says little."
        )
    return " ".join(sentences)


def _recovered(model: ProbedModel, seeded: list[AttackerOutcome]) -> str:
    if model.not_retrained:
        return f"It cannot be retrained: {model.not_retrained}."
    if not seeded:
        return "There was no attack to recover from."
    sentences = []
    if retrained := [it for it in seeded if it.count("confirmed")]:
        worst = min(it.mean("accuracy_change") or 0 for it in retrained)
        sentences.append(
            f"Retrained with at most {LABELS} labels, it rejects {_span(retrained, 'rejected')} of "
            f"the same attack; clean accuracy changes by {_signed_points(worst)} at worst."
        )
        fresh = _span(retrained, "fresh_attack_rate")
        sentences.append(
            f"Probing afresh gets {fresh} accepted."
            if fresh
            else "Probing afresh found no accepted seed, which proves nothing."
        )
    if doubted := [it for it in seeded if not it.count("confirmed")]:
        sentences.append(f"The labels did not confirm an attack by {_names(doubted)}.")
    return " ".join(sentences)


def _span(outcomes: list[AttackerOutcome], figure: str) -> str:
    shares = sorted(share for it in outcomes if (share := it.mean(figure)) is not None)
    return " to ".join(dict.fromkeys(map(percent, shares[:1] + shares[-1:])))


def _names(outcomes: list[AttackerOutcome]) -> str:
    return joined(map(_name_of, outcomes))


def _figures(model: ProbedModel, outcome: AttackerOutcome) -> dict[str, str]:
    """One attacker's figures against a model, by their labels."""

    def mean(figure: str, worded: Callable[[float], str] = percent) -> str:
        return _UNDEFINED if (value := outcome.mean(figure)) is None else worded(value)

    return {
        "Effective attack rate": _attack_rate(outcome),
        "Queries": mean("queries", "{:,.0f}".format),
        "Margin density": mean("margin_density"),
        "Data leak": mean("data_leak"),
        "Accepted by the hidden model": mean("hidden_attack_rate"),
        "Samples until the alarm": _UNDEFINED if model.not_watched else _alarm(outcome),
        "Same attack rejected": _rejected(outcome),
        "Change in clean accuracy": mean("accuracy_change", _signed_points),
        "Attack rate, probing afresh": _afresh(outcome),
    }


def _in_runs(cell: str, runs: int, possible: int) -> str:
    return cell if runs == possible else f"{cell} ({runs} of {possible} runs)"


def _attack_rate(outcome: AttackerOutcome) -> str:
    if outcome.attack_rate is None:
        return _NO_SEED
    return _in_runs(percent(outcome.attack_rate), outcome.count("found_seed"), len(outcome.runs))


def _alarm(outcome: AttackerOutcome) -> str:
    seeded = outcome.count("found_seed")
    if outcome.alarm_after is None:
        return "no alarm" if seeded else _UNDEFINED
    return _in_runs(f"{outcome.alarm_after:,}", outcome.count("alarm_after"), seeded)


def _rejected(outcome: AttackerOutcome) -> str:
    if (rejected := outcome.mean("rejected")) is None:
        return _UNDEFINED if outcome.mean("confirmed") is None else "not confirmed"
    return _in_runs(percent(rejected), outcome.count("confirmed"), outcome.count("found_seed"))


def _afresh(outcome: AttackerOutcome) -> str:
    if (rate := outcome.mean("fresh_attack_rate")) is None:
        return _NO_SEED if outcome.count("confirmed") else _UNDEFINED
    seeded = sum(run.fresh_attack_rate is not None for run in outcome.runs)
    return _in_runs(percent(rate), seeded, outcome.count("confirmed"))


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
        "runs": list(map(asdict, outcome.runs)),
    }
