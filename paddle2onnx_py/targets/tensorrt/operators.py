"""Other forms for the nodes that TensorRT's parser or builder rejects."""

import math
from typing import Any

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.sizes import merge_axes
from paddle2onnx_py.ir.dtypes import FLOAT32, FLOAT64, INT32, UINT8, DType
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.lowering.decompositions import fourier, reductions, resize, sampling, shapes, windows
from paddle2onnx_py.passes.hoist_invariants import hoist_invariants
from paddle2onnx_py.rewriter import Rewriter, Rules, rewrite
from paddle2onnx_py.rewriter.matching import operands, producer
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared import compaction, indexing

rules = Rules(compaction.rules)

_RESIZE_TRANSFORMATIONS = ("align_corners", "asymmetric", "half_pixel", "pytorch_half_pixel")


def _is_dilated(g: Helper, node: Node) -> bool:
    return bool(max(node.attrs.get("dilations", [1])) > 1)


def _is_unsupported_resize(g: Helper, node: Node) -> bool:
    transformation = node.attrs.get("coordinate_transformation_mode", "half_pixel")
    return transformation not in _RESIZE_TRANSFORMATIONS or bool(node.attrs.get("antialias"))


def _counts_overhang(g: Helper, node: Node) -> bool:
    """Runtimes disagree on whether an average counts what a window covers beyond the padding."""
    return bool(node.attrs.get("ceil_mode") and node.attrs.get("count_include_pad"))


rules.replaces("AveragePool", _is_dilated)(windows.average_pool)
rules.replaces("AveragePool", _counts_overhang)(windows.average_pool)
rules.replaces("DFT")(fourier.dft_by_matmul)
rules.replaces("STFT")(fourier.stft_by_dft)
rules.replaces("LpPool", lambda g, node: _is_dilated(g, node) or node.attrs.get("p", 2) > 2)(windows.lp_pool)
rules.replaces("GridSample", lambda g, node: operands(node)[0].rank != 4)(sampling.grid_sample)
rules.replaces("Resize", _is_unsupported_resize)(resize.resize_by_gather)
rules.replaces_each("ReduceSum", *reductions.AXES_INPUT_SINCE_18)(reductions.make_axes_constant)
rules.replaces("ScatterElements")(indexing.scatter_by_coordinates)
rules.replaces("Unsqueeze")(shapes.unsqueeze_by_reshape)
rules.replaces("Squeeze")(shapes.squeeze_by_reshape)


@rules.on("MaxPool")
def max_pool_by_patches(g: Rewriter, node: Node, x: Value) -> list[Value] | None:
    """TensorRT's pool has no dilations, and gives no indices."""
    needs_indices = len(node.outputs) > 1 and bool(g.uses[node.outputs[1]])
    if not (needs_indices or _is_dilated(g, node)):
        return [g.MaxPool(x, **node.attrs), node.outputs[1]] if len(node.outputs) > 1 else None
    geometry = windows.Geometry(g, x, node.attrs["kernel_shape"], node.attrs)
    geometry.after = geometry.overhang

    def patches(image: Value, fill: float) -> Value:
        return merge_axes(g, geometry.patches(g, image, g.constant(fill, image.dtype)), 2, x.rank)

    values, indices = patches(x, -math.inf), patches(g.Reshape(g.arange(g.Size(x)), g.dims(x)), -1)
    largest = g.ReduceMax(values, [2])
    is_largest = g.And(g.Not(g.Less(values, largest)), g.GreaterOrEqual(indices, 0))
    first = g.ReduceMin(g.Where(is_largest, indices, g.Size(x)), [2], keepdims=0)
    return [g.Squeeze(largest, [2]), first]


@rules.replaces_each("ArgMax", "ArgMin")
def search_in_matrix(
    op_type: str, g: Helper, x: Value, *, axis: int = 0, keepdims: int = 1, **attrs: int
) -> Value | None:
    """The parser takes no vector."""
    if len(x.shape or ()) != 1:
        return None
    index = g.emit(op_type, g.Unsqueeze(x, [0]), axis=1, keepdims=0, **attrs)
    return index if keepdims else g.scalar(index)


@rules.replaces("Cast")
def skip_uint8(g: Helper, x: Value, *, to: DType, **attrs: Any) -> Value | None:
    """Only the inputs and outputs of a model can be uint8."""
    if x.dtype != UINT8 or not (cast := producer(x, "Cast")):
        return None
    return g.cast(g.Mod(g.cast(operands(cast)[0], INT32), 256), to)


def hoist_selections(graph: Graph, target: Target) -> None:
    """The count of a Compress cannot be computed in a loop. Before it, it can, if the mask stays the same."""
    selections = Rules()
    selections.replaces("Compress")(compaction.compress_by_prefix_sum)
    if any(node.op_type == "Loop" for node in graph.walk()) and rewrite(graph, selections, target):
        hoist_invariants(graph)


@rules.replaces_each("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def _draw_in_float32(op_type: str, g: Helper, *like: Value, **attrs: Any) -> Value | None:
    """Its parser rejects random numbers in float64."""
    if attrs.get("dtype") != FLOAT64:
        return None
    return g.cast(g.emit(op_type, *like, **attrs | {"dtype": FLOAT32}), FLOAT64)
