"""`stockade threat`."""

from pathlib import Path
from typing import Annotated

from stockade.cli import options
from stockade.cli.options import attacking, modelling
from stockade.cli.streams import complain, show, working


def threat(
    given: options.DataOptions,
    *,
    model: Annotated[
        Path | None, modelling("FILE", "List only this model's columns, as it reads them.")
    ] = None,
    trust_pickle: options.TrustPickle = False,
    norm: Annotated[
        str | None,
        attacking("l0|l1|l2", "Charge for each changed column, each step, or Euclidean length."),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Print a threat file to edit, with the limits and rules that the data suggests."""
    with working():
        from stockade.workflows.job import Job
        from stockade.workflows.threat import suggest_threat

        toml, notes = suggest_threat(Job(given.source(), model, trust_pickle, seed=seed), norm)
    # TOML is UTF-8, whatever the locale.
    show(toml.encode())
    for note in notes:
        complain(note)
