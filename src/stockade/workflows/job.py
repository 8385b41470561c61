"""What `audit` and `harden` share: their options, and the way from files to samples."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stockade._util.errors import InputError
from stockade._util.formatting import counted
from stockade.detectors.input_spec import input_spec_of
from stockade.evaluation.result import AuditReport, AuditResult, DataSummary
from stockade.report.disclosure import position_of
from stockade.samples.dataset import Dataset, take_rows
from stockade.samples.keywords import with_training_columns
from stockade.samples.splits import draw, split
from stockade.threat.model import ThreatModel
from stockade.workflows.inputs import DataSource, check_seed, threat_on
from stockade.workflows.matching import check_usable, matched, read_for, without_unread_columns

# An option, its value, what it must be, and whether a value is that.
Range = tuple[str, float | None, str, Callable[[float], bool]]


@dataclass(frozen=True)
class Material:
    """All that was read, as the model takes it, and the threat model for those columns.

    Limits are inferred from `whole`, and so depend on no split or draw.
    """

    whole: Dataset
    threat: ThreatModel


@dataclass(frozen=True)
class Job:
    """Options that no data could mend fail at once."""

    source: DataSource
    model: Path | None = None
    trust_pickle: bool = False
    threat: Path | None = None
    budget: float = 50
    effort: float = 1.0
    limit: int | None = None
    seed: int = 0
    show_samples: bool = False

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_search(self.budget, self.effort)
        check_ranges(("--limit", self.limit, "2 or more", lambda count: count >= 2))

    def read_threat(self) -> ThreatModel | None:
        return ThreatModel.from_toml(self.threat) if self.threat else None

    def read_for(self, model: Any, threat: ThreatModel | None) -> Material:
        """In the form that the user's model was trained on."""
        check_usable(model)
        expected = input_spec_of(model)
        read = read_for(expected, self.source, self.seed)
        whole = matched(model, expected, read)
        return Material(whole, without_unread_columns(threat_on(read, threat), whole))

    def read_split(self, threat: ThreatModel | None) -> tuple[Material, Dataset, Dataset]:
        """For models of our own: also the samples to train on, and those held out."""
        read = self.source.read(self.seed)
        threat = threat_on(read, threat)
        seen, held_out, whole = with_training_columns(*self.split(read), read)
        return Material(whole, without_unread_columns(threat, whole)), seen, held_out

    def limited(self, data: Dataset) -> Dataset:
        return data if self.limit is None else draw(data, self.limit, self.seed)

    def split(self, data: Dataset) -> tuple[Dataset, Dataset]:
        return split(self.limited(data), self.seed)

    def study(
        self, whole: Dataset, examined: Dataset, results: Sequence[AuditResult], trained_on: int
    ) -> AuditReport:
        malicious = int(whole.is_malicious.sum())
        summary = DataSummary(
            samples=len(whole) + whole.unlabelled + whole.unreadable,
            malicious=malicious,
            benign=len(whole) - malicious,
            unlabelled=whole.unlabelled,
            unreadable=whole.unreadable,
            trained_on=trained_on,
            sources=self._sources(whole),
            notes=examined.notes,
            warnings=examined.warnings,
            shows_samples=self.show_samples,
        )
        names = take_rows(examined.names, np.flatnonzero(examined.is_malicious))
        order = {name: index for index, name in enumerate(whole.names)}
        short = self.source.without_folders(names)
        positions = [position_of(it, order[name]) for it, name in zip(short, names, strict=True)]
        return AuditReport(summary, tuple(results), short, seed=self.seed, positions=positions)

    def _sources(self, whole: Dataset) -> tuple[str, ...]:
        """A shell turns `spam/*` into a list of files, each of which names one sample."""
        given = {str(path) for path in (*self.source.paths, *self.source.test)}
        if self.show_samples or given.isdisjoint(whole.names):
            return self.source.names
        return (counted(len(given), "file"),)


def check_search(budget: float, effort: float) -> None:
    check_ranges(
        ("--budget", budget, "finite, and 0 or more", lambda it: 0 <= it < math.inf),
        ("--effort", effort, "finite, and 0 or more", lambda it: 0 <= it < math.inf),
    )


def check_ranges(*ranges: Range) -> None:
    for option, value, wanted, is_met in ranges:
        if value is not None and not is_met(value):
            raise InputError(f"{option} must be {wanted}, not {value:g}")
