"""Fold padding, cropping and parallel branches into convolutions."""

import numpy as np

from paddle2onnx_py.helper import folding, shape_values
from paddle2onnx_py.ir.dtypes import FLOAT32, Array
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.passes.affine import match_affine
from paddle2onnx_py.passes.derived_weights import can_derive
from paddle2onnx_py.passes.fuse_affine import (
    bias_of,
    can_rewrite,
    has_plain_weights,
    rewrite_weight,
    with_parameters,
)
from paddle2onnx_py.rewriter import Rules, Simplifier
from paddle2onnx_py.rewriter.matching import operands, optional_input, producer, scalar_value, slice_bounds

rules = Rules()


def _attribute(conv: Node, name: str) -> list[int]:
    count = operands(conv)[1].rank - 2
    return list(conv.attrs.get(name, [0] * 2 * count if name == "pads" else [1] * count))


def _with_pads(g: Simplifier, conv: Node, x: Value, pads: list[int], like: Value) -> Value:
    g.origin, attrs = conv.origin, conv.attrs | {"pads": pads}
    return g.append("Conv", [x, *conv.inputs[1:]], [Value(like.dtype, like.shape)], "", **attrs)[0]


@rules.on("Conv")
def fuse_pad_into_conv(
    g: Simplifier, conv: Node, x: Value, weight: Value, bias: Value | None = None
) -> Value | None:
    unsqueeze = producer(x, "Unsqueeze")  # a signal is padded before it is made an image
    if (
        pad := producer(operands(unsqueeze)[0] if unsqueeze else x, "Pad")
    ) is None or "auto_pad" in conv.attrs:
        return None
    if not has_plain_weights(conv) or (amounts := _zero_padding(pad)) is None:
        return None
    unpadded, (before, after) = operands(pad)[0], amounts
    if unsqueeze:
        if len(axes := shape_values.as_ints(unsqueeze.inputs[1]) or []) != 1:
            return None
        for side in (before, after):
            side.insert(axes[0] % weight.rank, 0)
        unpadded = g.Unsqueeze(unpadded, axes)
    if any(before[:2] + after[:2]):
        return None
    pads = [own + more for own, more in zip(_attribute(conv, "pads"), before[2:] + after[2:], strict=True)]
    return _with_pads(g, conv, unpadded, pads, conv.outputs[0])


def _zero_padding(pad: Node) -> tuple[list[int], list[int]] | None:
    """How many zeros it puts before and after each axis."""
    fill, amounts = optional_input(pad, 2), shape_values.as_ints(pad.inputs[1])
    if (
        pad.attrs.get("mode", "constant") != "constant"
        or (fill and scalar_value(fill) != 0)
        or optional_input(pad, 3)
    ):
        return None
    return (
        (amounts[: len(amounts) // 2], amounts[len(amounts) // 2 :])
        if amounts and min(amounts) >= 0
        else None
    )


@rules.on("Slice")
def fuse_slice_into_conv(g: Simplifier, node: Node, x: Value, *others: Value | None) -> Value | None:
    """Dropping the first rows of the result is the same as padding less."""
    conv = g.single_use_producer(x, "Conv")
    if conv is None or "auto_pad" in conv.attrs or (bounds := slice_bounds(node)) is None:
        return None
    if not has_plain_weights(conv):
        return None
    pads, strides = _attribute(conv, "pads"), _attribute(conv, "strides")
    for axis, (start, end, step) in bounds.items():
        size = x.dims[axis]
        if axis < 2 or step != 1 or not isinstance(size, int) or not 0 <= start < size <= end:
            return None
        pads[axis - 2] -= start * strides[axis - 2]
    return _with_pads(g, conv, operands(conv)[0], pads, node.outputs[0]) if min(pads) >= 0 else None


@rules.on("Add")
def fuse_parallel_branches(g: Simplifier, node: Node, first: Value, second: Value) -> Value | None:
    """The sum of two convolutions of one image is one convolution, if one window lies within the other."""
    if first.dtype != FLOAT32:
        return None
    for wide, narrow in ((first, second), (second, first)):
        conv, other = (
            g.single_use_producer(wide, "Conv"),
            g.single_use_producer(narrow, "BatchNormalization", "Conv"),
        )
        if conv and other and conv.inputs[0] is other.inputs[0] and _is_plain(g, conv):
            merge = _merge_conv if other.op_type == "Conv" else _merge_batch_norm
            if (result := merge(g, conv, other)) is not None:
                return result
    return None


def _is_plain(g: Simplifier, conv: Node) -> bool:
    if not has_plain_weights(conv) or "auto_pad" in conv.attrs or set(_attribute(conv, "dilations")) != {1}:
        return False
    return can_rewrite(g, operands(conv)[1])


def _window(conv: Node, kernel: tuple[int, ...], pads: list[int]) -> tuple[slice, ...] | None:
    """Where in the convolution's filter a smaller one lies that sees the same pixels."""
    margins = [own - other for own, other in zip(_attribute(conv, "pads"), pads, strict=True)]
    before, after = margins[: len(kernel)], margins[len(kernel) :]
    if (
        min(margins) < 0
        or tuple(map(sum, zip(before, kernel, after, strict=True))) != operands(conv)[1].dims[2:]
    ):
        return None
    return tuple(slice(start, start + size) for start, size in zip(before, kernel, strict=True))


def _merge_conv(g: Simplifier, conv: Node, other: Node) -> Value | None:
    (x, weight), addend = operands(conv)[:2], operands(other)[1]
    if not _is_plain(g, other) or weight.dims[:2] != addend.dims[:2]:
        return None
    window = _window(conv, folding.static_shape(addend)[2:], _attribute(other, "pads"))
    assert weight.data is not None and addend.data is not None
    if window is None or _attribute(conv, "strides") != _attribute(other, "strides"):
        return None
    if not can_derive(weight.data, addend.data) or (biases := bias_of(conv).then(bias_of(other))) is None:
        return None

    def add_filters(wide: Array, narrow: Array) -> Array:
        total = wide.copy()
        total[(slice(None), slice(None), *window)] += narrow
        return total

    return with_parameters(g, conv, x, rewrite_weight(g, weight, add_filters, addend), biases.shift)


def _merge_batch_norm(g: Simplifier, conv: Node, norm: Node) -> Value | None:
    x, weight = operands(conv)[:2]
    channels, per_group, *kernel = folding.static_shape(weight)
    window = _window(conv, (1,) * len(kernel), [0] * 2 * len(kernel))
    if window is None or set(_attribute(conv, "strides")) != {1} or (own := match_affine(norm, 1)) is None:
        return None
    if x.dims[1] != channels or (affine := own.then(bias_of(conv))) is None:
        return None

    def add_filters(wide: Array) -> Array:
        total, each = wide.copy(), np.arange(channels)
        total[(each, each % per_group, *(part.start for part in window))] += affine.scale
        return total

    return with_parameters(g, conv, x, rewrite_weight(g, weight, add_filters), affine.shift)


@rules.on("BatchNormalization", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Tanh")
def move_before_squeeze(g: Simplifier, node: Node, x: Value, *parameters: Value) -> Value | None:
    """Paddle convolves a signal as an image of one row. What follows is fused only if it sees that image."""
    if (squeeze := g.single_use_producer(x, "Squeeze")) is None or len(node.outputs) > 1:
        return None
    image, axes = operands(squeeze)[0], optional_input(squeeze, 1)
    if len(image.shape or ()) != 4 or shape_values.as_ints(axes) not in ([2], [3], [-2], [-1]):
        return None
    if not g.single_use_producer(image, "BatchNormalization", "Conv", "ConvTranspose", "LeakyRelu", "Relu"):
        return None
    return g.Squeeze(g.emit(node.op_type, image, *parameters, **node.attrs), axes)
