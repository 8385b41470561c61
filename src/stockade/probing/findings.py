"""What probing found. A figure that is undefined is None, and never 0."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, median_high

from stockade._util.arrays import Bools, Floats
from stockade.evaluation.result import DataSummary
from stockade.probing.rounds import Timeline
from stockade.threat.describe import ThreatSummary


@dataclass(frozen=True)
class Run:
    """One attack on one model, and the defender's answer.

    Attributes
    ----------
    queries, attack_rate, margin_density, data_leak, hidden_attack_rate
        As in `Measures`.
    alarm_after
        How many samples the monitor had seen when it alarmed.
    labels, confirmed
        How many new labels the defender used, and whether they showed an attack.
    rejected, accuracy_change
        After retraining: the share of the same attack that is rejected, and the change in clean
        accuracy.
    fresh_queries, fresh_attack_rate
        Of the same attacker, starting again on the retrained model.
    """

    found_seed: bool
    queries: int
    attack_rate: float | None = None
    margin_density: float | None = None
    data_leak: float | None = None
    hidden_attack_rate: float | None = None
    alarm_after: int | None = None
    labels: int | None = None
    confirmed: bool | None = None
    rejected: float | None = None
    accuracy_change: float | None = None
    fresh_queries: int | None = None
    fresh_attack_rate: float | None = None


@dataclass(frozen=True)
class Dots:
    """Points in the plane, and whether each is benign or, for an attacker's, accepted."""

    places: Floats
    is_benign: Bools


@dataclass(frozen=True)
class AttackerOutcome:
    """One attacker's runs against one model. The dots are some of the first that found a seed."""

    attacker: str
    runs: tuple[Run, ...]
    probes: Dots | None = None
    attacks: Dots | None = None

    def mean(self, figure: str) -> float | None:
        """Of a field of `Run`, over the runs in which it is defined."""
        values = self._defined(figure)
        return fmean(values) if values else None

    def count(self, figure: str) -> int:
        """The runs in which a field of `Run` is set."""
        return sum(map(bool, self._defined(figure)))

    @property
    def attack_rate(self) -> float | None:
        return self.mean("attack_rate")

    @property
    def alarm_after(self) -> int | None:
        """The median over the runs that alarmed."""
        times = self._defined("alarm_after")
        return int(median_high(times)) if times else None

    def _defined(self, figure: str) -> list[float]:
        values: Iterable[float | None] = (getattr(run, figure) for run in self.runs)
        return [value for value in values if value is not None]


@dataclass(frozen=True)
class ProbedModel:
    """One design, or the user's model.

    `not_watched` and `not_retrained` give the reason, where it cannot be. `false_alarm_after` is
    set if the monitor alarmed on a stream without attacks.
    """

    name: str
    clean_accuracy: float
    clean_detection: float
    false_positive_rate: float
    signal: str | None
    false_alarm_after: int | None
    not_watched: str | None
    not_retrained: str | None
    outcomes: tuple[AttackerOutcome, ...]


@dataclass(frozen=True)
class ProbeResult:
    """All that a report of probing shows.

    `parts` counts the training, reference and traffic samples. `axes` names the two columns drawn,
    and is None for a projection. `timelines` are the hidden design's, against the first attacker.
    """

    models: tuple[ProbedModel, ...]
    data: DataSummary
    malicious_label: str
    benign_label: str
    parts: dict[str, int]
    is_own_model: bool
    threat: ThreatSummary
    dimensions: int
    axes: tuple[str, str] | None
    background: Dots
    timelines: tuple[Timeline, ...]
    seed: int
