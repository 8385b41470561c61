"""An ONNX graph with the methods of a fitted classifier."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade._util.formatting import printable
from stockade.detectors.forest import InputConversion
from stockade.detectors.libraries.damage import as_damage, require
from stockade.detectors.libraries.onnx.graph import (
    attributes_of,
    classes_in,
    input_of,
    parsed,
    parts_of,
)
from stockade.detectors.libraries.onnx.trees import TREE_OPERATORS, ensemble_in

_CELLS_AT_ONCE = 4_000_000
_ROUNDING = 1e-4
_FATAL_ONLY = 4


def is_onnx(content: bytes) -> bool:
    """Whether a file opens as ONNX does: with a number in field 1 of a protocol buffer."""
    return content.startswith(b"\x08")


class OnnxClassifier:
    """The model in an ONNX file, run by onnxruntime on one CPU thread. It cannot be trained.

    Attributes
    ----------
    label_output, score_output
        The graph's outputs that give these, if any.
    gives_probabilities
        Whether the scores are probabilities. Any others are margins.
    takes_difference
        Whether the margin is the difference of two columns. If their sum is fixed, it is the last.
    """

    def __init__(self, content: bytes) -> None:
        self._content = content
        _check_installed()
        with as_damage("ONNX"):
            model = parsed(content)
            for node in parts_of(model, "NodeProto"):
                if node.op_type in TREE_OPERATORS:
                    ensemble_in(node.op_type, attributes_of(node))
            graph = model.graph
            self.input_name, self.input_type, self._rows, self.n_features_in_ = input_of(graph)
            self.classes_ = np.array(classes_in(graph))
            require((self._rows or 1) * self.n_features_in_ < 2**28)
        if len(self.classes_) < 2:
            raise InputError("the model has only one class; two are needed, malicious and benign")
        with _running("cannot run this model"):
            self._session = _session_for(content)
            self._find_outputs()

    def __reduce__(self) -> tuple[Callable[[bytes], Any], tuple[bytes]]:
        return type(self), (self._content,)

    def description(self) -> Any:
        """The file's content, parsed anew."""
        return parsed(self._content)

    def predict(self, X: Any) -> Any:
        """The graph's own labels. If it has none, the class with the higher score."""
        if self.label_output is not None:
            return self._labels(X)
        if len(self.classes_) > 2:
            return self.classes_[self._scores(X).argmax(axis=1)]
        is_second = self._scores(X) > (0.5 if self.gives_probabilities else 0)
        return self.classes_[is_second.astype(int)]

    @available_if(lambda self: self.gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        scores = self._scores(X)
        return scores if len(self.classes_) > 2 else np.column_stack([1 - scores, scores])

    @available_if(lambda self: self.score_output and not self.gives_probabilities)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """A margin that rises with the second of `classes_`, or a score for each of many."""
        return self._scores(X)

    def _scores(self, X: Any) -> Floats:
        columns = self._run(self.score_output, X).astype(float)
        if len(self.classes_) > 2:
            return np.asarray(columns).reshape(len(columns), len(self.classes_))
        return np.asarray(columns[:, -1] - (columns[:, 0] if self.takes_difference else 0))

    def _labels(self, X: Any) -> Any:
        labels = self._run(self.label_output, X)
        if labels.shape[1] != 1 or not np.isin(labels, self.classes_).all():
            raise InputError("the ONNX model gives labels other than its classes")
        return self.classes_[(labels == self.classes_).argmax(axis=1)]

    def _find_outputs(self) -> None:
        """Choose the outputs by their types, and learn from made-up samples what the scores are."""
        outputs = self._session.get_outputs()
        scores = [it.name for it in outputs if "float" in it.type or "double" in it.type]
        labels = [it.name for it in outputs if it.name not in scores]
        if len(scores) > 1 or len(labels) > 1:
            raise InputError("the ONNX model must have one output of labels, of scores, or of each")
        self.score_output, self.label_output = next(iter(scores), None), next(iter(labels), None)
        self.gives_probabilities = self.takes_difference = False

        sizes = np.geomspace(1e-2, 1e4, min(256, 2 + _CELLS_AT_ONCE // self.n_features_in_))
        probes = np.random.default_rng(0).normal(size=(len(sizes), self.n_features_in_))
        probes[::2] = np.abs(probes[::2])
        probes *= sizes[:, None]
        if self.score_output is not None:
            columns = self._run(self.score_output, probes).astype(float)
            self._count_classes(max(columns.shape[1], 2))
            columns = columns[np.isfinite(columns).all(axis=1)]
            if columns.shape[1] > 1:
                sums, slack = columns.sum(axis=1), _ROUNDING * (1 + np.abs(columns[:, 1]))
                is_zero, is_one = (bool((np.abs(sums - it) <= slack).all()) for it in (0, 1))
                self.takes_difference = not (is_zero or is_one)
            in_range = bool((np.abs(columns - 0.5) <= 0.5 + _ROUNDING).all())
            self.gives_probabilities = in_range and (columns.shape[1] == 1 or is_one)
        self.predict(probes)

    def _count_classes(self, scores: int) -> None:
        """A graph that gives no labels has a numbered class for each of its scores."""
        if self.label_output is None and self.classes_.tolist() == [0, 1]:
            self.classes_ = np.arange(scores)
        if scores != len(self.classes_):
            raise InputError(f"the model has {len(self.classes_)} classes, but scores {scores}")

    def _run(self, output: str | None, X: Any) -> Any:
        """An output as a matrix, with a row for each sample."""
        X = InputConversion().numbers(X)
        if X.ndim != 2 or X.shape[1] != self.n_features_in_:
            raise InputError(
                f"the ONNX model takes {self.n_features_in_} columns, not the shape {X.shape}"
            )
        step = self._rows or max(_CELLS_AT_ONCE // self.n_features_in_, 1)
        blocks = [self._run_block(output, X[at : at + step]) for at in range(0, X.shape[0], step)]
        return np.vstack(blocks) if blocks else np.zeros((0, 1))

    def _run_block(self, output: str | None, block: Any) -> Any:
        block, count = block.toarray() if sparse.issparse(block) else block, block.shape[0]
        if np.issubdtype(self.input_type, np.integer) and not np.isfinite(block).all():
            raise InputError("the ONNX model takes whole numbers, and so no gaps")
        with np.errstate(over="ignore", invalid="ignore"):
            block = block.astype(self.input_type, order="C")
        if self._rows:
            block = np.resize(block, (self._rows, block.shape[1]))
        with _running("cannot score these samples"):
            (found,) = self._session.run([output], {self.input_name: block})
            if isinstance(found, list):  # From a ZipMap.
                labels = self.classes_.tolist()
                found = [[row[label] for label in labels] for row in found]
            return np.asarray(found).reshape(len(block), -1)[:count]


def _check_installed() -> None:
    try:
        import onnx  # noqa: F401
        import onnxruntime  # noqa: F401
    except ImportError:
        raise InputError("an ONNX model needs two packages: pip install onnx onnxruntime") from None


def _session_for(content: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    # Otherwise bytes that also look like onnxruntime's own format would be read as that, unchecked.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return onnxruntime.InferenceSession(
        content, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


@contextmanager
def _running(failure: str) -> Iterator[None]:
    """onnxruntime's errors, which share no base class, as an `InputError` of one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = printable(" ".join(str(error).split()).rpartition(" : ")[2][-300:])
        raise InputError(f"onnxruntime {failure}: {reason}") from error
