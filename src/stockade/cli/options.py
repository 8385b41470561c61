"""The options that commands share. Each field of a class here is an option of its commands."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from stockade.io.options import ReadOptions
    from stockade.workflows.inputs import DataSource
    from stockade.workflows.job import Job
    from stockade.workflows.scoring import ScoringJob


def option(panel: str, usage: str, help: str) -> Any:
    """An option in a panel of the help. `usage` names its value, or spells a flag that has none."""
    if usage.startswith("--"):
        return typer.Option(usage, metavar="", help=help, rich_help_panel=panel)
    return typer.Option(metavar=usage, help=help, rich_help_panel=panel)


def argument(name: str, help: str) -> Any:
    return typer.Argument(metavar=name, help=help)


reading = partial(option, "Data")
modelling = partial(option, "Model")
attacking = partial(option, "Attacker")
running = partial(option, "Run and output")

Limit = Annotated[int | None, reading("N", "Use at most this many samples, drawn at random.")]
TrustPickle = Annotated[
    bool, modelling("--trust-pickle", "Load a model file that can run code: pickle or joblib.")
]
Threshold = Annotated[float | None, modelling("SCORE", "Flag the scores above this.")]
Threat = Annotated[
    Path | None, attacking("FILE", "What may be changed; stockade threat prints one to edit.")
]
Budget = Annotated[float, attacking("N", "The largest cost examined.")]
Effort = Annotated[float, attacking("X", "Multiplies the work that a search spends on a sample.")]
Seed = Annotated[int, running("N", "Fixes every random choice.")]
Jobs = Annotated[
    int | None, running("N", "Processes to work in. By default, a long job uses every core.")
]
Json = Annotated[bool, running("--json", "Print the result as JSON, and nothing else.")]
ShowSamples = Annotated[
    bool,
    running("--show-samples", "Put the samples' identifiers and content in the outputs, unmasked."),
]


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """How to read a table's columns."""

    label: Annotated[str | None, reading("COL", "The column that holds the label.")] = None
    malicious: Annotated[
        str | None, reading("VALUE", "The malicious label, where that is not plain.")
    ] = None
    benign: Annotated[
        list[str] | None, reading("VALUE", "A benign label; all others are malicious. Repeatable.")
    ] = None
    text: Annotated[list[str] | None, reading("COL", "A column of free text. Repeatable.")] = None
    drop: Annotated[list[str] | None, reading("COL", "A column to ignore. Repeatable.")] = None
    first_column: Annotated[int | None, reading("0|1", "Where svmlight files start counting.")] = (
        None
    )

    def read_options(self, each: str | None = None) -> "ReadOptions":
        from stockade.io.options import ReadOptions
        from stockade.samples.labels import malicious_or_all_but

        malicious = malicious_or_all_but(self.malicious, self.benign or None)
        text, drop = tuple(self.text or ()), tuple(self.drop or ())
        return ReadOptions(self.label, malicious, text, drop, each, self.first_column)


@dataclass(frozen=True, kw_only=True)
class DataOptions(ColumnOptions):
    """Where labelled data is."""

    data: Annotated[
        list[Path] | None,
        argument("DATA", "Labelled tables, mail or PDFs: files, folders or archives."),
    ] = None
    test: Annotated[list[Path] | None, reading("DATA", "Your own test data. Repeatable.")] = None
    example: Annotated[
        str | None, reading("NAME", "Built-in data: mail or payments (both synthetic), or digits.")
    ] = None
    time: Annotated[
        str | None, reading("COL", "Hold out the latest rows by this column, in folds too.")
    ] = None
    group: Annotated[
        str | None, reading("COL", "Keep rows that share this column's value on one side.")
    ] = None

    def source(self) -> "DataSource":
        from stockade.workflows.inputs import DataSource

        paths, test = tuple(self.data or ()), tuple(self.test or ())
        options = replace(self.read_options(), time=self.time, group=self.group)
        return DataSource(paths, test, self.example, options)


@dataclass(frozen=True, kw_only=True)
class JobOptions(DataOptions):
    """What `audit`, `harden` and `probe` all take."""

    limit: Limit = None
    model: Annotated[
        Path | None,
        modelling(
            "FILE",
            "Your fitted model (a file or an MLflow folder), or package.module:function to import.",
        ),
    ] = None
    trust_pickle: TrustPickle = False
    threat: Threat = None
    seed: Seed = 0
    jobs: Jobs = None
    scheduler: Annotated[str | None, running("ADDRESS", "Work on this Dask cluster instead.")] = (
        None
    )
    out: Annotated[Path | None, running("DIR", "Write report.html and result.json here.")] = None
    json: Json = False
    show_samples: ShowSamples = False

    def job(self) -> "Job":
        from stockade.workflows.job import Job

        return Job(
            self.source(),
            self.model,
            self.trust_pickle,
            self.threat,
            self.limit,
            self.seed,
            self.show_samples,
        )


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(ColumnOptions):
    """What `classify` and `monitor` both take."""

    model: Annotated[Path, argument("MODEL", "A fitted model: a file or an MLflow folder.")]
    data: Annotated[
        list[Path] | None,
        argument("DATA", "Tables, mail, texts or PDFs, labelled or not; - is standard input."),
    ] = None
    label: Annotated[str | None, reading("COL", "A label column, to ignore.")] = None
    each: Annotated[str | None, reading("line|file", "How much plain text is one message.")] = None
    trust_pickle: TrustPickle = False
    threshold: Threshold = None

    def job(self) -> "ScoringJob":
        from stockade.workflows.scoring import ScoringJob

        paths, options = tuple(self.data or ()), self.read_options(self.each)
        return ScoringJob(self.model, paths, options, self.trust_pickle, self.threshold)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer takes it, with the fields of its first parameter as parameters."""
    first, *others = signature(command).parameters.values()
    group = signature(first.annotation).parameters

    @wraps(command, assigned=("__name__", "__doc__"))
    def ungrouped(**given: Any) -> None:
        command(first.annotation(**{name: given.pop(name) for name in group}), **given)

    ungrouped.__signature__ = Signature([*group.values(), *others])  # type: ignore[attr-defined]
    return ungrouped
