"""What the commands on labelled data share: the way from files to samples, and on to a report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stockade._util.formatting import counted
from stockade._util.options import check_given
from stockade.detectors.input_spec import input_spec_of
from stockade.evaluation.result import AuditResult
from stockade.report.audit_report import AuditReport
from stockade.report.disclosure import position_of
from stockade.samples.containers import take_rows
from stockade.samples.dataset import Dataset
from stockade.samples.keywords import with_training_columns
from stockade.samples.splits import draw, split
from stockade.samples.summary import DataSummary
from stockade.storage.functions import names_function
from stockade.threat.model import ThreatModel
from stockade.threat.rules.made import without_made_columns
from stockade.workflows.inputs import DataSource, check_seed, threat_on
from stockade.workflows.matching import check_usable, matched, read_for, without_unread_columns


class PreparedData(NamedTuple):
    """All that was read, as the model takes it, and the threat model for those columns.

    Limits are inferred from `whole`, and so depend on no split or draw.
    """

    whole: Dataset
    threat: ThreatModel


@dataclass(frozen=True)
class Job:
    """The data, model and threat files of a command, and how its samples are drawn and shown."""

    source: DataSource
    model: Path | None = None
    trust_pickle: bool = False
    threat: Path | None = None
    limit: int | None = None
    seed: int = 0
    show_samples: bool = False

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_given(limit=self.limit)

    @property
    def model_name(self) -> str | None:
        """What reports call the user's model: its file's stem, or the function as it was named."""
        if self.model is None:
            return None
        return str(self.model) if names_function(self.model) else self.model.stem

    def read_threat(self) -> ThreatModel | None:
        return ThreatModel.from_toml(self.threat) if self.threat else None

    def read_for(self, model: Any) -> PreparedData:
        """Read the data in the form that the user's model was trained on."""
        threat = self.read_threat()
        check_usable(model)
        expected = input_spec_of(model)
        read = read_for(expected, self.source, self.seed)
        whole = matched(model, expected, read)
        # The survey checks the derived columns that the model's pipeline may make for itself.
        given = threat and without_made_columns(threat, getattr(read.samples, "columns", ()))
        checked = without_unread_columns(threat_on(read, given), whole)
        return PreparedData(whole, replace(checked, derived=threat.derived) if threat else checked)

    def read_split(self, model: Any = None) -> tuple[PreparedData, Dataset, Dataset]:
        """All the data, its training part and its held-out part, for the user's model or ours."""
        if model is not None:
            prepared = self.read_for(model)
            return prepared, *self.split(prepared.whole)
        threat, read = self.read_threat(), self.source.read(self.seed)
        threat = threat_on(read, threat)
        seen, held_out, whole = with_training_columns(*self.split(read), read)
        return PreparedData(whole, without_unread_columns(threat, whole)), seen, held_out

    def test_samples(self, data: Dataset) -> Dataset:
        """What a fitted model is examined on: the user's test files, or else every sample.

        With times or groups and no test files, it is what `harden` holds out.
        """
        is_test = data.is_test
        if is_test is None and data.has_times_or_groups:
            return self.split(data)[1]
        return self._limited(data if is_test is None else data.take(np.flatnonzero(is_test)))

    def split(self, data: Dataset) -> tuple[Dataset, Dataset]:
        return split(self._limited(data), self.seed)

    def report(
        self,
        whole: Dataset,
        examined: Dataset,
        results: Sequence[AuditResult],
        notes: Sequence[str] = (),
        trained_on: int = 0,
    ) -> AuditReport:
        """The results, with a summary of the data and the names of the samples examined."""
        malicious = int(whole.is_malicious.sum())
        summary = DataSummary(
            samples=len(whole) + whole.unlabelled + whole.unreadable,
            malicious=malicious,
            benign=len(whole) - malicious,
            unlabelled=whole.unlabelled,
            unreadable=whole.unreadable,
            trained_on=trained_on,
            sources=self._sources(whole),
            notes=(*examined.notes, *notes),
            warnings=examined.warnings,
            shows_samples=self.show_samples,
            split=examined.split,
        )
        names = take_rows(examined.names, np.flatnonzero(examined.is_malicious))
        order = {name: index for index, name in enumerate(whole.names)}
        short = self.source.without_folders(names)
        positions = [position_of(it, order[name]) for it, name in zip(short, names, strict=True)]
        return AuditReport(summary, tuple(results), short, seed=self.seed, positions=positions)

    def _limited(self, data: Dataset) -> Dataset:
        return data if self.limit is None else draw(data, self.limit, self.seed)

    def _sources(self, whole: Dataset) -> tuple[str, ...]:
        """The paths given, or only their number where they name samples, as `spam/*` does."""
        given = {str(path) for path in (*self.source.paths, *self.source.test)}
        if self.show_samples or given.isdisjoint(whole.names):
            return self.source.names
        return (counted(len(given), "file"),)
