"""secml's security curve of a linear SVM that it trains itself. Only the curve is timed."""

import sys
import time

import numpy as np
from secml.adv.attacks.evasion import CAttackEvasionPGDLS
from secml.adv.seceval import CSecEval
from secml.array import CArray
from secml.data import CDataset
from secml.ml.classifiers import CClassifierSVM

given = dict(np.load(sys.argv[1]))
model = CClassifierSVM(C=1.0).fit(CArray(given["X"]), CArray(given["y"]))
spam = CDataset(CArray(given["spam"]), CArray.ones(len(given["spam"]), dtype=int))
attack = CAttackEvasionPGDLS(
    model,
    double_init=False,
    distance="l1",
    lb=0,
    ub=1,
    y_target=0,
    solver_params={"eta": 1, "eta_min": 1, "max_iter": 100},
)

start = time.perf_counter()
evaluation = CSecEval(attack, "dmax", CArray(given["budgets"]))
evaluation.run_sec_eval(spam)
seconds = time.perf_counter() - start

np.savez(
    sys.argv[1],
    seconds=seconds,
    weights=model.w.tondarray().ravel(),
    curve=[labels.tondarray().mean() for labels in evaluation.sec_eval_data.Y_pred],
)
