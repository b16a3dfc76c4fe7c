"""Workarounds for kernels of OpenVINO that reject their operands, or do not follow the standard."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.folding import is_static
from paddle2onnx_py.helper.idioms import LAST, before_cast
from paddle2onnx_py.helper.shape_inference import END
from paddle2onnx_py.helper.sizes import entries
from paddle2onnx_py.ir.dtypes import FLOAT32, FLOAT64, INT64
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.rewriter import Rules, rewrite
from paddle2onnx_py.rewriter.matching import operands, producer, scalar_value
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared import indexing
from paddle2onnx_py.targets.onnxruntime.random import separate_streams

rules, _range_rules = Rules(), Rules()
rules.replaces("GatherElements")(indexing.crop_to_indices)

_GRID = 2048  # a multiple of its reciprocal, times a size, is exact in float32 up to 8192


def draw_random_numbers(graph: Graph, target: Target) -> None:
    """OpenVINO's normal numbers are biased, and the same in every node. Its uniform ones are float32."""

    def is_sound(node: Node) -> bool:
        return "Uniform" in node.op_type and all(x.dtype == FLOAT32 for x in (*operands(node), *node.outputs))

    separate_streams(graph, target, is_sound)


def clamp_ranges(graph: Graph, target: Target) -> None:
    """OpenVINO's Range is not empty if the limit lies behind the start. This runs once."""
    rewrite(graph, _range_rules, target)


@_range_rules.replaces("Range")
def _clamp_limit(g: Helper, start: Value, limit: Value, delta: Value) -> Value | None:
    if (step := scalar_value(delta)) is None:
        limit = g.Where(g.Greater(delta, 0), g.Max(limit, start), g.Min(limit, start))
    elif step > 0 and scalar_value(start) == 0 and None not in (limit.shape_values or [None]):
        return None  # it counts up to a size
    else:
        limit = g.Max(limit, start) if step > 0 else g.Min(limit, start)
    return g.Range(start, limit, delta)


@rules.on("Reshape")
def spell_out_static_sizes(g: Helper, node: Node, x: Value, target: Value) -> Value | None:
    """OpenVINO cannot find the static sizes in a computed shape, and ops such as RoiAlign need them."""
    sizes = node.outputs[0].shape or ()
    known = target.shape_values or (None,) * len(sizes)
    hidden = {
        axis: size
        for axis, (size, entry) in enumerate(zip(sizes, known, strict=False))
        if isinstance(size, int) and size > 0 and not isinstance(entry, int)
    }
    if not hidden or target.shape != (len(sizes),):
        return None
    return g.Reshape(
        x, [hidden.get(axis, entry) for axis, entry in enumerate(entries(g, target))], **node.attrs
    )


@rules.replaces_each("Greater", "GreaterOrEqual")
def compare_the_other_way(op_type: str, g: Helper, x: Value, y: Value) -> Value | None:
    """With AVX-512, these two are true if an operand is NaN."""
    return g.emit(op_type.replace("Greater", "Less"), y, x) if x.dtype.kind == "f" else None


@rules.replaces("Slice")
def slice_without_bound(
    g: Helper, x: Value, starts: Value, ends: Value, *others: Value | None
) -> Value | None:
    """OpenVINO takes the largest int32 as a bound on a dynamic size, and sums of such bounds overflow."""
    is_open = [isinstance(end, int) and END <= end < LAST for end in ends.shape_values or ()]
    if not any(is_open) or ends.dtype != INT64 or is_static(x):
        return None
    widened = [LAST if to_end else end for to_end, end in zip(is_open, entries(g, ends), strict=True)]
    return g.Slice(x, starts, g.vector(widened), *others)


@rules.replaces("MatMul")
def broadcast_against_weights(g: Helper, x: Value, y: Value) -> Value | None:
    """OpenVINO takes a constant stack of matrices for a dense layer, which does not broadcast its input."""
    if not (y.is_constant and y.rank == 3 and len(x.shape or ()) in (2, 3)):
        return None
    if y.dims[0] == 1 or x.dims[:-2] == y.dims[:1]:
        return None
    return g.MatMul(g.Expand(x, [y.dims[0], 1, 1]), y)


@rules.on("NonMaxSuppression", "RoiAlign")
def spell_out_coordinates(g: Helper, node: Node, *inputs: Value | None) -> Value | None:
    """These need to see that a box has four numbers, and OpenVINO loses sizes that we can infer."""
    position = int(node.op_type == "RoiAlign")
    boxes = operands(node)[position]
    reshape = producer(boxes, "Reshape")
    if boxes.node is None or boxes.shape is None or (reshape and operands(reshape)[1].is_constant):
        return None
    target = g.constant([*[0] * (boxes.rank - 1), 4])
    (boxes,) = g.append("Reshape", [boxes, target], [Value(boxes.dtype, (*boxes.dims[:-1], 4))])
    return g.emit(node.op_type, *inputs[:position], boxes, *inputs[position + 1 :], **node.attrs)


@rules.replaces("Div")
def divide_sizes_exactly(g: Helper, x: Value, y: Value) -> Value | None:
    """OpenVINO multiplies by the reciprocal. 61 / 122 is then below 0.5, and a resize takes other pixels."""
    is_size = before_cast(y).dtype == INT64 and before_cast(y).shape_values is not None
    if x.dtype != FLOAT32 or not is_size or not (x.is_constant or before_cast(x).dtype == INT64):
        return None
    x, y = g.cast(x, FLOAT64), g.cast(y, FLOAT64)
    coarse = g.Round(x / g.Max(y, 1) * _GRID) / _GRID
    return g.cast(coarse + (x - coarse * y) / y, FLOAT32)
