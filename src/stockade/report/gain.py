"""What hardening gained and what it cost, in plain sentences. Bad news comes first."""

from collections.abc import Iterator

from stockade.data.wording import counted
from stockade.defenses.outcome import Hardened, Trial
from stockade.evaluation.metrics import allowed_false_positives
from stockade.report.headline import Headline
from stockade.report.wording import counted_change, number, percent, points
from stockade.threat.limits import exceeds

_FEW = 10


def hardening_headline(hardened: Hardened) -> Headline:
    others = (_choice(hardened), *_detection(hardened), *_doubts(hardened))
    return Headline(_verdict(hardened), _basis(hardened), others)


def settings_of(trial: Trial) -> str:
    """`bound 0.03, C 1`."""
    return ", ".join(
        f"{name}: {value}" if isinstance(value, str | bool) else f"{name} {number(value)}"
        for name, value in trial.settings.items()
    )


def described(trial: Trial) -> str:
    return f"{trial.defence} ({settings_of(trial)})" if trial.settings else trial.defence


def _verdict(hardened: Hardened) -> str:
    if hardened.kept_baseline:
        return "No defence helped, so the model is the baseline."
    before, after = map(number, hardened.hardness)
    span, loss = f"from {before} to {after}", hardened.loss
    went = f"stayed at {before}" if before == after else f"went {span}"
    excess = f"{points(loss)} of clean detection, over the limit of {points(hardened.max_loss)}"
    if not hardened.helped:
        also = "" if hardened.within_limit else f" It also lost {excess}."
        return (
            f"Hardening did not help: on held-out samples, hardness {went}.{also} "
            "The hardened model is returned all the same, since those samples decide nothing."
        )
    times = f"{number(hardened.gain)}-fold, " if hardened.gain else ""
    if not hardened.within_limit:
        return f"Hardening lost {excess}. Hardness rose {times}{span}."
    cost = f"for {points(loss)}" if loss > 0 else "with no loss"
    stored = hardened.before.clean_detection.value - hardened.after.clean_detection.value
    # The saved model will run at its stored threshold, so a loss there must not be hidden.
    at_stored = (
        f" At its stored threshold it detects {points(stored)} less."
        if exceeds(stored, hardened.max_loss)
        else ""
    )
    return f"Hardness rose {times}{span}, {cost} of clean detection.{at_stored}"


def _basis(hardened: Hardened) -> str:
    evasions = hardened.after.evasions
    change = counted_change(evasions.space)
    measure = f"number of {change}s that it takes" if change else "cost"
    before, after = (number(it.certified_hardness) for it in (hardened.before, hardened.after))
    figures = (
        f"It is {number(hardened.hardness[1])}, of which {after} is certified (proven)."
        if hardened.kept_baseline
        else f"Certified (proven) hardness went from {before} to {after}."
    )
    return (
        f"Hardness is the mean {measure} to get a held-out malicious sample through, for an "
        f"attacker who knows the model, counting at most {evasions.budget:g}. {figures}"
    )


def _choice(hardened: Hardened) -> str:
    others, limit = len(hardened.trials) - 1, points(hardened.max_loss)
    if not others:
        return "There was no defence to try."
    if hardened.kept_baseline:
        return (
            f"Of {counted(others, 'candidate')}, none was harder to evade in cross-validation "
            f"while losing at most {limit} of clean detection."
        )
    cap = hardened.max_features
    size = f", with at most {counted(cap, 'feature')}" if cap else ""
    return f"Chosen from {counted(others, 'candidate')}{size}: {described(hardened.chosen)}."


def _detection(hardened: Hardened) -> Iterator[str]:
    if hardened.kept_baseline:
        return
    results = hardened.before, hardened.after
    matched = [percent(it.detection_at_fpr.value) for it in results]
    stored = [
        f"{percent(it.clean_detection.value)} with {percent(it.false_positive_rate)}"
        for it in results
    ]
    yield (
        f"With both models set to at most {hardened.after.fpr * 100:g}% false positives, the "
        f"baseline detects {matched[0]} before any attack, and the hardened model {matched[1]}."
    )
    yield (
        f"At their stored thresholds, the baseline detects {stored[0]} false positives, and the "
        f"hardened model {stored[1]}."
    )


def _doubts(hardened: Hardened) -> Iterator[str]:
    before, after = hardened.before, hardened.after
    if not hardened.within_limit:
        loss = hardened.chosen.loss
        expected = f"a loss of {points(loss)}" if loss > 0 else "no loss"
        yield (
            f"Cross-validation showed {expected}. "
            f"Each of the {len(after.evasions):,} held-out malicious samples is worth "
            f"{points(1 / len(after.evasions))}."
        )
    if (
        not hardened.within_limit
        and (allowed := allowed_false_positives(after.benign_count, after.fpr)) < _FEW
    ):
        yield (
            f"That loss is uncertain: only {counted(allowed, 'benign sample')} may lie above each "
            "threshold, so a single one can move it far."
        )
    if before.unknown or after.unknown:
        yield (
            f"Unknown samples ({before.unknown:,} before, {after.unknown:,} after) count here as "
            "their lower bound; the figures below count them as the whole budget."
        )
    if before.unknown and hardened.helped:
        yield f"The baseline's hardness may be up to {number(before.hardness)}, and the gain less."
