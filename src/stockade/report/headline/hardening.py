"""What hardening gained and what it cost, in plain sentences. Bad news comes first."""

from collections.abc import Iterator

from stockade._util.formatting import counted
from stockade.evaluation.metrics import allowed_false_positives
from stockade.evaluation.result import AuditResult
from stockade.hardening.outcome import Hardened, Trial
from stockade.report.formatting import (
    in_units,
    interval,
    number,
    percent,
    percentage_points,
    points,
)
from stockade.report.headline.audit import Headline
from stockade.threat.limits import exceeds
from stockade.threat.tricks import ALL, TRICKS, label_of
from stockade.threat.tricks.padding import PADDING

# A candidate over the limit on loss is worth naming at so many times the baseline's hardness.
_WORTH_NAMING = 1.5
_FEW = 10


def hardening_headline(hardened: Hardened) -> Headline:
    """The gain in hardness and its cost, then the defence chosen and what to doubt."""
    others = (
        *_other_tricks(hardened),
        *_choice(hardened),
        *_detection(hardened),
        *_doubts(hardened),
    )
    padding = _padding(hardened), _why_undefended(hardened)
    first = _verdict(hardened), *padding, hardened.obstacle, hardened.on_whole_table
    return Headline(" ".join(filter(None, first)), _basis(hardened), others)


def settings_of(trial: Trial) -> str:
    """A candidate's settings: `bound 0.03, C 1`."""
    return ", ".join(
        f"{name}: {value}" if isinstance(value, str | bool) else f"{name} {number(value)}"
        for name, value in trial.settings.items()
    )


def rate_of(hardened: Hardened) -> str:
    """The false-positive rate that hardening worked at: `1%`, or `23.4%`."""
    return f"{number(100 * hardened.fpr)}%"


def hardness_of(result: AuditResult) -> str:
    """Hardness, from what is proven to what was found."""
    return interval(result.certified_hardness, result.hardness)


def _verdict(hardened: Hardened) -> str:
    if hardened.obstacle and len(hardened.trials) == 1:
        return f"No defence could be judged, so {_what_is_kept(hardened)}."
    if hardened.kept_baseline:
        return f"No defence helped, so {_what_is_kept(hardened)}."
    gain = _gain(hardened)
    if hardened.lost_too_much:
        return f"{_excess(hardened)}, and by more than chance. Do not use this model. {gain}"
    if lost := hardened.worse_tricks:
        return f"With {_change(hardened, lost[0])}. Do not use this model. {gain}"
    if hardened.is_worse:
        also = "" if hardened.within_limit else f" {_excess(hardened)}."
        return f"{gain}{also} Do not use this model."
    if not (hardened.helped or hardened.better_tricks):
        return (
            f"{gain} It did help in cross-validation, and held-out samples decide nothing, "
            "so the hardened model is returned."
        )
    if not hardened.within_limit:
        return f"{_excess(hardened)}, though by no more than chance. {gain}"
    stored = hardened.before.clean_detection.value - hardened.after.clean_detection.value
    cost = f"{percentage_points(hardened.loss)} less" if hardened.loss > 0 else "no less"
    where = "" if hardened.own_loss else ", at equal false positives"
    verdict = f"{gain} Without attack it detects {cost}{where}."
    # The saved model will run at its stored threshold, so a loss there must not be hidden.
    if exceeds(stored, hardened.max_loss):
        return f"{verdict} At its stored threshold it detects {points(stored)} less."
    return verdict


def _gain(hardened: Hardened) -> str:
    """What an evasion takes now and took before. A gain is the least that the proofs allow."""
    space = hardened.after.evasions.space
    before, after = map(hardness_of, (hardened.before, hardened.after))
    if hardened.helped:
        most, least = map(number, hardened.hardness)
        before = most if before == most else f"at most {most}"
        after = least if after == least else f"at least {least}"
        return f"Evading the model now takes {in_units(after, space)} on average, up from {before}."
    lead = (
        "No gain is proven, other than against tricks"
        if hardened.better_tricks
        else "Hardening did not help"
    )
    was = "as before" if before == after else f"against {before} before"
    return f"{lead}: on held-out samples, evasion takes {in_units(after, space)} on average, {was}."


def _padding(hardened: Hardened) -> str | None:
    before, after = (it.tricks.get(PADDING.name) for it in (hardened.before, hardened.after))
    if before is None or after is None or hardened.worse_tricks[:1] == (PADDING.name,):
        return None
    if not after.certified_rate:
        return f"With {_change(hardened, PADDING.name)}."
    was = "" if hardened.kept_baseline else f"; before, {percent(before.detection_rate)} was"
    return f"Under any padding, {percent(after.certified_rate)} is proven to be detected{was}."


def _why_undefended(hardened: Hardened) -> str | None:
    """The reason, and what to do about it, if padding gets most of the detected samples through."""
    padding, clean = hardened.after.tricks.get(PADDING.name), hardened.after.clean_detection.value
    if padding is None or padding.detection_rate >= clean / 2:
        return None
    lead = "Padding is not defended"
    if hardened.no_passages:
        return f"{lead}: no passage model was tried, since {hardened.no_passages}."
    holding = [it for it in hardened.trials if (it.padded or 0) > it.detection / 2]
    if hardened.chosen in holding:
        cause = "your model's own code, which is kept, seems to read only a part of a long text"
        return f"{lead}: {cause}." if hardened.behind_users_code else None
    if not holding:
        return None
    if exceeds(least := min(it.loss for it in holding), hardened.max_loss):
        return (
            f"{lead}: the candidates that withstand it are expected to lose at least "
            f"{points(least)} of detection without attack. To allow that, raise --max-loss."
        )
    return f"{lead}: the candidates that withstand it did worse against changed words or a trick."


def _other_tricks(hardened: Hardened) -> Iterator[str]:
    names = (*TRICKS, ALL)
    tried = [it for it in names if it in hardened.before.tricks and it in hardened.after.tricks]
    if changes := [_change(hardened, it) for it in tried if it != PADDING.name]:
        outcomes = (hardened.after.tricks[it] for it in tried if it != PADDING.name)
        is_open = any(it.certified_rate < it.detection_rate for it in outcomes)
        caveat = " That is not proven: variants that we did not try may leave less." * is_open
        yield f"With {'; with '.join(changes)}.{caveat}"


def _change(hardened: Hardened, trick: str) -> str:
    """What a trick leaves: `padding, detection went from 20.0% to 90.0%`."""
    was, now = (
        percent(it.tricks[trick].detection_rate) for it in (hardened.before, hardened.after)
    )
    went = f"is {now}" if was == now else f"went from {was} to {now}"
    return f"{label_of(trick)}, detection {went}"


def _what_is_kept(hardened: Hardened) -> str:
    if hardened.measured == "ours":
        return "the model is the baseline"
    if hardened.measured == "clone":
        return "the model is your estimator, trained on the training samples"
    if hardened.before.threshold_origin == "model":
        unmet = "" if hardened.own_loss else f", and not set to {rate_of(hardened)} false positives"
        return f"your model comes back unchanged{unmet if hardened.obstacle else ''}"
    if not hasattr(hardened.model, "fit"):
        return "your booster comes back unchanged; run it at the threshold in the note below"
    return f"your model comes back, with a threshold for {rate_of(hardened)} false positives"


def _excess(hardened: Hardened) -> str:
    limit = f"over the limit of {points(hardened.max_loss)}"
    own = hardened.own_loss
    if own and hardened.lost_too_much and not exceeds(own.least, hardened.max_loss):
        return (
            f"Hardening raised false positives to {percent(hardened.after.false_positive_rate)}. "
            f"At your model's {percent(hardened.before.false_positive_rate)} it lost "
            f"{percentage_points(hardened.matched_loss.value)} of detection without attack, {limit}"
        )
    where = "without attack" if own else "at equal false positives"
    return f"Hardening lost {percentage_points(hardened.loss)} of detection {where}, {limit}"


def _basis(hardened: Hardened) -> str:
    evasions = hardened.after.evasions
    before, after = map(hardness_of, (hardened.before, hardened.after))
    figure = f" It is {in_units(after, evasions.space)}." if hardened.kept_baseline else ""
    if " " not in before + after:
        proof = "All of it is certified (proven)."
    elif hardened.helped:
        proof = "The gain above is certified (proven), and the true one may be larger."
    else:
        proof = "Only a part of it is certified (proven): a better attack than ours may need less."
    return (
        "Hardness is what it takes on average to get a held-out malicious sample through, for an "
        "attacker who knows the model, counting no more than "
        f"{in_units(f'{evasions.budget:g}', evasions.space)}.{figure} {proof}"
    )


def _choice(hardened: Hardened) -> Iterator[str]:
    others, limit = len(hardened.trials) - 1, points(hardened.max_loss)
    if not hardened.kept_baseline:
        cap = hardened.max_features
        size = f", with at most {counted(cap, 'feature')}" if cap else ""
        yield f"Chosen from {counted(others, 'candidate')}{size}: {hardened.chosen.defence}."
    elif others:
        yield (
            f"Of {counted(others, 'candidate')}, none was proven clearly harder to evade in "
            f"cross-validation while losing at most {limit} of detection without attack, at "
            f"{rate_of(hardened)} false positives."
        )
        yield from _nearest_miss(hardened)
    elif not hardened.obstacle:
        yield "There was no defence to try."


def _nearest_miss(hardened: Hardened) -> Iterator[str]:
    """Of the candidates that are far harder but lose too much, the one that loses least."""
    baseline, *others = hardened.trials
    harder = (it for it in others if it.hardness > _WORTH_NAMING * baseline.found_hardness)
    if over := [it for it in harder if exceeds(it.loss, hardened.max_loss)]:
        best = min(over, key=lambda it: it.loss)
        yield (
            f"With {best.defence}, hardness was {best.hardness:.3g} for a loss of "
            f"{points(best.loss)}. If that is worth it, raise --max-loss (max_loss)."
        )


def _detection(hardened: Hardened) -> Iterator[str]:
    if hardened.kept_baseline:
        return
    results = hardened.before, hardened.after
    matched = [percent(it.detection_at_fpr.value) for it in results]
    stored = [
        f"{percent(it.clean_detection.value)} with {percent(it.false_positive_rate)}"
        for it in results
    ]
    if hardened.own_loss:
        yield (
            f"The threshold is set for your model's own false-positive rate, {rate_of(hardened)} "
            f"on the training samples. Held out, yours detects {stored[0]} false positives, and "
            f"the hardened model {stored[1]}."
        )
        return
    found = (
        f"Without attack, the baseline detects {stored[0]} false positives, and the hardened "
        f"model {stored[1]}."
    )
    if matched != [percent(it.clean_detection.value) for it in results]:
        found += (
            " Any model detects more if it may flag more benign samples. So to compare them, both "
            f"thresholds were moved to allow {rate_of(hardened)} false positives: the same two "
            f"models then detect {matched[0]} and {matched[1]}."
        )
    yield found


def _doubts(hardened: Hardened) -> Iterator[str]:
    if hardened.measured == "copy":
        yield (
            "Your model was fitted on these samples, and would look better on them than it is. So "
            "its figures come from copies with the same settings and threshold, each measured on "
            "samples that it had not seen. To measure the model itself, give samples new to it."
        )
    if hardened.within_limit:
        return
    loss, malicious = hardened.chosen.loss, len(hardened.after.evasions)
    expected = f"a loss of {points(loss)}" if loss > 0 else "no loss"
    yield (
        f"Cross-validation led us to expect {expected}. "
        f"Each of the {malicious:,} held-out malicious samples is worth {points(1 / malicious)}."
    )
    if (allowed := allowed_false_positives(hardened.after.benign_count, hardened.fpr)) < _FEW:
        few = f"only {counted(allowed, 'benign sample')}" if allowed else "no benign sample"
        yield (
            f"That loss is uncertain: {few} may lie above each threshold, so a single one can move "
            "it far."
        )
