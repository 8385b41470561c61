"""What the attacker knows, and what one with limited knowledge achieved."""

from collections.abc import Sequence

import numpy as np

from stockade._util.formatting import counted
from stockade.evaluation.result import AuditResult
from stockade.report.formatting import cost_at_most, percent, priced, within_budget


def with_perfect_knowledge(results: Sequence[AuditResult]) -> list[AuditResult]:
    """Each model's audit by an attacker who knows it."""
    return [result.perfect or result for result in results]


def what_is_known(results: Sequence[AuditResult]) -> str:
    """What the limited attacker was given, and what its failures do not show."""
    attackers = [
        result.limited for result in results if result.limited and result.limited.surrogate
    ]
    if not attackers:
        return ""
    size = min(attacker.samples for attacker in attackers)
    kinds = ", ".join(dict.fromkeys(attacker.surrogate for attacker in attackers))
    draws = len(attackers[0].draws)
    shown = f"the draw of median hardness among {draws}" if draws > 1 else "a single draw"
    return (
        "With limited knowledge the attacker cannot see the fitted classifier. It draws at least "
        f"{size:,} other samples, trains a surrogate ({kinds}) on the model's verdicts, and tries "
        "ever dearer changes on the model until one gets through. A surrogate of the model's own "
        f"family shares its features and settings. The figures are from {shown}. "
        "A sample that stops this attacker is not thereby safe."
    )


def what_it_achieved(result: AuditResult) -> str:
    """What the limited attacker got through, with no claim about what another would need."""
    evasions, draws = result.evasions, result.draws
    if result.median_cost == np.inf:
        shares = [float(np.isfinite(draw.cost).mean()) for draw in draws]
        through = percent(float(np.isfinite(evasions.cost).mean()))
        outcome = f"{through} got through with {within_budget(evasions.budget, evasions.space)}"
        spread = _spread(percent(min(shares)), percent(max(shares)), len(draws))
    elif result.median_cost == 0:
        return ""
    else:
        costs = [np.quantile(draw.cost, 0.5, method="lower") for draw in draws]
        outcome = f"at least half got through with {priced(result.median_cost, evasions.space)}"
        dearest = (
            cost_at_most(max(costs)) if max(costs) < np.inf else f"more than {evasions.budget:g}"
        )
        spread = _spread(cost_at_most(min(costs)), dearest, len(draws))
    return f"In our attack with limited knowledge, {outcome}{spread}."


def notes_of(result: AuditResult) -> list[str]:
    """An audit's notes, with those that come from perfect knowledge marked as such."""
    theirs = result.perfect.evasions.notes if result.perfect else ()
    return [f"(Perfect knowledge) {note}" if note in theirs else note for note in result.notes]


def _spread(least: str, most: str, draws: int) -> str:
    if draws == 1:
        return ""
    span = "the same in all" if least == most else f"{least} to {most} in"
    return f" ({span} {counted(draws, 'draw')})"
