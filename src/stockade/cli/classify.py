"""`stockade classify`."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated

import typer

from stockade._util import atomic
from stockade.cli import options
from stockade.cli.options import FirstColumn, Threshold
from stockade.cli.streams import complain, one_line, show, working

_SCORES = "scores.csv"
_CHUNK = 2**18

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
    # The results wait in temporary files, so that a bad row leaves no output.
    with _spool() as as_csv, _spool() as as_json:
        with working():
            from stockade.io.options import ReadOptions
            from stockade.workflows.classify import Classification
            from stockade.workflows.outputs import check_outputs
            from stockade.workflows.scoring import ScoringJob

            reading = ReadOptions(
                label, malicious, tuple(text or ()), tuple(drop or ()), each, first_column
            )
            job = ScoringJob(model, tuple(data or ()), reading, trust_pickle, threshold)
            if out:
                check_outputs(out, [_SCORES], job)
            run = Classification(job)
            run.write(as_csv if out or not json else None, as_json if json else None)
            if out:
                atomic.write_together(out, {_SCORES: _chunks(as_csv)})
        if out and not json:
            show(one_line(f"Wrote {out / _SCORES}.") + "\n")
        else:
            for chunk in _chunks(as_json if json else as_csv):
                show(chunk)
    for note in (*run.notes, *run.faults):
        complain(note)


def _spool() -> IO[str]:
    return TemporaryFile("w+", encoding="utf-8", newline="")


def _chunks(spool: IO[str]) -> Iterator[bytes]:
    """In UTF-8, whatever the locale, so that names survive."""
    spool.seek(0)
    while text := spool.read(_CHUNK):
        yield text.encode()
