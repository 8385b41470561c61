"""Alarms on evasions, tricks, clean traffic and innocent shifts, and the delay beside frouros."""

import os
from collections import defaultdict
from copy import copy
from types import SimpleNamespace

import numpy as np

from benchmarks.common import FROUROS_PYTHON, in_peer, print_table
from benchmarks.evasion_alarms.traffic import Traffic, mixed
from stockade.monitoring.reference import ScoredBatch

NAMES = os.environ.get("NAMES", "SMS Enron Spambase URL").split()
REFERENCES, STREAMS, CLEAN_STREAMS, HORIZON = 10, 4, 200, 10_000
WINDOWS = 100, 250, 500, 1000


def main():
    """`NAMES="SMS URL"` measures only those."""
    cells = defaultdict(dict)
    for name in NAMES:
        for row, cell in measured(Traffic(name)):
            cells[row][name] = cell
    print_table(
        ["", *NAMES], ([row, *(its.get(it, "") for it in NAMES)] for row, its in cells.items())
    )


def measured(traffic):
    random, watched = np.random.default_rng(0), list(map(traffic.watched, range(REFERENCES)))

    def runs(others, share, those=watched, streams=STREAMS):
        for monitor, _, pool in those * streams:
            (fresh := copy(monitor)).update(mixed(pool, others, share, 1000, random))
            yield fresh

    def alarms(*arguments):
        return f"{np.mean([it.alarm for it in runs(*arguments)]):.0%}"

    yield "Samples in the reference", f"{len(watched[0][1]):,}"
    false = sum(false_alarms(monitor, pool, random) for monitor, _, pool in watched)
    yield f"False alarms in {REFERENCES * CLEAN_STREAMS:,} runs", false
    for name, attacks in traffic.attacks.items():
        yield name, f"{alarms(attacks, 0.05)} / {alarms(attacks, 0.01)}" if len(attacks) else "-"
    attacks, cost = traffic.knowing(*watched[0][:2])
    yield (
        "Knowing the second model",
        " / ".join(alarms(attacks, it, watched[:1], 20) for it in (0.05, 0.01)),
    )
    yield "It finds evasions for", cost
    if traffic.is_text:
        ham = traffic.other_ham()
        for share in (1, 0.2, 0.05):
            seen = np.mean([(it.alarm, bool(it.shifted)) for it in runs(ham, share)], axis=0)
            yield f"{share:.0%} other ham: alarm / shift", " / ".join(f"{it:.0%}" for it in seen)
    yield from delays(traffic, *watched[0], random)


def false_alarms(monitor, pool, random):
    """Each sample is judged once, and streams are drawn by position. No signal rests in a shift."""
    profile = monitor._alarm.baseline.profile
    batch, fired = ScoredBatch(pool, *monitor._judge(pool), {}, profile), 0
    grades = np.full((len(monitor._alarm.tests), len(batch.scores)), -1)
    for its, (signal, _) in zip(grades, monitor._alarm.tests.values(), strict=True):
        trials = signal.observe(batch, signal.first_memory())
        its[trials.rows] = trials.grades
    for rows in random.integers(len(batch.scores), size=(CLEAN_STREAMS, HORIZON)):
        sketches = SimpleNamespace(sketches=batch.described.sketches[rows])
        stream, evidence = SimpleNamespace(described=sketches, flagged=batch.flagged[rows]), 0
        for its, (signal, cusum) in zip(
            grades[:, rows], monitor._alarm.tests.values(), strict=True
        ):
            if len(memory := signal.first_memory()):
                its = signal.observe(stream, memory).grades
            evidence = max(evidence, cusum.levels(0, its[its >= 0]).max() / cusum.limit)
        fired += evidence >= 1
    return int(fired)


def delays(traffic, monitor, reference, pool, random):
    """The median samples to an alarm, where one in twenty is a cheapest evasion."""

    def accepted_scores(samples):
        scores, flagged = monitor._judge(samples)
        return np.where(flagged, np.nan, scores)

    attacks = traffic.attacks["Cheapest evasions"]
    streams = [mixed(pool, attacks, 0.05, 1000, random) for _ in range(20)]
    ours = [
        ((fresh := copy(monitor)).update(it) and fresh.state.alarm_at + 1) or np.inf
        for it in streams
    ]
    known, clean, evading = map(accepted_scores, (reference, pool, attacks))
    given = {
        "reference": known[~np.isnan(known)],
        "clean": random.choice(clean, (100, HORIZON)),
        "attacked": [mixed(clean, evading, 0.05, HORIZON, random) for _ in range(20)],
    }
    theirs = in_peer(FROUROS_PYTHON, "frouros_drift.py", **given, windows=WINDOWS, rate=0.01)
    for name, its in (("Median delay", ours), ("frouros's", theirs["delays"])):
        yield name, f"{np.median(its):,.0f}".replace("inf", f"over {HORIZON:,}")
