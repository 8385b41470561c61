"""Files on which a library's compiled code would read out of bounds, or never stop."""

import io
import json
import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.svm import SVC

from stockade import InputError
from stockade.detectors.libraries.ubjson import parse_ubjson
from stockade.storage.files import read_model
from tests.models.libraries import library

NUMBERS = np.random.default_rng(0).integers(0, 4, (200, 2))
X = pd.DataFrame({"a": NUMBERS[:, 0], "c": pd.Categorical.from_codes(NUMBERS[:, 1], [*"wxyz"])})
Y = (NUMBERS[:, 0] + 2 * (NUMBERS[:, 1] % 2) > 2).astype(int)


@pytest.fixture
def refused(tmp_path):
    def refused(content, reason="damaged"):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(InputError, match=reason):
            read_model(tmp_path / "model")

    return refused


@pytest.fixture
def accepted(tmp_path):
    def accepted(content):
        (tmp_path / "sound").write_bytes(content)
        assert read_model(tmp_path / "sound") is not None

    return accepted


@pytest.fixture(scope="module")
def lightgbm_model():
    options = {"n_estimators": 2, "min_data_per_group": 2, "verbose": -1, "n_jobs": 1}
    return library("lightgbm").LGBMClassifier(**options).fit(X, Y)


@pytest.fixture(scope="module")
def xgboost_model():
    return library("xgboost").XGBClassifier(n_estimators=2, enable_categorical=True).fit(X, Y)


def with_members(model, suffix, change):
    """A skops file whose members with this suffix have been through `change`."""
    file = io.BytesIO()
    with ZipFile(io.BytesIO(skops.io.dumps(model))) as archive, ZipFile(file, "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            copy.writestr(name, change(content) if name.endswith(suffix) else content)
    return file.getvalue()


def test_a_boosted_tree_that_claims_more_columns_than_its_model(refused):
    model = GradientBoostingClassifier(n_estimators=2).fit(NUMBERS, Y)
    tree = model.estimators_[1, 0]
    tree.tree_.feature[0], tree.n_features_in_ = 2**30, 2**31
    refused(skops.io.dumps(model), "damaged tree")


def test_more_boosted_trees_in_a_round_than_outputs(refused):
    model = GradientBoostingClassifier(n_estimators=2).fit(NUMBERS, Y)
    model.estimators_ = model.estimators_.T
    refused(skops.io.dumps(model), "damaged tree")


def test_a_histogram_split_without_its_set_of_categories(refused):
    model = HistGradientBoostingClassifier(max_iter=1).fit(X, Y)
    model._predictors[0][0].nodes["bitset_idx"] = 2**30
    refused(skops.io.dumps(model), "damaged tree")


@pytest.mark.parametrize("name", ["support_vectors_", "_dual_coef_", "_intercept_", "_n_support"])
def test_support_vectors_that_do_not_add_up(refused, name):
    model = SVC().fit(NUMBERS, Y)
    setattr(model, name, getattr(model, name)[..., :-1].copy())
    refused(skops.io.dumps(model), "damaged support vectors")


def test_a_sparse_matrix_that_points_outside_itself(refused):
    model = SVC().fit(sparse.csr_matrix(NUMBERS), Y)
    model.support_vectors_.indices[0] = 2**30
    refused(skops.io.dumps(model), "indices")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("left_child", "0"),
        ("right_child", "9"),
        ("split_feature", "7"),
        ("num_leaves", "9"),
        ("cat_boundaries", "9"),
        ("num_cat", "0"),
        ("shrinkage", "x"),
        ("leaf_count", "1 1"),
        ("tree_sizes", "1"),
        ("num_tree_per_iteration", "0"),
    ],
)
def test_lightgbm_with_one_number_wrong(refused, lightgbm_model, field, value):
    def damaged(text):
        return re.sub(rf"{field}=(-?\d+)", lambda it: f"{field}={value.zfill(len(it[1]))}", text)

    refused(damaged(lightgbm_model.booster_.model_to_string()).encode())
    refused(with_members(lightgbm_model, "schema.json", lambda it: damaged(it.decode())))


@pytest.mark.parametrize("end", ["leaf_value", "pandas_c", '"x"'])
def test_lightgbm_cut_short(refused, lightgbm_model, monkeypatch, end):
    text = lightgbm_model.booster_.model_to_string()
    text = text[: text.index(end) + len(end)]
    refused(text.encode(), "cut short")
    monkeypatch.setattr(type(lightgbm_model.booster_), "model_to_string", lambda *_, **__: text)
    refused(skops.io.dumps(lightgbm_model), "cut short")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("left_children", 0),
        ("right_children", 2**30),
        ("split_indices", 2**30),
        ("parents", 2**30),
        ("categories_sizes", 2**30),
        ("tree_info", 2**30),
        ("iteration_indptr", 2**30),
        ("offsets", 2**30),
        ("sorted_idx", 2**30),
    ],
)
def test_xgboost_with_one_list_wrong(refused, xgboost_model, field, value):
    refused(with_field(xgboost_model, field, lambda listed: [value] * len(listed)))


@pytest.mark.parametrize("share", [0.1, 0.6, 0.999])
def test_xgboost_cut_short_inside_a_skops_file(refused, xgboost_model, share):
    cut = with_members(xgboost_model, ".bin", lambda it: it[: int(share * len(it))])
    refused(cut, "cut short")


def test_other_json_is_no_damaged_model(refused):
    refused(b'{"format": 1}', "not an XGBoost model")


def test_ubjson_holds_what_json_does(xgboost_model):
    booster = xgboost_model.get_booster()
    binary = json.dumps(parse_ubjson(bytes(booster.save_raw("ubj"))), default=np.ndarray.tolist)
    single = {"parse_float": np.float32}
    assert json.loads(binary, **single) == json.loads(booster.save_raw("json"), **single)


def without_tree_sizes(booster):
    """The model's text without the line that would give away any change of length."""
    return re.sub(r"tree_sizes=.*\n", "", booster.model_to_string())


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        (r"feature_infos=\[", "feature_infos="),
        (r"\[learning_rate: ", "[learning_rate"),
        (r"\nobjective=.*", "\nobjective="),
        (r"\nshrinkage=", "\nstray line\nshrinkage="),
        (r"\ninternal_value=", "\ninternal_valué="),
        (r"\nleaf_value=", "\nleaf_value=1 "),
        (r"\nleaf_count=", "\nleaf_count=1 "),
        (r"\ncat_boundaries=", "\ncat_boundaries=0 "),
        (r"\ncat_threshold=", "\ncat_threshold=1 "),
    ],
)
def test_lightgbm_with_a_line_out_of_shape(refused, accepted, lightgbm_model, pattern, damage):
    text = without_tree_sizes(lightgbm_model.booster_)
    accepted(text.encode())
    refused(re.sub(pattern, damage, text).encode())


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        (r"\nnum_features=\d+", "\nnum_features=-1"),
        (r"\nleaf_const=", "\nleaf_const=1 "),
        (r"\nleaf_coeff=", "\nleaf_coeff=1 "),
        (r"\nleaf_features= *\d+", "\nleaf_features=7"),
    ],
)
def test_lightgbm_with_damaged_linear_leaves(refused, accepted, pattern, damage):
    options = {"n_estimators": 3, "linear_tree": True, "verbose": -1, "n_jobs": 1}
    smooth = np.random.default_rng(0).normal(size=(200, 2))
    model = library("lightgbm").LGBMClassifier(**options).fit(smooth, smooth.sum(axis=1) > 0)
    text = without_tree_sizes(model.booster_)
    accepted(text.encode())
    refused(re.sub(pattern, damage, text).encode())


def with_field(model, field, change):
    """An XGBoost model's JSON, with every field of this name changed."""

    def changed(record):
        return record | ({field: change(record[field])} if field in record else {})

    document = json.loads(model.get_booster().save_raw("json"), object_hook=changed)
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    "field",
    """tree_info split_indices split_conditions categories_nodes categories_sizes enc
    offsets""".split(),
)
def test_xgboost_with_one_list_too_short(refused, xgboost_model, field):
    refused(with_field(xgboost_model, field, lambda listed: listed[:-1]))


@pytest.mark.parametrize(
    ("field", "value"), [("id", 0), ("num_trees", "3"), ("size_leaf_vector", "5")]
)
def test_xgboost_with_one_count_wrong(refused, accepted, xgboost_model, field, value):
    accepted(with_field(xgboost_model, field, lambda same: same))
    refused(with_field(xgboost_model, field, lambda _: value))


def test_linear_xgboost_with_too_few_weights(refused, accepted):
    model = library("xgboost").XGBClassifier(n_estimators=2, booster="gblinear").fit(NUMBERS, Y)
    accepted(with_field(model, "weights", list))
    refused(with_field(model, "weights", lambda weights: weights[:-1]))


@pytest.mark.parametrize(
    ("field", "value"),
    [("size_leaf_vector", '"-1"'), ("num_class", '"99999999"'), ("feature_segments", "[-1]")],
)
def test_xgboost_with_a_size_that_cannot_be(refused, accepted, xgboost, field, value):
    model = xgboost.XGBClassifier(n_estimators=1).fit([[0], [1]] * 9, [0, 1] * 9)
    text = model.get_booster().save_raw("json").decode()
    accepted(text.encode())
    refused(re.sub(rf'(?<="{field}":)("\d+"|\[\])', value, text).encode())
