"""`stockade threat`."""

from pathlib import Path
from typing import Annotated

from stockade.cli import options
from stockade.cli.streams import complain, show, working

Model = Annotated[
    Path | None,
    options.modelling(metavar="FILE", help="List only this model's columns, as it reads them."),
]
Norm = Annotated[
    str | None,
    options.attacking(
        metavar="l0|l1|l2", help="Charge for each changed column, each step, or Euclidean length."
    ),
]


@options.grouped
def threat(
    data: options.DataOptions,
    model: Model = None,
    trust_pickle: options.TrustPickle = False,
    norm: Norm = None,
    seed: options.Seed = 0,
) -> None:
    """Print a threat file to edit, with the limits that the data suggests."""
    with working():
        from stockade.workflows.job import Job
        from stockade.workflows.threat import suggest_threat

        suggestion = suggest_threat(Job(data.source(), model, trust_pickle, seed=seed), norm)
    # TOML is UTF-8, whatever the locale.
    show(suggestion.toml.encode())
    for note in suggestion.notes:
        complain(note)
