"""All that a monitor knows of clean traffic: learnt from a reference, or carried by the model."""

import json
import math
import zlib
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from stockade._util.errors import InputError
from stockade.detectors.libraries import attach, attached
from stockade.monitoring.judging import follows_scores
from stockade.monitoring.moments import Moments
from stockade.monitoring.profiles.profile import Profile
from stockade.monitoring.records import DAMAGE, restored, to_json
from stockade.monitoring.reference import Reference
from stockade.monitoring.shifts import Tails
from stockade.monitoring.signals import SIGNALS
from stockade.monitoring.signals.base import Signal
from stockade.monitoring.signals.disagreement import Disagreement
from stockade.monitoring.watched_model import WatchedModel

FORMAT = 1
_CARRIED = "clean_traffic_"
_LARGEST = 200_000_000
# Else a rare word in one sample would seem to have moved further than any other.
_LEAST_DEVIATION_OF_A_WORD = 0.25


@dataclass(frozen=True)
class CleanTraffic:
    """What the signals share.

    Attributes
    ----------
    threshold, scores
        The model's threshold, and some sums of its scores, by which it can be told from others.
    follows_scores
        Whether it flags just the scores above that threshold.
    accepted, flagged
        The moments of the profile's traits, in the samples that the model accepts and flags.
    """

    threshold: float
    scores: list[float]
    follows_scores: bool
    profile: Profile
    accepted: Moments
    flagged: Moments
    tails: Tails

    @classmethod
    def of(cls, reference: Reference) -> "CleanTraffic":
        profile, described, flagged = (
            reference.profile,
            reference.batch.described,
            reference.flagged,
        )
        words = len(profile.words.buckets) if profile.words else 0
        moments = []
        for rows in map(np.flatnonzero, (~flagged, flagged)):
            its = Moments.of(profile.traits(described, rows))
            least = np.pad(np.full(words, _LEAST_DEVIATION_OF_A_WORD), (len(its.means) - words, 0))
            moments.append(replace(its, deviations=np.maximum(its.deviations, least)))
        # The cuts and their rates are both from samples that the table of words has not seen.
        tails = Tails.of(*(described.numbers[reference.unseen[at::2]] for at in (1, 0)))
        scores = np.sort(np.arcsinh(reference.scores.clip(-1e30, 1e30)))
        sums = [float(it.sum()) for it in np.array_split(scores, 4)]
        model, judged = reference.model, (reference.samples, reference.scores, flagged)
        threshold, follows = model.detector().threshold, follows_scores(model, *judged)
        return cls(threshold, sums, follows, profile, moments[0], moments[1], tails)


def learnt_from(reference: Reference) -> tuple[CleanTraffic, list[Signal]]:
    return CleanTraffic.of(reference), list(filter(None, (it.of(reference) for it in SIGNALS)))


def carry(reference: Reference) -> None:
    """Store in the reference's model what it takes to watch it. No sample's content is stored."""
    portable = (it.of(reference) for it in SIGNALS if is_dataclass(it))
    signals = {it.name: it for it in portable if it}
    record = {"format": FORMAT, "baseline": CleanTraffic.of(reference), "signals": signals}
    if disagreement := Disagreement.of(reference):
        disagreement.carry()
    attach(reference.model.model, _CARRIED, zlib.compress(to_json(record)))


def carried_by(model: WatchedModel) -> tuple[CleanTraffic | None, list[Signal]]:
    """What `carry` stored, if the model still decides as it did then."""
    signals: list[Signal] = list(filter(None, [Disagreement.carried_by(model)]))
    if (packed := attached(model.model, _CARRIED)) is None:
        return None, signals
    kinds: dict[str, Any] = {it.name: it for it in SIGNALS}
    try:
        record = json.loads(zlib.decompressobj().decompress(packed, _LARGEST))
        if record["format"] > FORMAT:
            raise InputError("a newer Stockade prepared this model; upgrade, or give a reference")
        baseline = restored(CleanTraffic, record["baseline"])
        signals += [restored(kinds[name], it) for name, it in record["signals"].items()]
    except InputError:
        raise
    except (*DAMAGE, zlib.error) as error:
        raise InputError("what the model knows of clean traffic is damaged") from error
    if not math.isclose(baseline.threshold, model.detector().threshold):
        raise InputError(
            "the model's threshold has changed since it was hardened, and with it what the model "
            "accepts; give a reference (--reference, or reference=)"
        )
    return baseline, signals
