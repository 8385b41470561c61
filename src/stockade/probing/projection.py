"""Projects probes onto a plane, for the report's pictures."""

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.probing.result import Dots


class Projection:
    """The cube itself if it has two edges, or else the data's first two principal components."""

    def __init__(self, points: Floats) -> None:
        self._centre, self._axes = np.zeros(points.shape[1]), np.eye(points.shape[1], 2)
        if points.shape[1] > 2:
            self._centre = points.mean(axis=0)
            centred = points - self._centre
            self._axes = np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]

    def dots(self, points: Floats, is_benign: Bools, most: int = 200) -> Dots:
        """At `most` so many of the points, evenly spaced in their order."""
        spaced = slice(None, None, -(-len(points) // most))
        return Dots((points[spaced] - self._centre) @ self._axes, is_benign[spaced])
