"""Parses an ONNX file, and refuses one that reaches beyond itself or the standard operators."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stockade._util.errors import InputError
from stockade._util.formatting import printable

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
# By ONNX's number for each.
NUMBER_TYPES: dict[int, Any] = {
    1: np.float32,
    6: np.int32,
    7: np.int64,
    10: np.float16,
    11: np.float64,
}


def parsed(content: bytes) -> Any:
    """The model in a file, with nothing else read."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError as error:
        raise ValueError("not a whole model") from error
    if not (model.graph.node and model.opset_import):
        raise ValueError("not a whole model")
    for tensor in parts_of(model, "TensorProto"):
        if tensor.external_data or tensor.data_location:
            raise InputError(
                "the ONNX model keeps weights in other files, which are not read; "
                "save it as one file"
            )
    defined = {(it.domain, it.name) for it in model.functions}
    for node in parts_of(model, "NodeProto"):
        if node.domain not in _STANDARD_DOMAINS and (node.domain, node.op_type) not in defined:
            name = printable(f"{node.domain}.{node.op_type}")
            raise InputError(f"the ONNX model needs the custom operator {name}; none are loaded")
    return model


def parts_of(message: Any, kind: str) -> Iterator[Any]:
    """Every part of this kind at any depth, so also in subgraphs and functions."""
    if message.DESCRIPTOR.name == kind:
        yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from parts_of(inner, kind)


def attributes_of(node: Any) -> dict[str, Any]:
    """A node's attributes, with lists and tensors as flat arrays, and no suffix `_as_tensor`."""
    from onnx import helper, numpy_helper

    found = {}
    for attribute in node.attribute:
        value = helper.get_attribute_value(attribute)
        if attribute.HasField("t"):
            value = numpy_helper.to_array(value).ravel()
        elif attribute.strings:
            value = np.array([it.decode() for it in value])
        elif isinstance(value, list):
            value = np.array(value)
        elif isinstance(value, bytes):
            value = value.decode()
        if np.size(value):
            found[attribute.name.removesuffix("_as_tensor")] = value
    return found


def input_of(graph: Any) -> tuple[str, Any, int | None, int]:
    """The one input's name and type, its number of rows if that is fixed, and its width."""
    constants = {it.name for it in graph.initializer}
    inputs = [it for it in graph.input if it.name not in constants]
    needed = "it must take one matrix of numbers, with a stated number of columns"
    if len(inputs) != 1:
        raise InputError(f"the ONNX model has {len(inputs)} inputs; {needed}")
    tensor = inputs[0].type.tensor_type
    sizes = [it.dim_value for it in tensor.shape.dim]
    if tensor.elem_type not in NUMBER_TYPES or len(sizes) != 2 or sizes[1] < 1:
        raise InputError(f"the ONNX model's input is not supported; {needed}")
    rows = sizes[0] if sizes[0] > 0 else None
    return inputs[0].name, NUMBER_TYPES[tensor.elem_type], rows, sizes[1]


def classes_in(graph: Any) -> list[Any]:
    """The labels, in the order of the scores. They are 0 and 1 if the graph lists none."""
    from onnx import numpy_helper

    # Where skl2onnx uses no operator that has labels, it looks them up in this constant.
    listed = [numpy_helper.to_array(it) for it in graph.initializer if it.name == "classes"]
    for node in reversed(graph.node):
        if any(it.name.startswith("classlabels_") for it in node.attribute):
            found = attributes_of(node).items()
            listed.extend(value for name, value in found if name.startswith("classlabels_"))
    return list(listed[0].ravel().tolist()) if listed else [0, 1]
