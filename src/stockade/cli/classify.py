"""`stockade classify`."""

from pathlib import Path
from typing import Annotated

import typer

from stockade._util.atomic import write_together
from stockade.cli import options
from stockade.cli.audit import Threshold
from stockade.cli.streams import complain, one_line, show, working

_SCORES = "scores.csv"

Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A fitted model: skops, LightGBM or XGBoost.")
]
Data = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="DATA", help="Tables, mail, texts or PDFs, labelled or not; - is standard input."
    ),
]
Label = Annotated[str | None, options.reading(metavar="COL", help="A label column, to ignore.")]
Each = Annotated[
    str | None, options.reading(metavar="line|file", help="How much plain text is one message.")
]
FirstColumn = Annotated[
    int | None, options.reading(metavar="0|1", help="Where svmlight files start counting.")
]
Out = Annotated[
    Path | None, options.running(metavar="DIR", help=f"Write the CSV to {_SCORES} here.")
]


def classify(
    model: Model,
    data: Data = None,
    label: Label = None,
    malicious: options.Malicious = None,
    text: options.Text = None,
    drop: options.Drop = None,
    each: Each = None,
    first_column: FirstColumn = None,
    trust_pickle: options.TrustPickle = False,
    threshold: Threshold = None,
    out: Out = None,
    json: options.Json = False,
) -> None:
    """Print each sample's name, score and label as CSV."""
    with working():
        from stockade.io.options import ReadOptions
        from stockade.workflows.classify import ClassifyJob, run_classify
        from stockade.workflows.outputs import check_outputs

        reading = ReadOptions(label, malicious, tuple(text or ()), tuple(drop or ()))
        paths = tuple(data or ())
        job = ClassifyJob(model, paths, reading, trust_pickle, threshold, each, first_column)
        if out:
            check_outputs(out, [_SCORES], job)
        result = run_classify(job)
        if out:
            write_together(out, {_SCORES: result.as_csv()})
    if json:
        show(result.as_json())
    elif out:
        show(one_line(f"Wrote {out / _SCORES}.") + "\n")
    else:
        # UTF-8, whatever the locale, so that names survive.
        show(result.as_csv().encode())
    for note in result.notes:
        complain(note)
    for sample in result.samples:
        if sample.fault:
            complain(f"{sample.name} has no score: {sample.fault}")
