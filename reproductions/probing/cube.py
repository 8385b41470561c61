"""The space in which the paper's attackers search."""

import numpy as np


class UnitCube:
    """The paper's cube: samples are points, with nothing rounded."""

    def __init__(self, dimensions):
        self.dimensions, self.bases = dimensions, np.zeros(1, np.int64)

    def samples(self, points, bases):
        return points

    def points(self, samples):
        return np.asarray(samples, dtype=float)
