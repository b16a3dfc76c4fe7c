"""Record the ranges and the moments of the activations.

The calibrators of `onnxruntime.quantization` keep one range for a whole tensor. Equalization and bias
correction need figures for each channel, so the graph itself reduces the tensors to those.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from paddle2onnx_py.calibration.trials import Feed, Probe, Trial
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.precision.int8.plan import Moments, Statistics
from paddle2onnx_py.precision.int8.products import is_dense
from paddle2onnx_py.precision.int8.regions import Network, activations
from paddle2onnx_py.rewriter.matching import operands
from paddle2onnx_py.support.progress import track

_MAX_BLOCK = 256  # channels whose covariances are kept together


class Observations(NamedTuple):
    statistics: dict[Value, Statistics]
    moments: dict[Value, Moments]  # of each layer's input
    sizes: dict[Value, float]  # of each layer's result


def observe(
    graph: Graph, network: Network, load: Callable[[Probe], Trial], feeds: Sequence[Feed]
) -> Observations:
    tensors = list({x: None for node, y in network.results.items() for x in [*activations(node), y]})
    layers = [node for node in graph.nodes if is_dense(node) or node.outputs[0] in network.convolutions]

    def probe(g: Helper, copies: Mapping[Value, Value]) -> list[Value]:
        outputs = [y for x in tensors for y in _emit_extremes(g, copies[x])]
        outputs += [g.Size(copies[x]) for x in [*tensors, *(layer.outputs[0] for layer in layers)]]
        return outputs + [y for layer in layers for y in _emit_sums(g, layer, copies[operands(layer)[0]])]

    found, count = Observations({}, {}, {}), 2 * len(tensors)
    if not layers:
        return found

    def accumulate(totals: list[Array], run: list[Array]) -> list[Array]:
        sums = (np.add(*pair, dtype=float) for pair in zip(totals[count:], run[count:], strict=True))
        return [*map(np.fmax, totals[:count], run[:count]), *sums]

    totals = functools.reduce(accumulate, map(load(probe), track(feeds, "Measuring the ranges")))
    columns = (np.nan_to_num(total, posinf=0, neginf=0) for total in totals)
    ranges = [(-next(columns), next(columns)) for _ in tensors]
    for x, (low, high) in zip(tensors, ranges, strict=True):
        found.statistics[x] = Statistics(low, high, float(next(columns)) / len(feeds))
    for x, (low, high, size) in found.statistics.items():
        found.statistics[x] = Statistics(low.clip(network.lowest_needed(x, found.statistics)), high, size)
    found.sizes.update((layer.outputs[0], float(next(columns)) / len(feeds)) for layer in layers)
    for layer in layers:
        rows = max(next(columns).item(), 1)
        mean, covariance = next(columns) / rows, None
        if block := _block_size(layer):
            blocks = mean.reshape(-1, block, 1)
            covariance = next(columns) / rows - blocks * blocks.swapaxes(1, 2)
        found.moments[layer.outputs[0]] = Moments(mean, covariance)
    return found


def _emit_extremes(g: Helper, x: Value) -> list[Value]:
    """The minimum is negated, so that both accumulate as maxima."""
    return [-g.ReduceMin(x, [0, 2, 3], keepdims=0), g.ReduceMax(x, [0, 2, 3], keepdims=0)]


def _emit_sums(g: Helper, layer: Node, x: Value) -> list[Value]:
    """The number of rows or pixels, the sum of each channel, and the sums of the channels' products."""
    channels = g.Flatten(g.move_axis(x, 1 if layer.op_type == "Conv" else -1, 0), axis=1)
    sums = [g.dim(channels, 1), g.ReduceSum(channels, [1], keepdims=0)]
    if size := _block_size(layer):
        blocks = g.Reshape(channels, [_count_channels(layer) // size, size, g.dim(channels, 1)], allowzero=1)
        sums.append(g.MatMul(blocks, g.Transpose(blocks, perm=[0, 2, 1])))
    return sums


def _count_channels(layer: Node) -> int:
    return int(operands(layer)[1].dims[1 if layer.op_type == "Conv" else 0])


def _block_size(layer: Node) -> int | None:
    if layer.attrs.get("group", 1) != 1 or any(size != 1 for size in operands(layer)[1].dims[2:]):
        return None
    return next(size for size in range(_MAX_BLOCK, 0, -1) if _count_channels(layer) % size == 0)
