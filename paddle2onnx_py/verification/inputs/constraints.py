"""What an ONNX op requires of the sizes of its operands."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from paddle2onnx_py.helper import shape_values
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import Dim, Shape
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.ir.op_classes import COMPARISONS, DATA_MOVEMENT
from paddle2onnx_py.rewriter.matching import optional_input, producer


class Constraint(NamedTuple):
    size: Dim
    relation: str  # "==", ">=", "broadcasts with" or "is a multiple of"
    other: Dim

    def is_violated(self) -> bool:
        a, b = self.size, self.other
        if not isinstance(a, int) or not isinstance(b, int):
            return False
        holds = {"==": a == b, ">=": a >= b, "broadcasts with": a == b or 1 in (a, b)}
        return not holds.get(self.relation, not b or a % b == 0)


Constraints = Iterator[Constraint]


def constraints_of(node: Node) -> Constraints:
    """An operand whose rank is not known has none."""
    shapes = [x.shape for x in node.inputs if x]
    if not node.domain and None not in shapes and (rule := _RULES.get(node.op_type)):
        with suppress(IndexError, ValueError):  # a rank that the data decide may be another here
            yield from rule(node, *shapes)


def largest_index(x: Value) -> int | None:
    """The largest element, if `x` is made from a constant or from a range."""
    while node := producer(x, "Cast", *DATA_MOVEMENT - {"Gather", "Slice", "Split"}):
        assert node.inputs[0] is not None
        x = node.inputs[0]
    if node := producer(x, "Range"):
        bounds = [shape_values.as_ints(bound) for bound in node.inputs]
        return max(bounds[0][0], bounds[1][0] - 1) if bounds[0] and bounds[1] else None
    return int(x.array().max(initial=0)) if x.is_constant and x.dtype.kind == "i" else None


def _equal(first: Shape, second: Shape) -> Constraints:
    return (Constraint(a, "==", b) for a, b in zip(first, second, strict=False))


def _broadcast(node: Node, *shapes: Shape) -> Constraints:
    for first, second in itertools.combinations(shapes, 2):
        pairs = zip(reversed(first), reversed(second), strict=False)
        yield from (Constraint(a, "broadcasts with", b) for a, b in pairs)


def _sizes_in(node: Node, position: int) -> Shape:
    known = shape_values.of_value(optional_input(node, position)) or ()
    return tuple(dims.fresh() if size is None else size for size in known)


def _concat(node: Node, first: Shape, *others: Shape) -> Constraints:
    axis = node.attrs["axis"] % len(first)
    for shape in others:
        yield from _equal(first[:axis] + first[axis + 1 :], shape[:axis] + shape[axis + 1 :])


def _matmul(node: Node, x: Shape, y: Shape) -> Constraints:
    yield Constraint(x[-1], "==", y[-2:][0])
    yield from _broadcast(node, x[:-2], y[:-2])


def _gemm(node: Node, x: Shape, y: Shape, *bias: Shape) -> Constraints:
    yield Constraint(x[1 - node.attrs.get("transA", 0)], "==", y[node.attrs.get("transB", 0)])


def _einsum(node: Node, *shapes: Shape) -> Constraints:
    sizes: dict[str, Dim] = {}
    for term, shape in zip(node.attrs["equation"].partition("->")[0].split(","), shapes, strict=True):
        leading, _, trailing = term.partition("...")
        for label, size in (
            *zip(leading, shape, strict=False),
            *zip(trailing[::-1], shape[::-1], strict=False),
        ):
            yield Constraint(size, "broadcasts with", sizes.setdefault(label, size))


def _windows(node: Node, x: Shape, kernel: Shape | None = None) -> Constraints:
    """At least one window must fit along each spatial axis."""
    rank = len(x) - 2
    pads, dilations = node.attrs.get("pads", [0] * 2 * rank), node.attrs.get("dilations", [1] * rank)
    for axis, size in enumerate(kernel or node.attrs["kernel_shape"]):
        if isinstance(size, int) and node.attrs.get("auto_pad", "VALID") in ("NOTSET", "VALID"):
            yield Constraint(x[axis + 2], ">=", (size - 1) * dilations[axis] + 1 - sum(pads[axis::rank]))


def _conv(node: Node, x: Shape, weight: Shape, *bias: Shape) -> Constraints:
    yield Constraint(x[1], "==", dims.product([weight[1], node.attrs.get("group", 1)]))
    yield from _windows(node, x, weight[2:])


def _reshape(node: Node, x: Shape, target: Shape) -> Constraints:
    sizes = _sizes_in(node, 1)
    if not node.attrs.get("allowzero"):
        sizes = tuple(x[axis] if size == 0 and axis < len(x) else size for axis, size in enumerate(sizes))
    given, total = dims.product(size for size in sizes if size != -1), dims.product(x)
    if len(sizes) == target[0]:
        yield Constraint(total, "is a multiple of" if -1 in sizes else "==", given)


def _split(node: Node, x: Shape, *parts: Shape) -> Constraints:
    size = x[node.attrs.get("axis", 0)]
    if not parts:
        yield Constraint(size, "is a multiple of", len(node.outputs))
    elif sizes := shape_values.as_ints(node.inputs[1]):
        yield Constraint(size, "==", sum(sizes))


def _squeeze(node: Node, x: Shape, *axes: Shape) -> Constraints:
    return (Constraint(x[axis], "==", 1) for axis in shape_values.as_ints(optional_input(node, 1)) or ())


def _gather(node: Node, x: Shape, indices: Shape, *updates: Shape) -> Constraints:
    assert node.inputs[1] is not None
    axis = node.attrs.get("axis", 0) % len(x)
    if (largest := largest_index(node.inputs[1])) is not None:
        yield Constraint(x[axis], ">=", largest + 1)
    if node.op_type != "Gather":
        yield from (Constraint(x[other], "==", indices[other]) for other in range(len(x)) if other != axis)
        yield from (each for shape in updates for each in _equal(indices, shape))


def _scatter_nd(node: Node, x: Shape, indices: Shape, updates: Shape) -> Constraints:
    if isinstance(depth := indices[-1], int):
        yield from _equal(updates, indices[:-1] + x[depth:])


def _reflect(node: Node, x: Shape, *others: Shape) -> Constraints:
    pads = shape_values.as_ints(node.inputs[1])
    axes = shape_values.as_ints(optional_input(node, 3)) or range(len(x))
    if pads and node.attrs.get("mode") in ("reflect", "wrap"):
        yield from (
            Constraint(x[axis], ">=", pad + 1) for axis, pad in zip([*axes, *axes], pads, strict=False)
        )


def _recurrent(node: Node, x: Shape, weight: Shape, recurrence: Shape, *others: Shape) -> Constraints:
    yield Constraint(x[2], "==", weight[2])
    wanted = {4: x[1:2], **dict.fromkeys((5, 6), (weight[0], x[1], recurrence[2]))}  # the lengths, the states
    for position, shape in wanted.items():
        if operand := optional_input(node, position):
            yield from _equal(operand.dims, shape)


def _stft(node: Node, x: Shape, *others: Shape) -> Constraints:
    window = optional_input(node, 2)
    yield from (Constraint(x[1], ">=", size) for size in (window.dims if window else _sizes_in(node, 3)))


def _col2im(node: Node, x: Shape, *others: Shape) -> Constraints:
    image, kernel = (shape_values.as_ints(operand) for operand in node.inputs[1:])
    if image and kernel:
        ones, rank = [1] * len(image), len(image)
        pads, strides = node.attrs.get("pads", [0] * 2 * rank), node.attrs.get("strides", ones)
        extents = [
            (size - 1) * step + 1
            for size, step in zip(kernel, node.attrs.get("dilations", ones), strict=True)
        ]
        blocks = ((image[i] + sum(pads[i::rank]) - extents[i]) // strides[i] + 1 for i in range(rank))
        yield Constraint(x[2], "==", math.prod(blocks))


_RULES: dict[str, Callable[..., Constraints]] = {
    **dict.fromkeys(["Add", "And", "Div", "Max", "Min", "Mod", "Mul", "Or", "Pow", "PRelu"], _broadcast),
    **dict.fromkeys(["Sub", "Sum", "Where", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor"], _broadcast),
    **dict.fromkeys(COMPARISONS, _broadcast),
    **dict.fromkeys(["AveragePool", "LpPool", "MaxPool"], _windows),
    **dict.fromkeys(["BatchNormalization", "InstanceNormalization"], lambda node, x, w, *_: _equal(x[1:], w)),
    **dict.fromkeys(["Gather", "GatherElements", "ScatterElements"], _gather),
    **dict.fromkeys(["GRU", "LSTM", "RNN"], _recurrent),
    **dict.fromkeys(["LayerNormalization", "RMSNormalization"], _broadcast),
    "Col2Im": _col2im,
    "Concat": _concat,
    "Conv": _conv,
    "ConvTranspose": lambda node, x, weight, *_: _equal(x[1:2], weight),
    "Det": lambda node, x: _equal(x[-1:], x[-2:]),
    "Einsum": _einsum,
    "Expand": lambda node, x, shape: _broadcast(node, x, _sizes_in(node, 1)),
    "Gemm": _gemm,
    "GridSample": lambda node, x, grid: _equal(x[:1], grid),
    "If": lambda node, condition: _equal(condition, (1,) * len(condition)),
    "MatMul": _matmul,
    "NonMaxSuppression": lambda node, boxes, scores, *_: _equal(boxes[:2], scores[::2]),
    "Pad": _reflect,
    "Reshape": _reshape,
    "RoiAlign": lambda node, x, regions, images: _equal(regions, images),
    "STFT": _stft,
    "ScatterND": _scatter_nd,
    "SpaceToDepth": lambda node, x: (
        Constraint(n, "is a multiple of", node.attrs["blocksize"]) for n in x[2:]
    ),
    "Split": _split,
    "Squeeze": _squeeze,
    "TopK": lambda node, x, k: (
        Constraint(x[node.attrs.get("axis", -1)], ">=", n) for n in _sizes_in(node, 1)
    ),
}
