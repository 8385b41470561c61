"""The options that commands share."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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


def source_of(
    data: Data,
    test: Test,
    example: Example,
    label: Label,
    malicious: Malicious,
    text: Text,
    drop: Drop,
) -> "DataSource":
    from stockade.io.options import ReadOptions
    from stockade.workflows.inputs import DataSource

    options = ReadOptions(label, malicious, tuple(text or ()), tuple(drop or ()))
    return DataSource(tuple(data or ()), tuple(test or ()), example, options)
