"""ONNX's own type and shape inference, on one node."""

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

from paddle2onnx_py import dims
from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.graph import Node, Value
from paddle2onnx_py.helper.items import MAX_LENGTH
from paddle2onnx_py.helper.schemas import NEWEST_OPSET, schema

_OPSETS = [helper.make_opsetid("", NEWEST_OPSET)]


def infer_with_onnx(node: Node, count: int) -> list[Value]:
    present, proto = _named_inputs(node), _node_proto(node, count)
    types = {name: _type_proto(x) for name, x in present.items()}
    data = {name: numpy_helper.from_array(x.array()) for name, x in present.items() if _may_steer_shape(x)}
    try:
        inferred = shape_inference.infer_node_outputs(schema(node.op_type), proto, types, data, None, _OPSETS)
    except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise UnsupportedError(f"ONNX's {node.op_type} rejects {node.inputs}: {error}") from error
    return [_value(inferred[name]) for name in proto.output]


def model_of(node: Node) -> onnx.ModelProto:
    """A model of this one typed node."""
    proto = _node_proto(node, len(node.outputs))
    inputs, outputs = (
        [helper.make_value_info(name, _type_proto(x)) for name, x in values]
        for values in (_named_inputs(node).items(), zip(proto.output, node.outputs, strict=True))
    )
    return helper.make_model(helper.make_graph([proto], "node", inputs, outputs), opset_imports=_OPSETS)


def _named_inputs(node: Node) -> dict[str, Value]:
    return {f"i{i}": x for i, x in enumerate(node.inputs) if x is not None}


def _node_proto(node: Node, count: int) -> onnx.NodeProto:
    return onnx.NodeProto(
        op_type=node.op_type,
        input=["" if x is None else f"i{i}" for i, x in enumerate(node.inputs)],
        output=[f"o{i}" for i in range(count)],
        attribute=[helper.make_attribute(name, _attribute(value)) for name, value in node.attrs.items()],
    )


def _may_steer_shape(x: Value) -> bool:
    return isinstance(x.data, np.ndarray) and x.data.ndim < 2 and x.data.size <= MAX_LENGTH


def _attribute(value: object) -> object:
    if isinstance(value, np.dtype):
        return helper.np_dtype_to_tensor_dtype(value)
    return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value


def _type_proto(x: Value) -> onnx.TypeProto:
    tensor = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    return helper.make_sequence_type_proto(tensor) if x.is_sequence else tensor


def _value(proto: onnx.TypeProto) -> Value:
    is_sequence = proto.HasField("sequence_type")
    tensor = (proto.sequence_type.elem_type if is_sequence else proto).tensor_type
    shape = tuple(
        d.dim_value if d.HasField("dim_value") else d.dim_param or dims.fresh() for d in tensor.shape.dim
    )
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return Value(dtype, shape if tensor.HasField("shape") else None, is_sequence=is_sequence)
