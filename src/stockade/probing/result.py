"""What probing found. A figure that is undefined is None, and never 0."""

from dataclasses import dataclass
from statistics import fmean, median_high

from stockade._util.arrays import Bools, Floats
from stockade.probing.rounds import Timeline
from stockade.samples.summary import DataSummary
from stockade.threat.describe import ThreatSummary


@dataclass(frozen=True)
class Run:
    """One attack on one model, and the defender's answer.

    Attributes
    ----------
    found_seed, queries
        Whether any probe was accepted, and how many were made. Without a seed, the rest are None.
    attack_rate, hidden_attack_rate
        The share of attack samples that the model accepts, and that any hidden model does. An
        accepted probe need not still be harmful.
    margin_density
        Among those accepted, the share on which an ensemble on all columns is split.
    data_leak
        The share of attack samples that a one-class model of the benign data takes for benign.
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
    """One attacker's runs against one model.

    Attributes
    ----------
    attacker : str
        Its name, such as "anchor".
    runs : tuple of Run
        One for each repeat.
    probes, attacks : Dots or None
        Some points to draw, from the first run that found a seed.

    Examples
    --------
    >>> runs = Run(True, 1010, attack_rate=0.8), Run(found_seed=False, queries=20_000)
    >>> outcome = AttackerOutcome("anchor", runs)
    >>> outcome.attack_rate, outcome.mean("queries"), outcome.count("found_seed")
    (0.8, 10505.0, 1)
    """

    attacker: str
    runs: tuple[Run, ...]
    probes: Dots | None = None
    attacks: Dots | None = None

    def mean(self, figure: str) -> float | None:
        """The mean of a field of `Run`, over the runs in which it is defined."""
        values = self._defined(figure)
        return fmean(values) if values else None

    def count(self, figure: str) -> int:
        """The number of runs in which a field of `Run` is set."""
        return sum(map(bool, self._defined(figure)))

    @property
    def attack_rate(self) -> float | None:
        """The mean share of attack samples that the model accepts."""
        return self.mean("attack_rate")

    @property
    def alarm_after(self) -> int | None:
        """The median number of samples until the alarm, over the runs that raised it."""
        times = self._defined("alarm_after")
        return int(median_high(times)) if times else None

    def _defined(self, figure: str) -> list[float]:
        return [value for run in self.runs if (value := getattr(run, figure)) is not None]


@dataclass(frozen=True)
class ProbedModel:
    """How one design, or the user's model, fared.

    Attributes
    ----------
    name : str
        That of the design or model.
    clean_accuracy, clean_detection, false_positive_rate : float
        On the unattacked traffic.
    signal : str or None
        What the monitor watched.
    false_alarm_after : int or None
        Set if the monitor alarmed on a stream without attacks.
    not_watched, not_retrained : str or None
        Why the model could not be monitored, or trained again.
    outcomes : tuple of AttackerOutcome
        One for each attacker.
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
    """What `probe` found.

    Attributes
    ----------
    models : tuple of ProbedModel
        Each design, or the user's model alone if `is_own_model`.
    data, malicious_label, benign_label, threat, seed
        The samples, their classes, the attacker's limits and the random seed.
    parts : dict
        The numbers of training, reference and traffic samples.
    dimensions : int
        How many columns or words the probes vary.
    axes, background
        For pictures: the names of the two columns drawn, or None for a projection, and some data.
    timelines : tuple of Timeline
        The hidden design through rounds of the first attacker, for each kind of defender.

    Examples
    --------
    >>> import numpy as np
    >>> from stockade import probe
    >>> X = np.random.default_rng(0).random((400, 2))
    >>> result = probe(X, X[:, 0] > 0.5, designs="simple", attackers="benign")
    >>> [model.name for model in result.models], result.dimensions
    (['simple'], 2)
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
