"""What a monitor has found, and that in sentences which someone on call can act on."""

from collections.abc import Sequence
from dataclasses import dataclass

from stockade._util.formatting import joined, shortened
from stockade.monitoring.moments import Shift
from stockade.monitoring.state import OnsetWindow, Suspect

_SAMPLES_NAMED, _CHANGES_NAMED, _LONGEST = 3, 6, 80
_OF_CATEGORIES = "For a category, higher means more typical of flagged samples."


@dataclass(frozen=True)
class AlarmFindings:
    """Those of the leading `signal`, which clean traffic gives at `clean_rate`, and of shifts."""

    is_alarm: bool
    signal: str
    meaning: str
    clean_rate: float
    window: OnsetWindow
    suspects: list[Suspect]
    moved: list[Shift]
    used: list[Shift]
    shifted_at: int | None
    shifted: dict[str, str]
    names_a_category: bool = False

    def in_words(self) -> str | None:
        """None if there is neither an alarm nor a shift."""
        return " ".join(filter(None, (self.alarm_in_words(), self.shift_in_words()))) or None

    def alarm_in_words(self) -> str | None:
        if not self.is_alarm:
            return None
        window, usual = self.window, self.window.trials * self.clean_rate
        sentences = [
            f"Of the last {window.trials:,} samples examined, {window.signals:,} {self.meaning}, "
            f"where clean traffic gives {f'about {usual:,.0f}' if usual >= 1 else 'hardly any'} "
            f"(signal: {self.signal})."
        ]
        if shifts := self.used or self.moved:
            others = "what the model flags" if self.used else "clean traffic"
            changes = [(it.column, it.deviations > 0) for it in shifts]
            sentences.append(f"Compared with {others}, they are {_higher_and_lower(changes)}.")
            sentences += [_OF_CATEGORIES] * self.names_a_category
        names = [it.name or f"sample {it.position + 1:,}" for it in self.suspects[:_SAMPLES_NAMED]]
        first = "; ".join(shortened(it, _LONGEST) for it in names)
        return " ".join(
            [*sentences, f"Check these first, and retrain if they are malicious: {first}."]
        )

    def shift_in_words(self) -> str | None:
        if self.shifted_at is None:
            return None
        changes = [(name, way == "up") for name, way in self.shifted.items()]
        return (
            f"The traffic had shifted by sample {self.shifted_at + 1:,}: most accepted samples "
            f"were {_higher_and_lower(changes)}. While that lasts, only plain signs of attack "
            "count. Label a few accepted samples, and if they are benign, give a newer reference."
        )


def _higher_and_lower(changes: Sequence[tuple[str, bool]]) -> str:
    """Such as "higher in 'agenda' and length, and lower in 'pills'"."""
    parts = []
    for way, is_up in (("higher", True), ("lower", False)):
        if names := [_named(name) for name, it in changes[:_CHANGES_NAMED] if it == is_up]:
            parts.append(f"{way} in {joined(names)}")
    return ", and ".join(parts)


def _named(column: str) -> str:
    """A way of writing stands in brackets, and reads as it is. Any other name is quoted."""
    is_ours = column.startswith("(") and column.endswith(")")
    return shortened(column[1:-1], _LONGEST) if is_ours else repr(shortened(column, _LONGEST))
