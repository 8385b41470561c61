import itertools
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC

from stockade import InputError, ThreatModel, evade, load
from stockade.detectors.detector import Detector
from stockade.detectors.libraries.onnx.model import OnnxClassifier
from stockade.detectors.views.linear import linear_head
from tests import oracles

onnx, onnxruntime, skl2onnx = map(pytest.importorskip, ("onnx", "onnxruntime", "skl2onnx"))
helper, FLOAT, DOUBLE, INT64 = onnx.helper, 1, 11, 7
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]


def converted(model, frame, labels, zipmap=True):
    X = frame.to_numpy(np.float32)
    options = None if zipmap else {"zipmap": False}
    return skl2onnx.to_onnx(model.fit(X, labels), X, options=options)


def loaded(graph):
    return OnnxClassifier(graph.SerializeToString())


def flags_of(graph, malicious=1):
    """The labels from onnxruntime itself."""
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    (given,), label = session.get_inputs(), session.get_outputs()[0].name
    return lambda frame: session.run([label], {given.name: frame.to_numpy("f")})[0] == malicious


def node(operator, inputs, outputs, **attributes):
    domain = "" if onnx.defs.has(operator) else "ai.onnx.ml"
    return helper.make_node(operator, inputs, outputs, domain=domain, **attributes)


def graph_of(*nodes, shape=(None, 2), kind=FLOAT, version=3, constants=(), **outputs):
    outputs = outputs or {"label": INT64, "scores": FLOAT}
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("X", kind, shape)],
        [helper.make_tensor_value_info(name, it, None) for name, it in outputs.items()],
        constants,
    )
    versions = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, opset_imports=versions, ir_version=9)


def stump(weights, source="X", **changes):
    attributes = {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_featureids": [0, 0, 0],
        "nodes_values": [1.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "class_treeids": [0, 0],
        "class_nodeids": [1, 2],
        "class_ids": [0, 0],
        "class_weights": weights,
        "classlabels_int64s": [0, 1],
    }
    return node("TreeEnsembleClassifier", [source], ["label", "scores"], **attributes | changes)


def linear(coefficients, intercepts, **more):
    given = {"coefficients": coefficients, "intercepts": intercepts, "classlabels_ints": [0, 1]}
    return node("LinearClassifier", ["X"], ["label", "scores"], **given | more)


def margins(forest, X):
    total = np.full(len(X), forest.bias)
    for tree, (row, values) in itertools.product(forest.trees, enumerate(X)):
        at = 0
        while tree.left[at] >= 0:
            value = values[tree.feature[at]]
            is_left = tree.missing_left[at] if np.isnan(value) else value <= tree.threshold[at]
            at = tree.left[at] if is_left else tree.right[at]
        total[row] += tree.value[at]
    return total


EXACT = {
    "logistic": LogisticRegression,
    "scaled logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "logistic on ranges": lambda: make_pipeline(MinMaxScaler((-1, 4)), LogisticRegression()),
    "svm": LinearSVC,
    "forest with ties": lambda: RandomForestClassifier(4, random_state=0),
    "scaled forest": lambda: make_pipeline(
        StandardScaler(), RandomForestClassifier(5, max_depth=3, random_state=0)
    ),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=8, random_state=0),
    "boosting with gaps": lambda: HistGradientBoostingClassifier(max_iter=6, min_samples_leaf=4),
}


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize(("norm", "malicious"), [("l0", 1), ("l1", 0), ("l2", 1)])
def test_converted_models_get_the_costs_of_enumeration(name, norm, malicious):
    random = np.random.default_rng([len(name), int(norm[1])])
    frame, labels = oracles.random_table(random, missing="gaps" in name)
    graph = converted(EXACT[name](), frame, labels, zipmap=norm != "l1" or name == "svm")
    frame, flags = frame[:16], flags_of(graph, malicious)
    threat = oracles.random_threat(random, frame, norm)
    found = evade(loaded(graph), frame, threat, malicious=malicious, budget=8)
    oracles.assert_real(found, flags, frame, threat)
    oracles.assert_exact(found, oracles.true_costs(flags, frame, threat))


def test_any_other_graph_is_searched():
    random = np.random.default_rng(0)
    frame, labels = oracles.random_table(random)
    graph = converted(GaussianNB(), frame, np.array(["ham", "spam"])[labels], zipmap=False)
    frame, flags = frame[:10], flags_of(graph, "spam")
    threat = oracles.random_threat(random, frame, "l0")
    found = evade(loaded(graph), frame, threat, effort=0.1)
    oracles.assert_real(found, flags, frame, threat)
    oracles.assert_brackets(found, oracles.true_costs(flags, frame, threat))
    assert (found.status == "evaded").any()


@pytest.mark.parametrize("zipmap", [True, False])
def test_a_loaded_file_scores_as_the_original(tmp_path, zipmap):
    frame, labels = oracles.random_table(np.random.default_rng(0))
    original, X = LogisticRegression(), frame.to_numpy()
    onnx.save(converted(original, frame, np.array(["a", "b"])[labels], zipmap), tmp_path / "m")
    model = pickle.loads(pickle.dumps(load(tmp_path / "m")))
    for samples in (frame, X, X.tolist(), sparse.csr_array(X)):
        assert model.predict(samples).tolist() == original.predict(X).tolist()
        assert model.predict_proba(samples) == pytest.approx(original.predict_proba(X), abs=1e-5)
    with pytest.raises(InputError, match="takes 3 columns"):
        model.predict(X[:, :2])


def near(values):
    """These, their neighbours in both precisions, and a gap, as the first of two columns."""
    values = np.array(values)
    both = [values, values.astype("f")]
    found = [np.nextafter(it, it + side) for it in both for side in (-1, 0, 1)]
    return np.append(np.concatenate(found), np.nan)[:, None] * [1, 0]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("kind", [FLOAT, DOUBLE])
@pytest.mark.parametrize("scaled", ["", "Scaler", "Sub Div Add Mul"])
def test_branches_are_read_to_the_last_bit(mode, missing, kind, scaled):
    numbers = np.array([0.3, 1], helper.tensor_dtype_to_np_dtype(kind))
    constants = [onnx.numpy_helper.from_array(numbers, "C")]
    steps = [
        node(it, [source], [target], offset=[0.7, 0.0], scale=[0.3, 1.0])
        if it == "Scaler"
        else node(it, [source, "C"], [target])
        for it, source, target in zip(scaled.split(), "XSTU", "STUV", strict=False)
    ]
    tree = stump(
        [-1.0, 2.0],
        "XSTUV"[len(steps)],
        nodes_modes=[f"BRANCH_{mode}", "LEAF", "LEAF"],
        nodes_values=[0.1, 0.0, 0.0],
        nodes_missing_value_tracks_true=[missing, 0, 0],
        base_values=[0.25],
        post_transform="LOGISTIC",
    )
    model = loaded(graph_of(*steps, tree, kind=kind, constants=constants))
    forest = Detector(model).forest
    X = near([0, 0.1, 5, *forest.trees[0].threshold])
    assert expit(margins(forest, X)) == pytest.approx(model.predict_proba(X)[:, 1], abs=1e-6)


@pytest.mark.parametrize("mode", range(7))
@pytest.mark.parametrize(("targets", "transform"), [(1, 0), (1, 1), (2, 2), (2, 0)])
def test_the_newer_tree_operator_is_proven(mode, targets, transform):
    def tensor(values, kind="f"):
        return onnx.numpy_helper.from_array(np.array(values, kind))

    trees = node(
        "TreeEnsemble",
        ["X"],
        ["scores"],
        tree_roots=[0, 2],
        nodes_modes=tensor([mode, 0, 1], "B"),
        nodes_featureids=[0, 1, 1],
        nodes_splits=tensor([2, 1, 3]),
        nodes_truenodeids=[1, 0, 3],
        nodes_trueleafs=[0, 1, 1],
        nodes_falsenodeids=[2, 1, 4],
        nodes_falseleafs=[1, 1, 1],
        nodes_missing_value_tracks_true=[mode % 2, 0, 1],
        leaf_targetids=[targets - 1] * 3 + [0, 0],
        leaf_weights=tensor([-3, 1, 2, 0.5, -1.5]),
        n_targets=targets,
        post_transform=transform,
        aggregate_function=mode % 2,
        **({"membership_values": tensor([1, 2.5, 3, np.nan])} if mode == 6 else {}),
    )
    model = loaded(graph_of(trees, version=5, scores=FLOAT))
    frame = pd.DataFrame(itertools.product([0, 2, 3, np.nan], [0.0, 3.0]), columns=["a", "b"])
    rule = {"low": 0, "high": 3, "step": 0.5, "direction": "any", "cost": 1.0}
    threat = ThreatModel("l1", columns={"a": rule, "b": rule})
    truth = oracles.true_costs(lambda it: model.predict(it) == 1, frame, threat)
    oracles.assert_exact(evade(model, frame, threat, budget=12), truth)


SPECIAL_CASES = {
    "one row of weights": linear([1.0, 0.5], [-2.2]),
    "one logistic row": linear([1.0, 0.5], [-2.2], post_transform="LOGISTIC"),
    "two unlike rows": linear([0.25, 1.0, 1.0, 1.5], [2.2, 0.0]),
    "softmax": linear([0.25, 1.0, 1.0, 1.5], [2.2, 0.0], post_transform="SOFTMAX"),
    "raw trees": stump([-0.2, 0.3]),
    "listed as the second class": stump([-0.2, 0.7], class_ids=[1, 1]),
}


@pytest.mark.parametrize("name", SPECIAL_CASES)
@pytest.mark.parametrize("malicious", [0, 1])
def test_the_special_cases_of_two_classes_are_proven(name, malicious):
    graph = graph_of(SPECIAL_CASES[name])
    frame = pd.DataFrame(itertools.product([0.0, 2.0, 3.0], repeat=2), columns=["a", "b"])
    rule = {"low": 0, "high": 3, "step": 1, "direction": "any", "cost": 1.0}
    threat = ThreatModel("l1", columns={"a": rule, "b": rule})
    found = evade(loaded(graph), frame, threat, malicious=malicious, budget=6)
    oracles.assert_exact(found, oracles.true_costs(flags_of(graph, malicious), frame, threat))


def test_nothing_is_read_where_the_label_does_not_follow_the_score():
    own_label = [
        node("LinearClassifier", ["X"], ["unused", "scores"], coefficients=[1.0, 0.5],
             intercepts=[-2.0], classlabels_ints=[0, 1]),
        node("ArgMax", ["X"], ["label"], axis=1, keepdims=0),
    ]  # fmt: skip
    for nodes in (
        own_label,
        [stump([0.2, 0.7], class_ids=[1, 1])],
        [stump([0.2, 0.7], post_transform="LOGISTIC")],
        [linear([0.25, 1.0, 1.0, 1.5], [2.2, 0.0], post_transform="LOGISTIC")],
    ):
        detector = Detector(loaded(graph_of(*nodes)))
        assert (detector.forest, linear_head(detector)) == (None, None)


def test_single_precision_lets_no_cheaper_evasion_through():
    graph = graph_of(
        linear([-1.0, -1.0, 1.0, 1.0], [2.0**24, -(2.0**24)], post_transform="LOGISTIC")
    )
    # 2**24 + 1 rounds down to a tie, which passes.
    frame = pd.DataFrame({"a": [2.0**24], "b": [6.0]})
    rule = {"low": 0, "high": 6, "step": 1, "direction": "any", "cost": 1.0}
    threat = ThreatModel("l1", columns={"a": {"direction": "fixed", "cost": 1.0}, "b": rule})
    truth = oracles.true_costs(flags_of(graph), frame, threat)
    oracles.assert_brackets(evade(loaded(graph), frame, threat, budget=6), truth)


def test_a_fixed_number_of_rows_is_no_limit():
    model = loaded(graph_of(stump([0.0, 1.0]), shape=(2, 2)))
    assert model.predict([[0, 0], [2, 0], [3, 0]]).tolist() == [0, 1, 1]


def with_external_weights():
    weights = onnx.TensorProto(name="W", data_type=FLOAT, dims=[2, 1], data_location=1)
    weights.external_data.add(key="location", value="weights.bin")
    constant = node("Constant", [], ["W"], value=weights)
    return graph_of(constant, node("MatMul", ["X", "W"], ["scores"]), scores=FLOAT)


REFUSED = [
    (with_external_weights(), "other files"),
    (graph_of(helper.make_node("Mine", ["X"], ["label"], domain="shop")), "operator shop.Mine"),
    (graph_of(helper.make_node("Unheard", ["X"], ["label", "scores"])), "cannot run this model"),
    (graph_of(stump([0.0, 1.0], nodes_truenodeids=[0, 0, 0])), "damaged"),
    (graph_of(stump([0.0, 1.0], nodes_truenodeids=[7, 0, 0])), "damaged"),
    (graph_of(stump([0.0, 1.0], nodes_featureids=[-1, 0, 0])), "damaged"),
    (graph_of(stump([0.0, 1.0], nodes_featureids=[9, 0, 0])), "onnxruntime cannot"),
    (graph_of(stump([0.0])), "damaged"),
    (graph_of(linear([1.0], [0.0, 0.0])), "damaged|onnxruntime cannot"),
    (graph_of(stump([0.0, 1.0]), kind=8), "one matrix of numbers"),
    (graph_of(stump([0.0, 1.0]), shape=(None, None)), "stated number of columns"),
]


@pytest.mark.parametrize(("graph", "reason"), REFUSED, ids=[reason for _, reason in REFUSED])
def test_unsupported_and_damaged_graphs_are_refused(graph, reason):
    with pytest.raises(InputError, match=reason):
        loaded(graph)


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    content = graph_of(stump([0.0, 1.0])).SerializeToString()
    for length in range(1, len(content) - 20, 23):
        (tmp_path / "m.onnx").write_bytes(content[:length])
        with pytest.raises(InputError, match=r"m\.onnx: the ONNX model is damaged or cut short"):
            load(tmp_path / "m.onnx")


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="pip install onnx onnxruntime"):
        loaded(graph_of(stump([0.0, 1.0])))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        LinearSVC(),
        RandomForestClassifier(3, max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=4, random_state=0),
    ],
)
def test_graphs_of_many_classes_are_proven(model):
    random = np.random.default_rng(0)
    frame, _ = oracles.random_table(random, rows=90)
    scores = (frame.to_numpy() - 1.5) @ random.normal(size=(3, 4)) + random.normal(size=(90, 4))
    graph = converted(model, frame, np.array(["a", "b", "c", "d"])[scores.argmax(axis=1)])
    threat, passes = oracles.random_threat(random, frame, "l1"), flags_of(graph, "c")
    found = evade(loaded(graph), frame[:8], threat, benign="c")
    oracles.assert_exact(found, oracles.true_costs(lambda it: ~passes(it), frame[:8], threat))


def test_a_graph_without_labels_has_a_class_for_each_score():
    model = loaded(graph_of(node("Relu", ["X"], ["scores"]), shape=(None, 3), scores=FLOAT))
    assert model.predict(np.eye(3)).tolist() == [0, 1, 2]
