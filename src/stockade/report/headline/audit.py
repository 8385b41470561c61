"""An audit's finding in one plain sentence, which never words a failed attack as safety."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from stockade._util.formatting import counted
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.evaluation import curves
from stockade.evaluation.result import AuditResult
from stockade.report.formatting import (
    cost_at_most,
    counted_change,
    percent,
    priced,
    spread,
    within_budget,
)
from stockade.threat.tricks import TRICKS, label_of
from stockade.threat.tricks.padding import PADDING

# Labels that read well in "half the ... gets through".
_MASS_NOUNS = frozenset("abuse fraud junk malware phishing spam".split())
_AMOUNTS = ((1, "all"), (0.75, "most of"), (0.6, "over half"), (0, "half"))
# A proof that stops this little short of an evasion is as good as exact.
_NEARLY = 1e-4
# A trick leads the headline if it leaves this much less detected than the curve.
_CLEARLY = 0.05
_FEW_CHANGES = 10


@dataclass(frozen=True)
class Headline:
    """`sentence` is the finding, `basis` says how sure it is, and `others` are other findings."""

    sentence: str
    basis: str
    others: tuple[str, ...] = ()


def audit_headline(results: Sequence[AuditResult]) -> Headline:
    """The finding for one or more models. Where they differ, the weakest leads."""
    ranked = sorted(results, key=_strength)
    found = _of_both_attackers(ranked) if ranked[0].limited else _of_perfect_knowledge(ranked)
    sentence = f"{found.sentence} {ranked[0].on_whole_table or ''}".strip()
    if trick := _of_harmful_trick(results):
        sentence = f"{trick} Without tricks, {sentence[0].lower()}{sentence[1:]}"
        return replace(found, sentence=sentence)
    return replace(found, sentence=sentence, others=(*found.others, *_of_padding(results)))


def safe_against(result: AuditResult) -> str:
    """What a `safe` sample is proven to withstand, and what that leaves out."""
    evasions = result.evasions
    means = within_budget(evasions.budget, evasions.space)
    if not evasions.space.lexicons:
        return means
    return f"{means} (not against tricks such as padding){evasions.on_covered_words}"


def harmful_trick(result: AuditResult) -> TrickOutcome | None:
    """The worst trick that does more harm than the curve suggests; one alone before several.

    It leaves clearly less detected than the whole budget does, or it gets half through where a few
    changes do not.
    """
    evasions = (result.perfect or result).evasions
    few = min(_FEW_CHANGES, evasions.budget)
    after_few, after_all = curves.detection_rate(evasions, [few, evasions.budget])
    harmful = [
        it
        for it in result.tricks.values()
        if it.detection_rate <= after_all - _CLEARLY
        or (after_few > 0.5 and it.detection_rate <= min(0.5, after_few - _CLEARLY))
    ]
    return min(harmful, key=lambda it: (it.name not in TRICKS, it.detection_rate), default=None)


def _of_harmful_trick(results: Sequence[AuditResult]) -> str | None:
    found = [(trick, result) for result in results if (trick := harmful_trick(result))]
    if not found:
        return None
    trick, result = min(found, key=lambda it: it[0].detection_rate)
    whose, clean = f"{result.name}'s " if results[1:] else "", result.clean_detection.value
    fall = f"{whose}detection falls from {percent(clean)} to {_left_by(trick)}"
    # No cleaning of the text cures padding, so it is named beside a worse trick.
    padding = result.tricks.get(PADDING.name, trick)
    if padding is not trick and padding.detection_rate <= clean - _CLEARLY:
        fall += f", and with padding to {_left_by(padding)}"
    return f"With {label_of(trick.name)}, {fall}."


def _of_padding(results: Sequence[AuditResult]) -> Iterator[str]:
    """What padding does, where that is much but does not lead."""
    falls = [
        (it.name if results[1:] else "", _left_by(padding))
        for it in results
        if (padding := it.tricks.get(PADDING.name))
        and padding.detection_rate <= it.clean_detection.value - _CLEARLY
    ]
    if falls:
        each = ", ".join(left + (name and f" for {name}") for name, left in falls)
        yield f"With padding, which costs nothing, detection falls to {each}."


def _left_by(trick: TrickOutcome) -> str:
    return ("about " if trick.is_estimate else "") + percent(trick.detection_rate)


def _strength(result: AuditResult) -> tuple[float, float]:
    perfect = result.perfect or result
    return perfect.median_cost, perfect.hardness


def _of_both_attackers(ranked: Sequence[AuditResult]) -> Headline:
    """The finding for both attackers. Perfect knowledge leads: a failed surrogate is no merit."""
    findings = []
    for result in ranked:
        model = result.name if ranked[1:] else "the model"
        claim = f"If the attacker knows {model}, {_claim(result.perfect or result)}."
        findings.append((claim, _what_limited_knowledge_achieved(result)))
    (sentence, achieved), *others = findings
    basis = f"{_basis(ranked[0].perfect or ranked[0])} {achieved}".strip()
    return Headline(sentence, basis, tuple(" ".join(other).strip() for other in others))


def _what_limited_knowledge_achieved(result: AuditResult) -> str:
    """What this attacker got through, with no claim about what another would need."""
    evasions, draws = result.evasions, result.draws
    if result.median_cost == 0:
        return ""
    if result.median_cost == inf:
        through = percent(float(np.isfinite(evasions.cost).mean()))
        outcome = f"{through} got through with {within_budget(evasions.budget, evasions.space)}"
        span = spread([float(np.isfinite(draw.cost).mean()) for draw in draws])
    else:
        outcome = f"at least half got through with {priced(result.median_cost, evasions.space)}"
        costs = [np.quantile(draw.cost, 0.5, method="lower") for draw in draws]
        beyond = f"more than {evasions.budget:g}"
        span = spread(costs, lambda cost: cost_at_most(cost) if cost < inf else beyond)
    if draws[1:]:
        span = f"{span} in" if " to " in span else "the same in all"
        outcome += f" ({span} {len(draws):,} draws)"
    return f"In our attack with limited knowledge, {outcome}."


def _of_perfect_knowledge(ranked: Sequence[AuditResult]) -> Headline:
    claims = [_claim(result) for result in ranked]
    if len(set(claims)) == 1:
        bases = dict.fromkeys(map(_basis, ranked))
        each = [f"{result.name}: {_basis(result)}" for result in ranked]
        basis = " ".join(bases if len(bases) == 1 else each)
        return Headline(claims[0][0].upper() + claims[0][1:] + ".", basis)
    first, *others = (f"Against {r.name}, {c}." for r, c in zip(ranked, claims, strict=True))
    return Headline(first, _basis(ranked[0]), tuple(others))


def _claim(result: AuditResult) -> str:
    evasions, cost = result.evasions, result.median_cost
    limits = evasions.space.limits
    is_seen = (limits.has_seen_range & ~limits.is_binary).any()
    ranges = ", within the ranges seen in the data" if is_seen else ""
    if cost == inf:
        return _claim_under_half(result) + ranges
    through = 1 - float(curves.detection_rate(evasions, cost))
    amount = next(words for least, words in _AMOUNTS if through >= least)
    label = result.malicious_label.casefold()
    subject = f"the {label} gets" if label in _MASS_NOUNS else "the malicious samples get"
    if cost == 0:
        return f"{amount} {subject} through unchanged"
    hedge = " or fewer" if counted_change(evasions.space) else " or less"
    hedge = "" if _is_median_proven(result) else hedge
    return f"{amount} {subject} through with {priced(cost, evasions.space)}{hedge}{ranges}"


def _claim_under_half(result: AuditResult) -> str:
    evasions, unknown = result.evasions, result.unknown
    through = int((evasions.cost < inf).sum())
    label = result.malicious_label.casefold()
    samples = counted(len(evasions), f"{label if label in _MASS_NOUNS else 'malicious'} sample")
    means = within_budget(evasions.budget, evasions.space)
    if unknown and not through:
        return f"the outcome is unknown for {unknown:,} of {samples}: no evasion, but no proof"
    claim = f"{through:,} of {samples} {'gets' if through == 1 else 'get'} through with {means}"
    return f"at least {claim}, and {unknown:,} more might" if unknown else claim


def _basis(result: AuditResult) -> str:
    evasions = result.evasions
    is_inferred = evasions.space.limits.rests_on_data.any()
    limits = ", within limits inferred from the data" if is_inferred else ""
    if evasions.doubt:
        return f"Nothing is proven: {evasions.doubt}. An attacker may do better than our search."
    if result.clean_detection.value == 0:
        return "Nothing is detected, even before any attack."
    if result.median_cost == 0:
        return f"Only {percent(result.clean_detection.value)} is detected before any attack."
    if result.median_cost < inf:
        if _is_median_proven(result):
            limits += evasions.on_covered_words
            return f"That is exact: no cheaper attack gets half through{limits}."
        return "That is an upper bound: an attacker may find cheaper evasions than we did."
    if result.unknown:
        means = within_budget(evasions.budget, evasions.space)
        return f"We tried {means}. A failed search does not show that a model is safe."
    safe = counted(int((evasions.status == "safe").sum()), "sample is", "samples are")
    return f"{safe} proven safe against {safe_against(result)}{limits}."


def _is_median_proven(result: AuditResult) -> bool:
    """Whether more than half are certified at every cost under the median."""
    cost = result.median_cost
    just_under = cost - 1 if result.budgets.dtype.kind == "i" else cost * (1 - _NEARLY)
    return bool(curves.certified_rate(result.evasions, max(just_under, 0)) > 0.5)
