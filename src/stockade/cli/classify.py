"""`stockade classify`."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated

from stockade._util import atomic
from stockade.cli import options
from stockade.cli.streams import complain, one_line, show, working

_SCORES = "scores.csv"
_CHUNK = 2**18


def classify(
    given: options.ScoringOptions,
    *,
    out: Annotated[Path | None, options.running("DIR", f"Write the CSV to {_SCORES} here.")] = None,
    json: options.Json = False,
) -> None:
    """Print each sample's name, score and label as CSV."""
    # The results wait in temporary files, so that a bad row leaves no output.
    with _spool() as as_csv, _spool() as as_json:
        with working():
            from stockade.workflows.classify import Classification
            from stockade.workflows.outputs import check_outputs

            job = given.job()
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
