"""Trains a GROOT forest for each attack model, and hands back its trees as arrays."""

import sys
import time

import numpy as np
from groot.model import GrootRandomForestClassifier, node_tree_to_arrays

given = dict(np.load(sys.argv[1]))
X, y, answer = given["X"], given["y"], {}
# Compile before the clock starts.
GrootRandomForestClassifier(2, one_adversarial_class=True).fit(X[::20], y[::20])
for at, radii in enumerate(given["radii"]):
    model = GrootRandomForestClassifier(
        int(given["trees"]),
        max_depth=int(given["depth"]),
        min_samples_split=10,
        min_samples_leaf=5,
        attack_model=radii.tolist(),
        one_adversarial_class=True,
        random_state=0,
    )
    start = time.process_time()
    model.fit(X, y)
    answer[f"seconds {at}"] = time.process_time() - start
    answer[f"scores {at}"] = model.predict_proba(given["fresh"])[:, 1]
    for number, tree in enumerate(model.estimators_):
        answer[f"tree {at} {number}"] = np.array(node_tree_to_arrays(tree.root_), float)
np.savez(sys.argv[1], **answer)
