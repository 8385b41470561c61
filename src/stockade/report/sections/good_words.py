"""Detection after an attacker adds good words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stockade._util.formatting import counted, shortened
from stockade.evaluation.good_words.curves import MOST_WORDS, GoodWordCurve
from stockade.evaluation.good_words.writing import WordWriter
from stockade.evaluation.result import AuditResult
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import (
    Block,
    Bullets,
    Heading,
    Key,
    Notice,
    PageOnly,
    Paragraph,
    Plot,
    Row,
    Table,
)
from stockade.report.disclosure import GOOD_WORDS_SHOWN
from stockade.report.formatting import number, percent, priced
from stockade.report.json import attributes
from stockade.report.plots.svg import PANEL, draw_line, drawings, in_percent, model_keys

_MEANINGS = {
    "frequent": "The words most frequent in ham.",
    "indicative": "The most ham-indicative words first.",
    "random": "For each message, a draw from the 1,000 most ham-indicative words.",
    "own": "Your own words, in their order.",
    "first": "The first words that let a barely-spam message through.",
    "best": "The words that offset the most added spam.",
}
_MANY = 50
_TABLED = (0, 5, 20, 100, MOST_WORDS)


def blocks(report: AuditReport) -> Iterator[Block]:
    results = report.results
    if not results[0].good_words:
        return
    models = model_keys(it.name for it in results)
    attacks = list(zip(*(it.good_words for it in results), strict=True))
    yield Heading("When the attacker only adds good words")
    yield from map(Notice, _contrasts(results))
    yield PageOnly([Paragraph(models, "legend")])
    yield PageOnly((_plot(curves, at) for at, curves in enumerate(attacks)), "panels")
    yield Table(
        [*(f"{count} words" for count in _TABLED), "Queries"],
        [(shortened(curves[0].name), list(map(_row, models, curves))) for curves in attacks],
    )
    yield Paragraph(
        f"Detection among {counted(len(attacks[0][0].rows), 'malicious sample')}. Queries are the "
        "verdicts that the attacker spent to choose its words.",
        "muted",
    )
    untried = [
        f"{it.name}, {curve.name}: not tried, for lack of words to add or of spam to start from."
        for it in results
        for curve in it.good_words
        if len(curve.words_added) == 1
    ]
    yield Bullets([*untried, *_notes(results)], are_notes=True)


def record(report: AuditReport) -> dict[str, Any]:
    results = report.results
    if not results[0].good_words:
        return {}
    curves = [
        {
            "model": result.name,
            **attributes(curve, "name", "kind", "words_added", "detection_rate"),
            **attributes(curve, "queries", "measuring_queries"),
            "words": curve.words[:GOOD_WORDS_SHOWN],
        }
        for result in results
        for curve in result.good_words
    ]
    samples, notes = len(results[0].good_words[0].rows), [*_contrasts(results), *_notes(results)]
    return {"good_words": {"samples": samples, "curves": curves, "notes": notes}}


def _notes(results: Sequence[AuditResult]) -> Iterator[str]:
    yield "Good words that fail do not show that a model is safe."
    writer = WordWriter.of(results[0].evasions.space)
    if writer and writer.price == np.inf:
        yield "The threat model forbids adding words, so the security curve omits these."


def _contrasts(results: Sequence[AuditResult]) -> Iterator[str]:
    """A warning for each model that holds against good words, yet not against who knows it."""
    for result in results:
        tried = [curve for curve in result.good_words if curve.words_added[-1] >= _MANY]
        held = [curve for curve in tried if curve.detection_rate[-1] > curve.detection_rate[0] / 2]
        informed = result.perfect or result
        if held and 0 < informed.median_cost < np.inf:
            curve = next((it for it in held if it.kind == "random"), held[0])
            yield (
                f"{result.name} still detects {percent(curve.detection_rate[-1])} after "
                f"{counted(int(curve.words_added[-1]), 'good word')} ({curve.name}), yet an "
                "attacker who knows it gets at least half through with "
                f"{priced(informed.median_cost, informed.evasions.space)}."
            )


def _row(model: Key, curve: GoodWordCurve) -> Row:
    cells = [*(_rate_at(curve, count) for count in _TABLED), number(curve.queries)]
    return Row(model, cells, shortened(", ".join(curve.words[:5]), 50))


def _rate_at(curve: GoodWordCurve, count: int) -> str:
    """Detection with so many words. Where they ran out before that, the last rate, given once."""
    added, rates = curve.words_added, curve.detection_rate
    if count <= added[-1]:
        return percent(rates[np.searchsorted(added, count)])
    is_next = count == min(it for it in _TABLED if it > added[-1]) and added[-1] not in _TABLED
    return f"{percent(rates[-1])} with {added[-1]}" if is_next else ""


def _plot(curves: Sequence[GoodWordCurve], position: int) -> Plot:
    def draw(figure: Any) -> None:
        ax = figure.subplots()
        for at, curve in enumerate(curves):
            draw_line(ax, at, curve.words_added, curve.detection_rate)
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ticks = [0, 1, 5, 20, 100, MOST_WORDS]
        ax.set_xticks(ticks, map(str, ticks))
        ax.minorticks_off()
        ax.set(xlim=(0, MOST_WORDS), ylim=(0, 1.02), xlabel="Words added", ylabel="Detected")
        in_percent(ax.yaxis)

    return Plot(
        "Detection against words added. The table below gives the figures.",
        drawings(draw, f"good words {position}", PANEL),
        title=curves[0].name,
        caption=[_MEANINGS[curves[0].kind]],
    )
