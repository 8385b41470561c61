"""Two dimensions in which to draw the cube."""

import numpy as np

from stockade._util.arrays import Floats


class Plane:
    """The cube itself if it has two edges, or else the data's first two principal components."""

    def __init__(self, points: Floats) -> None:
        self._centre, self._axes = np.zeros(points.shape[1]), np.eye(points.shape[1], 2)
        if points.shape[1] > 2:
            self._centre = points.mean(axis=0)
            centred = points - self._centre
            self._axes = np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]

    def places(self, points: Floats) -> Floats:
        return np.asarray((points - self._centre) @ self._axes)
