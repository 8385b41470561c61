"""The first budget at which secml's PGD-Exp evades an RBF SVM that it trains itself."""

import sys
import time

import numpy as np
from secml.adv.attacks.evasion import CAttackEvasionPGDExp
from secml.adv.seceval import CSecEval
from secml.array import CArray
from secml.data import CDataset
from secml.ml.classifiers import CClassifierSVM
from secml.ml.kernels import CKernelRBF

given = dict(np.load(sys.argv[1]))
training = CDataset(CArray(given["X"]), CArray(given["y"]))
model = CClassifierSVM(C=float(given["C"]), kernel=CKernelRBF(gamma=float(given["gamma"])))
model.fit(training.X, training.Y)
samples = CDataset(CArray(given["samples"]), CArray.ones(len(given["samples"]), dtype=int))
attack = CAttackEvasionPGDExp(
    model,
    double_init_ds=training,
    distance="l1",
    lb="x0",
    ub=100,
    y_target=0,
    solver_params={"eta": 1, "eta_min": 1, "max_iter": 100},
)

start = time.perf_counter()
evaluation = CSecEval(attack, "dmax", CArray(given["budgets"]))
evaluation.run_sec_eval(samples)
seconds = time.perf_counter() - start

passes = np.array([labels.tondarray() == 0 for labels in evaluation.sec_eval_data.Y_pred])
np.savez(
    sys.argv[1],
    seconds=seconds,
    scores=model.decision_function(samples.X, 1).tondarray(),
    costs=np.where(passes, given["budgets"][:, None], np.inf).min(axis=0),
)
