"""The least l1 distance to a ReLU network's boundary, by OMLT's big-M program and HiGHS."""

import sys
import time

import numpy as np
import pyomo.environ as pyo
from omlt import OmltBlock
from omlt.neuralnet import NetworkDefinition, ReluBigMFormulation
from omlt.neuralnet.layer import DenseLayer, InputLayer
from pyomo.contrib.appsi.solvers import Highs

given = dict(np.load(sys.argv[1]))
depth, budget = int(given["depth"]), float(given["budget"])


def network_around(sample):
    """Its inputs are held within the budget, which tightens the big-M constants."""
    ends = np.column_stack([sample - budget, sample + budget]).clip(0, 1)
    network = NetworkDefinition(scaled_input_bounds=dict(enumerate(map(tuple, ends.tolist()))))
    network.add_layer(last := InputLayer([len(sample)]))
    for at in range(depth):
        weights, bias = given[f"weights{at}"], given[f"bias{at}"]
        activation = "relu" if at + 1 < depth else "linear"
        layer = DenseLayer([len(weights)], [len(bias)], weights, bias, activation=activation)
        network.add_layer(layer)
        network.add_edge(last, last := layer)
    return network


def solved(sample):
    """The bound, the cost, and the CPU seconds that HiGHS took once the program was built."""
    model, columns = pyo.ConcreteModel(), range(len(sample))
    model.network = OmltBlock()
    model.network.build_formulation(ReluBigMFormulation(network_around(sample)))
    model.up, model.down = (pyo.Var(columns, within=pyo.NonNegativeReals) for _ in range(2))
    model.rows = pyo.ConstraintList()
    for at in columns:
        model.rows.add(model.network.inputs[at] == sample[at] + model.up[at] - model.down[at])
    cost = sum(model.up.values()) + sum(model.down.values())
    model.rows.add(model.network.outputs[0] <= 0)
    model.rows.add(cost <= budget)
    model.cost = pyo.Objective(expr=cost)

    solver = Highs()
    solver.config.time_limit, solver.config.load_solution = float(given["seconds"]), False
    solver.highs_options = {"threads": 1, "mip_rel_gap": 1e-5}
    solver.set_instance(model)
    start = time.process_time()
    result = solver.solve(model)
    ends = result.best_objective_bound, result.best_feasible_objective
    return *(budget if it is None else min(it, budget) for it in ends), time.process_time() - start


bounds, costs, seconds = np.transpose([solved(sample) for sample in given["samples"]])
np.savez(sys.argv[1], bounds=bounds, costs=costs, seconds=seconds)
