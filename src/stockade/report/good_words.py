"""Good-word attacks, as a part of each output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from stockade._util.formatting import counted
from stockade.evaluation.good_words.curves import MOST_WORDS, GoodWordCurve
from stockade.evaluation.good_words.writing import Writer
from stockade.evaluation.result import AuditResult
from stockade.report.disclosure import GOOD_WORDS_SHOWN
from stockade.report.formatting import percent, priced, shortened
from stockade.report.panels import Line, in_percent, panel

_MEANINGS = {
    "frequent": "The words most frequent in ham",
    "indicative": "The most ham-indicative words first",
    "random": "For each message, a draw from the 1,000 most ham-indicative words",
    "own": "Your own words, in their order",
    "first": "The first words that let a barely-spam message through",
    "best": "The words that offset the most added spam",
}
_MANY = 50
_TABLED = (0, 5, 20, 100, MOST_WORDS)


@dataclass(frozen=True)
class Attack:
    """One scenario, with each model's curve."""

    name: str
    meaning: str
    curves: tuple[GoodWordCurve, ...]
    plot: Markup


@dataclass(frozen=True)
class GoodWordsPart:
    results: Sequence[AuditResult]
    key: str = "good_words"
    tabled: tuple[int, ...] = _TABLED

    def lines(self) -> list[str]:
        lines = [
            f"Detected after adding good words to {counted(self.samples, 'malicious sample')}:"
        ]
        for result in self.results:
            for curve in result.good_words:
                spent = f" ({counted(curve.queries, 'query', 'queries')})" if curve.queries else ""
                names = f"{shortened(result.name, 30)}, {shortened(curve.name, 30)}"
                lines.append(f"- {names}: {_course(curve)}{spent}")
        return [*lines, *self.contrasts, *(f"Note: {note}" for note in self.notes)]

    def record(self) -> dict[str, Any]:
        curves = [
            {
                "model": result.name,
                "name": curve.name,
                "kind": curve.kind,
                "words_added": curve.words_added,
                "detection_rate": curve.detection_rate,
                "queries": curve.queries,
                "measuring_queries": curve.measuring_queries,
                "words": curve.words[:GOOD_WORDS_SHOWN],
            }
            for result in self.results
            for curve in result.good_words
        ]
        return {"samples": self.samples, "curves": curves, "notes": [*self.contrasts, *self.notes]}

    @property
    def samples(self) -> int:
        return len(self.results[0].good_words[0].rows)

    @property
    def attacks(self) -> list[Attack]:
        by_scenario = zip(*(result.good_words for result in self.results), strict=True)
        return [
            Attack(curves[0].name, _MEANINGS[curves[0].kind], curves, _plot(curves, at))
            for at, curves in enumerate(by_scenario)
        ]

    @property
    def contrasts(self) -> list[str]:
        """A model that holds against good words must not be taken for a safe one."""
        return [sentence for result in self.results for sentence in _contrast(result)]

    @property
    def notes(self) -> list[str]:
        notes = ["Good words that fail do not show that a model is safe."]
        writer = Writer.of(self.results[0].evasions.space)
        if writer and writer.price == np.inf:
            notes.append(
                "The threat model forbids adding words, so the security curve omits these."
            )
        return notes

    @staticmethod
    def rate_at(curve: GoodWordCurve, count: int) -> str:
        """Where the words ran out before `count`, the last rate, once."""
        added, rates = curve.words_added, curve.detection_rate
        if count <= added[-1]:
            return percent(rates[np.searchsorted(added, count)])
        is_next = count == min(it for it in _TABLED if it > added[-1]) and added[-1] not in _TABLED
        return f"{percent(rates[-1])} with {added[-1]}" if is_next else ""


def _course(curve: GoodWordCurve) -> str:
    rates = dict(zip(curve.words_added.tolist(), curve.detection_rate.tolist(), strict=True))
    if len(rates) == 1:
        return "not tried, for lack of words to add or of spam to start from"
    shown = sorted({0, 20, 100, max(rates)} & rates.keys())
    return ", ".join(f"{percent(rates[count])} with {count or 'none'}" for count in shown)


def _contrast(result: AuditResult) -> Iterator[str]:
    tried = [curve for curve in result.good_words if curve.words_added[-1] >= _MANY]
    held = [curve for curve in tried if curve.detection_rate[-1] > curve.detection_rate[0] / 2]
    informed = result.perfect or result
    if held and 0 < informed.median_cost < np.inf:
        curve = next((it for it in held if it.kind == "random"), held[0])
        yield (
            f"{result.name} still detects {percent(curve.detection_rate[-1])} after "
            f"{counted(int(curve.words_added[-1]), 'good word')} ({curve.name}), yet an attacker "
            "who knows it gets at least half through with "
            f"{priced(informed.median_cost, informed.evasions.space)}."
        )


def _plot(curves: Sequence[GoodWordCurve], position: int) -> Markup:
    def label_axes(ax: Any) -> None:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ticks = [0, 1, 5, 20, 100, MOST_WORDS]
        ax.set_xticks(ticks, map(str, ticks))
        ax.minorticks_off()
        ax.set(xlim=(0, MOST_WORDS), ylim=(0, 1.02), xlabel="Words added", ylabel="Detected")
        in_percent(ax.yaxis)

    lines = [Line(at, it.words_added, it.detection_rate) for at, it in enumerate(curves)]
    return panel(lines, label_axes, f"good words {position}")
