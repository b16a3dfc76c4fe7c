"""Shape tensors: the short tensors that TensorRT computes on the host, before the run."""

import math

from paddle2onnx_py.helper.folding import is_static, static_shape
from paddle2onnx_py.helper.shape_values import MAX_LENGTH
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.ir.op_classes import SHAPE_READERS
from paddle2onnx_py.targets._shared.loop_structure import shape_operands


def shape_inputs(node: Node) -> list[Value] | None:
    """The inputs whose elements decide the node's shape, or None if the GPU must compute it."""
    pending, seen = shape_operands(node), dict[Value, None]()
    while pending:
        if (x := pending.pop()) in seen or x.is_constant:
            continue
        seen[x] = None
        if not is_static(x) or math.prod(static_shape(x)) > MAX_LENGTH or (x.node and x.node.graphs):
            return None
        if x.node and x.node.op_type not in SHAPE_READERS:
            pending += filter(None, x.node.inputs)
    return [x for x in seen if x.node is None]


def has_data_dependent_shape(node: Node) -> bool:
    return shape_inputs(node) is None
