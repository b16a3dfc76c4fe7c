"""Quantized convolutions that have no exact integer kernel, in the fastest float form.

QLinearConv rounds its bias and its result, so it can stand only for a convolution with no bias that a
quantizer follows. For any other, ONNX Runtime would dequantize the filters on every run, and could neither
pack them nor fuse a batch norm. A Cast and a Mul are folded when it loads the model.
"""

import math

import numpy as np

from paddle2onnx_py.helper.folding import static_shape
from paddle2onnx_py.helper.quantization import dequantize, rescale
from paddle2onnx_py.ir.dtypes import FLOAT32, FLOAT64, INT8
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.passes.affine import AFFINE_OPS, computed_operand, match_affine
from paddle2onnx_py.passes.fuse_affine import bias_of, with_parameters
from paddle2onnx_py.rewriter import Rewriter, Rules, Simplifier, rewrite
from paddle2onnx_py.rewriter.matching import operands, optional_input, producer, scalar_value
from paddle2onnx_py.target import Target

_MAX_UNFOLDED = 1 << 14  # weights that are dequantized on each run

fusions = Rules()
_rules = Rules()


def _symmetric_dequantizer(x: Value) -> Node | None:
    node = producer(x, "DequantizeLinear")
    if node is None or x.dtype != FLOAT32 or len(node.inputs) != 3 or not node.attrs.keys() <= {"axis"}:
        return None
    integers, scale, zero = operands(node)
    is_symmetric = scale.is_constant and zero.is_constant and not zero.array().any()
    return node if is_symmetric and integers.dtype == INT8 else None


def _stored_filters(layer: Node) -> Node | None:
    """The DequantizeLinear of the layer's filters, if they and any bias are constants."""
    dequantizer, bias = _symmetric_dequantizer(operands(layer)[1]), optional_input(layer, 2)
    is_stored = dequantizer and operands(dequantizer)[0].is_constant and (not bias or bias.is_constant)
    return dequantizer if is_stored else None


@fusions.on(*AFFINE_OPS)
def fuse_into_scales(g: Simplifier, node: Node, *inputs: Value) -> Value | None:
    x = computed_operand(node)
    if not (conv := x and g.single_use_producer(x, "Conv")) or not (filters := _stored_filters(conv)):
        return None
    integers, scale, _ = operands(filters)
    if scale.shape != () and filters.attrs.get("axis", 1) != 0:
        return None
    if not (step := match_affine(node, 1)) or not (affine := bias_of(conv).then(step)):
        return None
    scales = g.constant(scale.array() * affine.scale, FLOAT32)
    weight = g.DequantizeLinear(integers, scales, np.zeros(len(affine.scale), INT8), axis=0)
    return with_parameters(g, conv, operands(conv)[0], weight, affine.shift)


def fold_filters_at_load(graph: Graph, target: Target) -> None:
    if any(node.op_type == "DequantizeLinear" for node in graph.walk()):
        rewrite(graph, _rules, target)


@_rules.on("Conv", "ConvTranspose")
def compute_in_floats(g: Rewriter, layer: Node, x: Value, weight: Value, *bias: Value) -> Value | None:
    """The scale of the input moves into the filters too, so that no pattern of the optimizer matches."""
    of_input, filters = _symmetric_dequantizer(x), _stored_filters(layer)
    has_kernel = layer.op_type == "Conv" and not bias and producer(x, "DequantizeLinear")
    if not filters or (has_kernel and _is_quantized_next(g, layer)):
        return None
    integers, scale, _ = operands(filters)
    scales = scale.array().astype(FLOAT64)
    if of_input and (factor := scalar_value(of_input.inputs[1])) is not None:
        x, scales = g.cast(operands(of_input)[0], FLOAT32), scales * factor
    axis = filters.attrs.get("axis", 1)
    if of_input and _is_small_pointwise(layer, integers):
        weight = dequantize(g, integers, scales, axis if scale.shape else None)
    else:
        weight = rescale(g, integers, scales, axis)
    return g.emit(layer.op_type, x, weight, *bias, **layer.attrs)


def _is_small_pointwise(layer: Node, filters: Value) -> bool:
    """Filters that are not folded keep it out of the blocked layout, which it would have to leave at once."""
    is_pointwise = filters.dims[2:] == (1, 1) and set(layer.attrs.get("strides", [1])) == {1}
    return layer.op_type == "Conv" and is_pointwise and math.prod(static_shape(filters)) <= _MAX_UNFOLDED


def _is_quantized_next(g: Rewriter, node: Node) -> bool:
    match g.uses[node.outputs[0]]:
        case [Node(op_type="Clip" | "Relu") as activation]:
            return _is_quantized_next(g, activation)
        case [Node(op_type="QuantizeLinear")]:
            return True
    return False
