"""`stockade classify`."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Annotated

import typer

from stockade._util.errors import InputError
from stockade._util.interrupts import stop_if_interrupted
from stockade.cli import options
from stockade.cli.audit import Threshold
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
                _write_whole(out / _SCORES, _chunks(as_csv))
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


def _write_whole(path: Path, chunks: Iterator[bytes]) -> None:
    """Write a file whole or not at all, without holding it in memory."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".stockade-", dir=path.parent) as scratch:
            with (new := Path(scratch, path.name)).open("wb") as file:
                file.writelines(chunks)
            if path.exists():
                shutil.copymode(path, new)
            stop_if_interrupted()
            new.replace(path)
    except OSError as error:
        raise InputError(f"cannot write to {path.parent}: {error.strerror or error}") from error
