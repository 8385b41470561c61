"""Makes the result of `harden` ready to be watched."""

from dataclasses import replace
from typing import Any

import numpy as np

from stockade._util import progress
from stockade._util.errors import InputError
from stockade.attacks.evasions import Evasions
from stockade.hardening.options import HardeningOptions
from stockade.hardening.outcome import Hardened
from stockade.monitoring.baseline import carry
from stockade.monitoring.reference import Reference
from stockade.monitoring.rehearsal import KnownEvasions
from stockade.monitoring.watched_model import WatchedModel, explaining_failure, with_columns
from stockade.threat.model import ThreatModel


def ready_to_watch(hardened: Hardened, options: HardeningOptions) -> Hardened:
    """Store in the model what its held-out samples show of clean traffic, or else note why not."""
    try:
        if hardened.kept_baseline and hardened.measured == "copy":
            raise InputError("it has learnt the held-out samples")
        with progress.task("Preparing the monitor"):
            settings = options.threat, hardened.malicious, options.seed
            carry_reference(hardened.model, hardened.held_out, *settings, hardened.after.evasions)
    except InputError as error:
        note = f"To watch this model, give the monitor a reference: {error}."
        return replace(hardened, notes=(*hardened.notes, note))
    return hardened


def carry_reference(
    model: Any,
    samples: Any,
    threat: ThreatModel | None = None,
    malicious: Any = None,
    seed: int = 0,
    audited: Evasions | None = None,
) -> None:
    """Store in a model what `Monitor` would learn from these clean samples, which it never saw.

    `audited` is what an audit of the model on the same samples found.
    """
    with explaining_failure(samples := with_columns(model, samples)):
        known = None if audited is None else _known(model, audited)
        carry(Reference(WatchedModel(model, malicious), samples, threat, seed, known))


def _known(model: Any, audited: Evasions) -> KnownEvasions | None:
    if not len(edits := audited.edits.take(np.flatnonzero(audited.status == "evaded"))):
        return None
    samples = with_columns(model, audited.space.samples(edits))
    return KnownEvasions(samples, edits.rows, audited.budget)
