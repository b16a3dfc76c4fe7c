"""Fold batch norms, scales and biases into the layers around them."""

from collections.abc import Callable

import numpy as np

from paddle2onnx_py.helper import folding
from paddle2onnx_py.ir.dtypes import FLOAT32, FLOAT64, Array
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.passes.affine import (
    AFFINE_OPS,
    MAX_INNER_SHIFT,
    Affine,
    can_merge,
    computed_operand,
    match_affine,
)
from paddle2onnx_py.passes.derived_weights import can_derive, derive
from paddle2onnx_py.rewriter import Rules, Simplifier
from paddle2onnx_py.rewriter.matching import operands, optional_input, producer

rules = Rules()

_FEATURE_MAP_OPS = ("Conv", "HardSwish", "LeakyRelu", "PRelu", "Relu")
_IDENTITY = Affine.of_bias(np.zeros(1))
_EPSILON = 2.0**-10  # with a variance of 1 - epsilon, a batch norm divides by exactly 1, in float16 too


def has_plain_weights(layer: Node) -> bool:
    """Whether all but its first input are constants, and it is no part of a quantized pattern."""
    x, *parameters = operands(layer)
    return all(part.is_constant for part in parameters) and not producer(x, "DequantizeLinear")


def can_rewrite(g: Simplifier, weight: Value) -> bool:
    """A large weight that others read would be stored twice."""
    assert weight.data is not None
    return (folding.is_small(weight) or g.has_one_use(weight)) and can_derive(weight.data)


def rewrite_weight(g: Simplifier, weight: Value, compute: Callable[..., Array], *others: Value) -> Value:
    """`compute(weight, *others)`, as a constant of the weight's type."""
    sources = [x.data for x in (weight, *others) if x.data is not None]
    result = g.constant(derive(weight.dtype, folding.static_shape(weight), compute, *sources))
    if weight.name and not result.name:
        result.name = f"{weight.name.removesuffix(':fused')}:fused"
    return result


def bias_of(layer: Node) -> Affine:
    bias = optional_input(layer, 2)
    return _IDENTITY if bias is None else Affine.of_bias(bias.array().astype(FLOAT64))


def with_parameters(
    g: Simplifier, layer: Node, x: Value, weight: Value, bias: Array, **attrs: object
) -> Value:
    """A layer like this one, of the same type and origin, on other operands."""
    inputs = [x, weight, g.constant(bias, weight.dtype)] if bias.any() else [x, weight]
    (old,), g.origin = layer.outputs, layer.origin
    return g.append(layer.op_type, inputs, [Value(old.dtype, old.shape)], "", **layer.attrs | attrs)[0]


def _scale_weight(g: Simplifier, weight: Value, factors: Array) -> Value | None:
    """`factors` lie along the weight's leading axes."""
    if (factors == 1).all():
        return weight
    if not can_rewrite(g, weight):
        return None
    factors = factors.astype(weight.dtype).reshape(factors.shape + (1,) * (weight.rank - factors.ndim))
    return rewrite_weight(g, weight, lambda array: array * factors)


def by_group(layer: Node, vector: Array) -> Array:
    """Lay a vector over a filter's first two axes, for the channels that the second one runs through."""
    groups, rows = layer.attrs.get("group", 1), folding.static_shape(operands(layer)[1])[0]
    return np.repeat(vector.reshape(groups, -1), rows // groups, axis=0)


def _compose(first: Affine | None, node: Node, axis: int) -> Affine | None:
    return first and (second := match_affine(node, axis)) and first.then(second)


@rules.on(*AFFINE_OPS)
def fuse_into_producer(g: Simplifier, node: Node, *inputs: Value) -> Value | None:
    if (x := computed_operand(node)) is None or (layer := g.single_use_producer(x, *_FUSIONS)) is None:
        return None
    return _FUSIONS[layer.op_type](g, layer, node)


def _fuse_into_biased_layer(g: Simplifier, layer: Node, node: Node) -> Value | None:
    """Conv, ConvTranspose, Gemm and LayerNormalization all take a weight and then a bias."""
    x, weight = operands(layer)[:2]
    is_norm, bias = layer.op_type == "LayerNormalization", optional_input(layer, 2)
    if not has_plain_weights(layer) or (bias and bias.rank != 1) or (layer.op_type == "Gemm" and layer.attrs):
        return None
    if is_norm and (layer.attrs.get("axis", -1) != -1 or weight.shape != x.dims[-1:]):
        return None
    if (affine := _compose(bias_of(layer), node, -1 if is_norm else 1)) is None:
        return None
    factors = affine.scale[None] if layer.op_type == "Gemm" else affine.scale
    scaled = _scale_weight(
        g, weight, by_group(layer, factors) if layer.op_type == "ConvTranspose" else factors
    )
    return scaled and with_parameters(g, layer, x, scaled, affine.shift)


def _emit_dense(g: Simplifier, product: Node, affine: Affine | None) -> Value | None:
    x, weight = operands(product)
    if affine is None or (scaled := _scale_weight(g, weight, affine.scale[None])) is None:
        return None
    g.origin = product.origin
    if not affine.shifts:
        return g.MatMul(x, scaled)
    bias = g.constant(affine.shift, x.dtype)
    return g.Gemm(x, scaled, bias) if x.rank == 2 else g.MatMul(x, scaled) + bias


def _is_dense(product: Node) -> bool:
    x, weight = operands(product)
    return has_plain_weights(product) and weight.rank == 2 and x.shape is not None


def _fuse_into_dense(g: Simplifier, x: Value, node: Node) -> Value | None:
    """Apply the node to the last axis of `x`, if that is a product with a weight, with or without a bias."""
    bias = g.single_use_producer(x, "Add")
    unbiased = computed_operand(bias) if bias else x
    if (
        not unbiased
        or (product := g.single_use_producer(unbiased, "MatMul")) is None
        or not _is_dense(product)
    ):
        return None
    return _emit_dense(g, product, _compose(match_affine(bias, -1) if bias else _IDENTITY, node, -1))


def _fuse_into_matmul(g: Simplifier, product: Node, node: Node) -> Value | None:
    x = product.outputs[0]
    if node.op_type == "Add" and x.rank != 2:  # a bias, where there is no Gemm
        return None
    return _fuse_into_dense(g, x, node)


def _fuse_through_reshape(g: Simplifier, reshape: Node, node: Node) -> Value | None:
    """A batch norm after a dense layer on tokens reads them as the rows of a matrix."""
    x, target = operands(reshape)
    if node.op_type != "BatchNormalization" or not x.shape or x.shape[-1] != reshape.outputs[0].dims[-1]:
        return None
    result = _fuse_into_dense(g, x, node)
    return result and g.Reshape(result, target, **reshape.attrs)


def _fuse_into_affine(g: Simplifier, first: Node, node: Node) -> Value | None:
    """A scale and a shift of a feature map become one batch norm, which runtimes do in their own layout."""
    if (x := computed_operand(first)) is None:
        return None
    if producer(x, "MatMul"):
        return _fuse_into_dense(g, first.outputs[0], node)
    is_norm = "BatchNormalization" in (first.op_type, node.op_type)
    if x.dtype != FLOAT32 or x.rank < 2 or not (is_norm or (x.rank == 4 and producer(x, *_FEATURE_MAP_OPS))):
        return None
    if (affine := _compose(match_affine(first, 1), node, 1)) is None:
        return None
    parameters = *affine, np.zeros_like(affine.scale), np.full_like(affine.scale, 1 - _EPSILON)
    return g.BatchNormalization(x, *(g.constant(part, x.dtype) for part in parameters), epsilon=_EPSILON)


_FUSIONS: dict[str, Callable[[Simplifier, Node, Node], Value | None]] = {
    **dict.fromkeys(["Conv", "ConvTranspose", "Gemm", "LayerNormalization"], _fuse_into_biased_layer),
    **dict.fromkeys(AFFINE_OPS, _fuse_into_affine),
    "MatMul": _fuse_into_matmul,
    "Reshape": _fuse_through_reshape,
}


@rules.on("Gemm")
def merge_dense_layers(g: Simplifier, second: Node, x: Value, *parameters: Value) -> Value | None:
    """Two with no activation between them are one, if that has fewer weights."""
    first = g.single_use_producer(x, "Gemm")
    if not first or any(layer.attrs or not has_plain_weights(layer) for layer in (first, second)):
        return None
    source, inner, outer = *operands(first)[:2], parameters[0]
    (depth, middle), width = folding.static_shape(inner), folding.static_shape(outer)[1]
    if x.dtype != FLOAT32 or depth * width >= middle * (depth + width):
        return None
    if (
        not (can_rewrite(g, inner) and can_rewrite(g, outer))
        or np.abs(bias_of(first).shift).max() > MAX_INNER_SHIFT
    ):
        return None
    matrix = outer.array().astype(FLOAT64)
    bias = (bias_of(first).shift * np.ones(middle)) @ matrix + bias_of(second).shift
    return with_parameters(g, second, source, g.constant(inner.array() @ matrix, FLOAT32), bias)


@rules.on("Conv")
def fuse_into_consumer(
    g: Simplifier, conv: Node, x: Value, weight: Value, bias: Value | None = None
) -> Value | None:
    """Zero padding is added after the shift, so only a scale can move into a convolution that pads."""
    is_padded = any(conv.attrs.get("pads", ())) or "auto_pad" in conv.attrs
    node = g.single_use_producer(x, *(("Div", "Mul") if is_padded else AFFINE_OPS))
    if node is None or (original := computed_operand(node)) is None or producer(original, "DequantizeLinear"):
        return None
    if not has_plain_weights(conv) or (affine := match_affine(node, 1)) is None:
        return None
    gain, total = bias_of(conv)
    if affine.shifts:
        filters = weight.array()
        taps = filters.reshape(conv.attrs.get("group", 1), -1, filters.shape[1], filters[0, 0].size)
        gain = np.abs(taps).max(axis=(1, 3)).reshape(-1)  # the most that a channel is multiplied by
        total = total + np.einsum("goik,gi->go", taps, affine.shift.reshape(len(taps), -1)).reshape(-1)
    if not can_merge(affine, Affine(gain, bias_of(conv).shift)):
        return None
    is_uniform = (affine.scale == affine.scale[0]).all()
    scaled = _scale_weight(g, weight, affine.scale[:1] if is_uniform else by_group(conv, affine.scale))
    return scaled and with_parameters(g, conv, original, scaled, total)
