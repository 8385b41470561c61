"""frouros's Kolmogorov-Smirnov test on windows of scores, at the rate of false alarms asked for."""

import sys

import numpy as np
from frouros.detectors.data_drift import KSTest

given = dict(np.load(sys.argv[1]))
detector = KSTest()
detector.fit(given["reference"])


def p_values(stream, size):
    """One for each window. Scores of flagged samples are NaN, and are left out."""
    windows = stream[: len(stream) // size * size].reshape(-1, size)
    return np.array(
        [detector.compare(it[~np.isnan(it)], method="asymp")[0].p_value for it in windows]
    )


def delays(size):
    level = np.quantile([p_values(it, size).min() for it in given["clean"]], given["rate"])
    fired = np.array([p_values(it, size) < level for it in given["attacked"]])
    return np.where(fired.any(axis=1), (fired.argmax(axis=1) + 1) * size, np.inf)


np.savez(sys.argv[1], delays=min(map(delays, given["windows"]), key=np.median))
