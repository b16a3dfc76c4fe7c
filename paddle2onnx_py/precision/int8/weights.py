"""Which weights can be stored in 8 bits, and their integers, with one scale for each channel."""

import itertools
from collections.abc import Iterator

import numpy as np

from paddle2onnx_py.helper.quantization import SAFE_WEIGHT
from paddle2onnx_py.ir.dtypes import FLOAT32, INT8, Array
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.ir.weights import Weight, row_slabs
from paddle2onnx_py.precision.int8.rounding import round_without_data
from paddle2onnx_py.rewriter.matching import optional_input
from paddle2onnx_py.target import Target

INT8_MAX = 127
_MIN_SIZE = 1024  # a smaller weight saves fewer bytes than its scales and its nodes take
_FLOAT_SHARE = 0.04  # of all weights
_MIN_ROW = 32  # narrower tables hold coordinates, not embeddings


def channel_axes(node: Node) -> dict[int, int]:
    """For each of the node's inputs that is a float32 weight, the axis of the channels that it computes."""
    match "" if node.domain else node.op_type:
        case "Conv":
            axes = {1: 0}
        case "ConvTranspose":
            axes = {1: 1}
        case "Gemm" | "MatMul":
            axes = {1: 0 if node.attrs.get("transB") else -1}
        case "GRU" | "LSTM" | "RNN":
            axes = {1: 1, 2: 1}
        case "Gather" | "Transpose" if not node.attrs.get("axis") and _is_table(node.inputs[0]):
            axes = {0: 0}  # a tied embedding is transposed for the last layer
        case _:
            return {}
    weights = ((position, optional_input(node, position)) for position in axes)
    return {position: axes[position] % x.rank for position, x in weights if x and _is_weight(x)}


def count_weights(node: Node) -> int:
    weights = (node.inputs[position] for position in channel_axes(node))
    return sum(x.data.size for x in weights if x and x.data is not None)


def find_large_layers(graph: Graph) -> list[Node]:
    """The smallest layers stay in floats: they save few bytes, and each of their errors counts for more."""
    layers = sorted(filter(channel_axes, graph.walk()), key=count_weights)
    totals = list(itertools.accumulate(map(count_weights, layers)))
    return [
        node
        for node, total in zip(layers, totals, strict=True)
        if total > _FLOAT_SHARE * totals[-1] and count_weights(node) >= _MIN_SIZE
    ]


def _is_weight(x: Value) -> bool:
    return x.data is not None and x.dtype == FLOAT32 and x.rank > 1 and x.data.size > 0


def _is_table(x: Value | None) -> bool:
    return x is not None and _is_weight(x) and x.rank == 2 and int(x.dims[1]) >= _MIN_ROW


def weight_limit(target: Target) -> int:
    """The largest weight for an integer kernel. Those for unsigned activations can saturate."""
    return SAFE_WEIGHT if target.int8_activations == "unsigned" else INT8_MAX


def find_scales(data: Array | Weight, axis: int, limit: int) -> Array:
    """They map the largest magnitude of each channel to `limit`."""
    others = tuple(other for other in range(len(data.shape)) if other != axis)
    peaks = [np.abs(slab).max(others) for slab in row_slabs(data)]
    peak = np.concatenate(peaks) if axis == 0 else np.max(peaks, axis=0)
    return np.where(peak < 1e-30, 1, peak / limit).astype(FLOAT32)


class QuantizedWeight(Weight):
    """It is computed slab by slab, so that memory does not grow with the weight."""

    def __init__(self, source: Array | Weight, scales: Array, axis: int, limit: int) -> None:
        super().__init__(INT8, source.shape)
        self._source = source
        self._limit = limit
        self._scales = scales.reshape([-1 if other == axis else 1 for other in range(len(source.shape))])

    def load(self) -> Array:
        return np.concatenate(list(self._slabs()))

    def chunks(self) -> Iterator[bytes]:
        return (slab.tobytes() for slab in self._slabs())

    def _slabs(self) -> Iterator[Array]:
        scales, start = np.broadcast_to(self._scales, self.shape), 0
        for slab in row_slabs(self._source):
            rounded = round_without_data(slab / scales[start : start + len(slab)], self._limit)
            yield rounded.astype(INT8)
            start += len(slab)
