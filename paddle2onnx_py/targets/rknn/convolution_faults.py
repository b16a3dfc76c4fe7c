"""Ops that the toolkit wrongly folds into the weights of a Conv. A copy, `Max(x, x)`, keeps them apart."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.rewriter import Rewriter, Rules
from paddle2onnx_py.rewriter.matching import operands, optional_input, producer, scalar_value

rules = Rules()

_AFFINE = ("Add", "BatchNormalization", "Div", "Mul", "Sub")


@rules.on("Gather")
def copy_before_gathering_channels(g: Rewriter, node: Node, x: Value, indices: Value) -> Value | None:
    """The toolkit gathers the filters instead. That needs a vector of indices, and a Conv of one group."""
    if not indices.is_constant or (conv := _foldable_conv(g, x)) is None:
        return None
    if node.attrs.get("axis", 0) % x.rank != 1 or (indices.rank == 1 and not _is_grouped(conv)):
        return None
    return g.Gather(g.Max(x, x), indices, **node.attrs)


@rules.on("Reshape")
def copy_before_shuffling_channels(g: Rewriter, node: Node, x: Value, shape: Value) -> Value | None:
    """The toolkit shuffles the filters instead, and so moves them out of their groups."""
    if (conv := _foldable_conv(g, x)) is None or not _is_grouped(conv):
        return None
    if not any(user and _transposes_leading_axes(user) for user in g.uses[node.outputs[0]]):
        return None
    return g.Reshape(g.Max(x, x), shape, **node.attrs)


@rules.on("Conv", "ConvTranspose")
def copy_before_computed_weights(g: Helper, node: Node, x: Value, w: Value, *bias: Value) -> Value | None:
    """The toolkit folds a scale of the input into the weights, and crashes if they are not constant."""
    if w.is_constant or _affine_operand(x) is None:
        return None
    return g.emit(node.op_type, g.Max(x, x), w, *bias, **node.attrs)


@rules.on("BatchNormalization")
def copy_after_computed_weights(g: Rewriter, node: Node, x: Value, *statistics: Value) -> Value | None:
    """The same crash, for a batch norm of the output."""
    if (conv := _foldable_conv(g, x)) is None or operands(conv)[1].is_constant:
        return None
    return g.BatchNormalization(g.Max(x, x), *statistics, **node.attrs)


@rules.on("Conv")
def copy_after_padding(g: Helper, node: Node, x: Value, *parameters: Value) -> Value | None:
    """The toolkit crashes when it folds a Pad of zeros into a Conv, also across a Transpose."""
    transpose = producer(x, "Transpose")
    pad = producer(operands(transpose)[0] if transpose else x, "Pad")
    if pad is None or pad.attrs.get("mode", "constant") != "constant" or scalar_value(optional_input(pad, 2)):
        return None
    return g.Conv(g.Max(x, x), *parameters, **node.attrs)


def _foldable_conv(g: Rewriter, x: Value | None) -> Node | None:
    """The Conv that makes `x` once scales and biases are folded into it, if nothing else reads it."""
    if x is None or len(g.uses[x]) > 1:
        return None
    return producer(x, "Conv") or _foldable_conv(g, _affine_operand(x))


def _affine_operand(y: Value) -> Value | None:
    """The tensor that is scaled or shifted by constants to give `y`."""
    node = producer(y, *_AFFINE)
    computed = [x for x in operands(node) if not x.is_constant] if node else []
    return computed[0] if len(computed) == 1 else None


def _is_grouped(conv: Node) -> bool:
    return bool(conv.attrs.get("group", 1) > 1)


def _transposes_leading_axes(node: Node) -> bool:
    perm = node.attrs.get("perm") if node.op_type == "Transpose" else None
    return perm is not None and perm[-1] == len(perm) - 1
