"""Keep ONNX Runtime from the rewrites of QuantizeLinear and DequantizeLinear that change the answer."""

from typing import Any

import numpy as np

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.dtypes import INT8
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.lowering.decompositions.quantization import PER_AXIS_SINCE
from paddle2onnx_py.rewriter import Rules, below, rewrite, since
from paddle2onnx_py.rewriter.matching import producer
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets.onnxruntime.optimizer import barrier
from paddle2onnx_py.targets.onnxruntime.unsigned_weights import avoid_saturation

rules = Rules()

# The optimizer repeats a pair of QuantizeLinear and DequantizeLinear on the other side of these.
_PROPAGATING_OPS = ("Flatten", "MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_TINY_SCALE = 1e-6


def _dequantizer(x: Value | None) -> Node | None:
    """The DequantizeLinear that the optimizer takes for the producer of `x`."""
    while x and x.node and x.node.op_type in _PROPAGATING_OPS:
        x = x.node.inputs[0]
    return x.node if x and x.node and x.node.op_type == "DequantizeLinear" else None


def _is_per_tensor(dequantizer: Node) -> bool:
    scale = dequantizer.inputs[1]
    return scale is not None and scale.shape in ((), (1,))


def _has_scales_per_output(layer: Node, dequantizer: Node) -> bool:
    """Integer kernels read a vector of scales along the output channels, whatever its axis."""
    weight, axis = layer.inputs[1], dequantizer.attrs.get("axis", 1)
    assert weight and weight.node
    if weight.node.op_type == "Transpose" and weight.node.inputs[0] is dequantizer.outputs[0]:
        axis = weight.node.attrs["perm"].index(axis % weight.rank)
    elif weight.node is not dequantizer:
        return False
    if layer.op_type == "MatMul":
        return (weight.rank, axis) == (2, 1)
    return (layer.op_type, axis) in (("Conv", 0), ("ConvTranspose", 1))


def guard_layers(graph: Graph, target: Target) -> None:
    if fusable := hide_inexact_layers(graph, target):
        avoid_saturation(graph, fusable)


def hide_inexact_layers(graph: Graph, target: Target) -> dict[Node, Node]:
    """Let only those layers become integer kernels that stay exact, and return them.

    Otherwise the optimizer quantizes a float weight or a float input, and rounds a bias to an int32.
    """
    fusable: dict[Node, Node] = {}  # each such layer, and the dequantizer of its second operand
    guards = Rules()

    @guards.on("Add")
    def keep_bias_out_of_gemm(g: Helper, node: Node, *terms: Value) -> Value | None:
        return g.Sum(*terms) if any(producer(x, "MatMul") in fusable for x in terms) else None

    @guards.on(*_LAYERS)
    def guard(g: Helper, node: Node, x: Value, weight: Value, *bias: Value) -> Value | None:
        of_input, of_weight = _dequantizer(x), _dequantizer(weight)
        if of_weight and not _is_per_tensor(of_weight) and target.opset < PER_AXIS_SINCE:
            return None
        has_exact_scales = (
            of_input
            and of_weight
            and _is_per_tensor(of_input)
            and (_is_per_tensor(of_weight) or _has_scales_per_output(node, of_weight))
        )
        if of_weight and has_exact_scales and all(producer(x, "DequantizeLinear") for x in bias):
            if node.op_type != "ConvTranspose":  # which has no integer kernel
                fusable[node] = of_weight
            return None
        hides_weight = of_weight and node.op_type in ("Gemm", "MatMul")
        if not (of_input or hides_weight):
            return None
        operands = barrier(g, x) if of_input else x, barrier(g, weight) if hides_weight else weight
        return g.emit(node.op_type, *operands, *bias, **node.attrs)

    if any(node.op_type == "DequantizeLinear" for node in graph.walk()):
        rewrite(graph, guards)
    return fusable


@rules.replaces("QuantizeLinear")
def separate_quantizer(g: Helper, x: Value, scale: Value, *zero: Value, **attrs: Any) -> Value | None:
    """The optimizer rounds once for two quantizers in a row, and drops a Clip whose bounds are tiny."""
    if not (x.node and scale.is_constant):
        return None
    earlier = (dequantizer := _dequantizer(x)) and dequantizer.inputs[1]
    rounds_again = earlier and earlier.is_constant and not np.array_equal(earlier.array(), scale.array())
    clips_finely = x.node.op_type == "Clip" and scale.array().min() < _TINY_SCALE
    return g.QuantizeLinear(barrier(g, x), scale, *zero, **attrs) if rounds_again or clips_finely else None


@rules.replaces_each("Softmax")
@rules.replaces_each("ReduceMax", "ReduceMin", when=below(12))
def keep_in_floats(op_type: str, g: Helper, x: Value, *others: Value, **attrs: Any) -> Value | None:
    """The integer Softmax is inexact, and opset 11 lacks the integer reductions that would replace these."""
    return g.emit(op_type, barrier(g, x), *others, **attrs) if _dequantizer(x) else None


@rules.replaces("AveragePool")
def keep_padded_average_in_floats(g: Helper, x: Value, **attrs: Any) -> Value | None:
    """The integer kernel counts what a window of `ceil_mode` covers beyond the padding."""
    is_affected = attrs.get("ceil_mode") and attrs.get("count_include_pad")
    return keep_in_floats("AveragePool", g, x, **attrs) if is_affected else None


@rules.replaces_each(*_PROPAGATING_OPS, when=since(21))
def block_propagation(
    op_type: str, g: Helper, x: Value, *others: Value | None, **attrs: Any
) -> list[Value] | None:
    """From opset 21, the optimizer rejects its own copy of a signed quantizer."""
    if x.node is None or x.node.op_type != "DequantizeLinear" or (x.node.inputs[0] or x).dtype != INT8:
        return None
    return g.emit_many(op_type, 2 if op_type == "MaxPool" else 1, barrier(g, x), *others, **attrs)
