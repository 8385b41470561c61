"""Steps Stockade's attack from each start, and notes where it goes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from reproductions.descent_paths.panels import BUDGET, SAMPLE, Panel
from stockade import evade
from stockade._util.arrays import Floats
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.smooth.descent import GradientDescent
from stockade.attacks.solvers.smooth.region import Region
from stockade.attacks.solvers.smooth.solver import SmoothSolver
from stockade.attacks.solvers.smooth.walk import DiscreteDescent
from stockade.detectors.detector import Detector

# The attack works on batches, and this batch holds the sample alone.
_ONLY = np.array([0])
_AIM = np.array([-1e-9])
_STEPS = 50


@dataclass(frozen=True)
class Attempt:
    """The points visited from one start, and where it ends. `cost` is `inf` if that is flagged."""

    path: Floats
    end: Floats
    cost: float


@dataclass(frozen=True)
class Outcome:
    panel: Panel
    from_sample: Attempt
    from_benign: Attempt
    cost_by_evade: float
    grid_optimum: float

    @property
    def retained(self) -> Attempt:
        return min(self.from_sample, self.from_benign, key=lambda attempt: attempt.cost)


def outcome_of(panel: Panel, X: Floats) -> Outcome:
    benign = X[panel.model.predict(X) == 0]
    # `evade` takes its second start from the benign rows that it is given.
    rows = np.vstack([SAMPLE, benign])
    region = _region(panel, rows)
    nearest = region.snapped(_ONLY, benign[[panel.costs(benign).argmin()]])
    follow = _walked if panel.step else partial(_descended, np.linalg.norm(nearest - SAMPLE) / 4)
    attempts = []
    for start in (SAMPLE[None], nearest):
        path, end = follow(region, start)
        attempts.append(Attempt(path, end[0], panel.costs(end).item()))
    found = evade(panel.model, rows, panel.threat, budget=BUDGET)
    return Outcome(panel, *attempts, found.cost[0], panel.grid_optimum())


def _region(panel: Panel, rows: Floats) -> Region:
    problem = Problem.of(Detector(panel.model, 1), rows, panel.threat, budget=BUDGET, targets=_ONLY)
    return Region(SmoothSolver.of(problem, _ONLY).landscape.start(_ONLY))


def _descended(first_step: float, region: Region, start: Floats) -> tuple[Floats, Floats]:
    descent = GradientDescent(region, _ONLY)
    course = descent.moves(start), _AIM, np.array([first_step]), _STEPS
    path = np.vstack([descent.values(moves) for moves, _ in descent.path(*course)])
    return path, descent.values(descent.nearest_evasion(*course))


def _walked(region: Region, start: Floats) -> tuple[Floats, Floats]:
    # A walk changes its values in place.
    walk, path = DiscreteDescent(region, _ONLY, start.copy()), [start]
    for advance in (partial(walk.descend, _AIM, np.array([BUDGET])), partial(walk.prune, _AIM)):
        for _ in range(_STEPS):
            advance(steps=1)
            if np.array_equal(walk.points.values, path[-1]):
                break
            path.append(walk.points.values.copy())
    return np.vstack(path), path[-1]
