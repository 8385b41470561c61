"""The candidate defences that hardening tried."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from stockade._util.formatting import counted
from stockade.hardening.outcome import OVER_THE_LIMIT, Hardened, Trial
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import (
    Block,
    Bullets,
    Heading,
    Key,
    PageOnly,
    Paragraph,
    Plot,
    Row,
    Span,
    Table,
)
from stockade.report.formatting import counted_change, interval, percent, points
from stockade.report.headline.hardening import rate_of, settings_of
from stockade.report.json import attributes
from stockade.report.plots.svg import drawings
from stockade.report.plots.trade_off import by_defence, defence_keys, draw_trade_off
from stockade.threat.limits import exceeds


def blocks(report: AuditReport) -> Iterator[Block]:
    if not (hardened := report.hardening):
        return
    groups = by_defence(hardened).values()
    yield Heading("What each defence gains and costs")
    yield Paragraph(
        "These estimates served to choose a defence. They come from the training samples, with "
        f"each model set to {rate_of(hardened)} false positives, so even the baseline's differ "
        "from the held-out figures above. Losses are in percentage points of detection, and a "
        f"negative one is a gain.{_on_dropping(hardened)}",
        "muted",
    )
    yield PageOnly([_plot(hardened)])
    yield Heading("The best of each defence, by cross-validation on training data", 3)
    yield _table(hardened, [max(trials, key=partial(_merit, hardened)) for trials in groups])
    yield PageOnly([_table(hardened, list(chain(*groups)))], fold="Every candidate")
    yield Bullets(hardened.notes, are_notes=True)


def record(report: AuditReport) -> dict[str, Any]:
    if not (hardened := report.hardening):
        return {}
    before, after = hardened.hardness
    found = {
        **attributes(hardened, "helped", "kept_baseline", "within_limit", "lost_too_much"),
        **attributes(hardened, "is_worse", "obstacle", "fpr", "measured"),
        **attributes(hardened, "no_passages", "behind_users_code"),
        "hardness": {"before": before, "after": after, "ratio": hardened.gain},
        **attributes(hardened, "better_tricks", "worse_tricks"),
        "loss": hardened.loss,
        "loss_error": (hardened.own_loss or hardened.matched_loss).error,
        "matched_loss": hardened.matched_loss.value,
        **attributes(hardened, "max_loss", "max_features"),
        "chosen": _record_of(hardened, hardened.chosen),
        "trials": [_record_of(hardened, trial) for trial in hardened.trials],
        "notes": hardened.notes,
    }
    return {"hardening": found}


def _on_dropping(hardened: Hardened) -> str:
    everything = hardened.trials[0].attacked
    if all(it.attacked == everything for it in hardened.trials):
        return ""
    return (
        f" The baseline was attacked on {counted(everything, 'sample')}, and some candidates on "
        "fewer: one is dropped once it loses too much, or trails the best by more than a standard "
        "error, and the last one left is spared the rest if it is far harder than the baseline."
    )


def _plot(hardened: Hardened) -> Plot:
    caption = (
        "Each mark is a candidate that was attacked. Higher is harder to evade, and right of the "
        "line loses too much. The expected loss includes a margin, for chance and for what the "
        "baseline gains from more training data."
    )
    return Plot(
        "Each candidate's hardness against its loss of detection. The tables give the figures.",
        drawings(lambda figure: draw_trade_off(hardened, figure.subplots()), "trade-off"),
        legend=[*defence_keys(hardened), Key(f"limit, {points(hardened.max_loss)}", mark="dashed")],
        caption=[caption],
    )


def _table(hardened: Hardened, trials: list[Trial]) -> Table:
    """The baseline and these trials."""
    rows = [_row(hardened, trial) for trial in (hardened.trials[0], *trials)]
    unit = counted_change(hardened.after.evasions.space)
    columns = [
        "Detected",
        "Expected loss",
        f"{unit.capitalize()}s to evade" if unit else "Hardness",
    ]
    padded = (
        "Under padding of the cleaned text"
        if hardened.behind_users_code
        else "Certified under padding"
    )
    columns += [padded] * (hardened.trials[0].padded is not None)
    return Table(columns, [("Defence", rows)], "trials", as_list=True)


def _row(hardened: Hardened, trial: Trial) -> Row:
    is_chosen, is_over = trial is hardened.chosen, _is_over(hardened, trial)
    remark = ", ".join(["chosen"] * is_chosen + ["over the limit"] * is_over)
    loss = points(trial.loss), Span(remark, "aside")
    hardness: Any = interval(trial.hardness, trial.found_hardness)
    padded = [] if trial.padded is None else [percent(trial.padded)]
    if not trial.was_attacked:
        hardness, padded = "not attacked", [""] * len(padded)
    elif trial.attacked < hardened.trials[0].attacked:
        hardness = hardness, Span(f"on {counted(trial.attacked, 'sample')}", "aside")
    cells = percent(trial.detection), loss, hardness, *padded
    style = "chosen" if is_chosen else "over" if is_over else ""
    # The column of losses already says so.
    reason = "" if trial.dropped in (None, OVER_THE_LIMIT) else f"dropped as {trial.dropped}"
    return Row(trial.defence, cells, "; ".join(filter(None, [settings_of(trial), reason])), style)


def _is_over(hardened: Hardened, trial: Trial) -> bool:
    return bool(exceeds(trial.loss, hardened.max_loss))


def _merit(hardened: Hardened, trial: Trial) -> tuple[bool, bool, float]:
    """Ranks the chosen one first, then the best within the limit, then the nearest to it."""
    is_over, budget = _is_over(hardened, trial), hardened.after.evasions.budget
    return trial is hardened.chosen, not is_over, -trial.loss if is_over else trial.merit(budget)


def _record_of(hardened: Hardened, trial: Trial) -> dict[str, Any]:
    return {
        "defence": trial.defence,
        "settings": dict(trial.settings),
        **attributes(trial, "detection", "loss", "margin", "hardness", "found_hardness"),
        **attributes(trial, "padded", "attacked", "dropped"),
        "within_limit": not _is_over(hardened, trial),
    }
