"""The three questions about a probed model, answered in words."""

from stockade._util.formatting import counted
from stockade.probing.attackers import ATTACKERS
from stockade.probing.findings import AttackerOutcome, ProbedModel, ProbeResult
from stockade.probing.runs import LABELS, STREAM
from stockade.report.formatting import percent, points

QUESTIONS = {
    "evaded": "How easily is it evaded?",
    "noticed": "Would we notice?",
    "recovered": "Could we recover?",
}
CAVEATS = (
    "An accepted probe need not still be harmful, so an attack rate is not an evasion rate.",
    "Hiding features does not stop an attacker who holds real benign samples.",
    "A probe that fails proves nothing: another attacker may succeed. stockade audit gives proofs.",
)
DESCRIPTIONS = {
    "simple": "One linear SVM on few columns.",
    "around-benign": "Accepts only what resembles the benign samples.",
    "around-malicious": "Flags only what resembles the malicious samples.",
    "ensemble": "The majority of 20 linear SVMs, each on half of the columns.",
    "randomised": "That ensemble, answering at random in proportion to its votes.",
    "hidden": "One ensemble answers from half of the columns, and another watches the rest.",
}


def name_of(outcome: AttackerOutcome) -> str:
    return ATTACKERS[outcome.attacker].name


def headline(probing: ProbeResult) -> str:
    rates = [rate for it in probing.models if (rate := _strongest(it).attack_rate) is not None]
    if not rates:
        return "No attacker found an accepted seed, which does not show that none exists."
    low, high = percent(min(rates)), percent(max(rates))
    span, total = low if low == high else f"{low} to {high}", len(probing.models)
    whom = probing.models[0].name if total == 1 else f"the {total} designs"
    if len(rates) < total:
        whom = f"{len(rates)} of {whom}"
    return f"By trial and error, the best attacker gets {span} of its samples past {whom}."


def clean(model: ProbedModel) -> str:
    return (
        f"Clean accuracy {percent(model.clean_accuracy)}: {percent(model.clean_detection)} "
        f"detected, {percent(model.false_positive_rate)} false positives."
    )


def answers(model: ProbedModel) -> dict[str, str]:
    """By the keys of `QUESTIONS`."""
    seeded = [it for it in model.outcomes if it.count("found_seed")]
    return {
        "evaded": _evaded(model),
        "noticed": _noticed(model, seeded),
        "recovered": _recovered(model, seeded),
    }


def adversary(probing: ProbeResult) -> dict[str, str]:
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


def scope(probing: ProbeResult) -> str:
    data, parts = probing.data, probing.parts
    use = "train the instruments and any retrained copy" if probing.is_own_model else "train"
    runs = len(probing.models[0].outcomes[0].runs)
    return (
        f"Read {counted(data.samples, 'sample')}: {data.malicious:,} {probing.malicious_label} "
        f"(malicious) and {data.benign:,} {probing.benign_label}. {parts['training']:,} {use}, "
        f"{parts['reference']:,} calibrate the monitor, and {parts['traffic']:,} are held out "
        f"as clean traffic. Each attacker ran {'once' if runs == 1 else f'{runs} times'}."
    )


def change(share: float) -> str:
    return f"{'+' if share > 0 else ''}{points(share)}"


def _strongest(model: ProbedModel) -> AttackerOutcome:
    return max(model.outcomes, key=lambda it: -1 if it.attack_rate is None else it.attack_rate)


def _evaded(model: ProbedModel) -> str:
    best, sentences = _strongest(model), []
    if best.attack_rate is not None:
        queries = counted(round(best.mean("queries") or 0), "query", "queries")
        sentences.append(
            f"The best attacker ({name_of(best)}) gets {percent(best.attack_rate)} of its samples "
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
            f"the same attack; clean accuracy changes by {change(worst)} at worst."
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
    *others, last = map(name_of, outcomes)
    return f"{', '.join(others)} and {last}" if others else last
