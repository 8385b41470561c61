"""The data, and the model and threat model of each panel."""

from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVC

from stockade import ThreatModel
from stockade._util.arrays import Floats, Ints

SAMPLE = np.array([-3.0, 2.0])
BOX = (-4.0, 4.0)
BUDGET = 10

_SEED = 0
_FINE_STEP = 0.02
# The centre, spread, size and label of each cluster. The sample lies on the far slope of a
# malicious one, so that the gradient leads away from the benign ones.
_CLUSTERS = (
    ((-1.9, 1.5), 0.55, 20, 1),
    ((-1.8, -2.4), 0.7, 15, 1),
    ((2.5, 3.0), 0.5, 8, 1),
    ((1.7, -0.2), 0.8, 25, 0),
)


@dataclass(frozen=True)
class Panel:
    """`step` is the spacing of the feasible grid, or 0 in a continuous space."""

    title: str
    model: SVC
    power: int
    step: float = 0

    @property
    def threat(self) -> ThreatModel:
        # An l1 price is for one step, and cost is to be plain distance.
        low, high = BOX
        return ThreatModel(
            f"l{self.power}", low=low, high=high, step=self.step, cost=self.step or 1
        )

    def costs(self, points: Floats) -> Floats:
        """The distance of each point from the sample; `inf` for those that the model flags."""
        distances = np.linalg.norm(points - SAMPLE, self.power, axis=1)
        return np.where(self.model.predict(points) == 0, distances, np.inf)

    def grid_optimum(self) -> float:
        return float(self.costs(grid(*BOX, self.step or _FINE_STEP)).min())


def training_data() -> tuple[Floats, Ints]:
    """The sample comes first. 1 is malicious."""
    random = np.random.default_rng(_SEED)
    points, labels = [SAMPLE[None]], [1]
    for centre, spread, size, label in _CLUSTERS:
        points.append(random.normal(centre, spread, (size, 2)))
        labels += [label] * size
    return np.vstack(points), np.array(labels)


def panels(X: Floats, y: Ints) -> list[Panel]:
    # A linear kernel would get the exact attack on linear models, which takes no path.
    linear = SVC(C=1, kernel="poly", degree=1, gamma=1).fit(X, y)
    rbf = SVC(C=1, gamma=0.5).fit(X, y)
    return [
        Panel("Linear SVM, l2", linear, power=2),
        Panel("RBF SVM, l2", rbf, power=2),
        Panel("RBF SVM, l1", rbf, power=1),
        Panel("RBF SVM, l1, discrete", rbf, power=1, step=0.5),
    ]


def grid(low: float, high: float, step: float) -> Floats:
    """The points of a square, row by row."""
    side = np.linspace(low, high, round((high - low) / step) + 1)
    return np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
