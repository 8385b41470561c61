"""The options that commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from stockade.workflows.inputs import DataSource

reading = partial(typer.Option, rich_help_panel="Data")
modelling = partial(typer.Option, rich_help_panel="Model")
attacking = partial(typer.Option, rich_help_panel="Attacker")
running = partial(typer.Option, rich_help_panel="Run and output")

Data = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="DATA", help="Labelled tables, mail or PDFs: files, folders or archives."
    ),
]
Label = Annotated[str | None, reading(metavar="COL", help="The column that holds the label.")]
Malicious = Annotated[
    str | None, reading(metavar="VALUE", help="The malicious label, where that is not plain.")
]
Text = Annotated[
    list[str] | None, reading(metavar="COL", help="A column of free text. Repeatable.")
]
Drop = Annotated[list[str] | None, reading(metavar="COL", help="A column to ignore. Repeatable.")]
Test = Annotated[list[Path] | None, reading(metavar="DATA", help="Your own test data. Repeatable.")]
Example = Annotated[
    str | None,
    reading(metavar="NAME", help="Built-in data in place of files: mail (synthetic) or digits."),
]
Limit = Annotated[
    int | None, reading(metavar="N", help="Use at most this many samples, drawn at random.")
]

Model = Annotated[
    Path | None, modelling(metavar="FILE", help="Your fitted model: skops, LightGBM or XGBoost.")
]
TrustPickle = Annotated[
    bool,
    modelling(
        "--trust-pickle", metavar="", help="Load a model file that can run code: pickle or joblib."
    ),
]

Threat = Annotated[
    Path | None,
    attacking(metavar="FILE", help="What may be changed; stockade threat prints one to edit."),
]
Budget = Annotated[float, attacking(metavar="N", help="The largest cost examined.")]
Effort = Annotated[
    float, attacking(metavar="X", help="Multiplies the work that a search spends on a sample.")
]

Seed = Annotated[int, running(metavar="N", help="Fixes every random choice.")]
Jobs = Annotated[int, running(metavar="N", help="Processes to work in; -1 uses every core.")]
Scheduler = Annotated[
    str | None, running(metavar="ADDRESS", help="Work on this Dask cluster instead.")
]
Out = Annotated[Path | None, running(metavar="DIR", help="Write report.html and result.json here.")]
Json = Annotated[
    bool, running("--json", metavar="", help="Print the result as JSON, and nothing else.")
]
ShowSamples = Annotated[
    bool,
    running(
        "--show-samples",
        metavar="",
        help="Put the samples' identifiers and content in the outputs, unmasked.",
    ),
]

FirstColumn = Annotated[
    int | None, reading(metavar="0|1", help="Where svmlight files start counting.")
]


Threshold = Annotated[float | None, modelling(metavar="SCORE", help="Flag the scores above this.")]


@dataclass(frozen=True)
class DataOptions:
    """Where labelled data is, and how to read it. A field here is an option of five commands."""

    data: Data = None
    label: Label = None
    malicious: Malicious = None
    text: Text = None
    drop: Drop = None
    first_column: FirstColumn = None
    test: Test = None
    example: Example = None

    def source(self) -> "DataSource":
        from stockade.io.options import ReadOptions
        from stockade.workflows.inputs import DataSource

        text, drop = tuple(self.text or ()), tuple(self.drop or ())
        options = ReadOptions(
            self.label, self.malicious, text, drop, first_column=self.first_column
        )
        return DataSource(tuple(self.data or ()), tuple(self.test or ()), self.example, options)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options as its first parameter; typer sees the fields."""
    first, *others = signature(command).parameters.values()
    group = signature(first.annotation).parameters

    @wraps(command, assigned=("__name__", "__doc__"))
    def ungrouped(**given: Any) -> None:
        command(first.annotation(**{name: given.pop(name) for name in group}), **given)

    ungrouped.__signature__ = Signature([*group.values(), *others])  # type: ignore[attr-defined]
    return ungrouped
