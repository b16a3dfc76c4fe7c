"""Record the ranges and the means of the activations.

The calibrators of `onnxruntime.quantization` keep one range for a whole tensor. Equalization and bias
correction need figures for each channel, so the graph itself reduces the tensors to those.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from paddle2onnx_py.calibration.trials import Feed, Probe, Trial
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.graph import Graph, Value
from paddle2onnx_py.precision.int8.plan import Statistics
from paddle2onnx_py.precision.int8.products import is_dense
from paddle2onnx_py.precision.int8.regions import Network, activations
from paddle2onnx_py.rewriter.matching import operands
from paddle2onnx_py.support.progress import track


class Observations(NamedTuple):
    statistics: dict[Value, Statistics]
    input_means: dict[Value, Array]  # of each layer
    sizes: dict[Value, float]  # of each layer's result


def observe(
    graph: Graph, network: Network, load: Callable[[Probe], Trial], feeds: Sequence[Feed]
) -> Observations:
    tensors = list({x: None for node, y in network.results.items() for x in [*activations(node), y]})
    layers = [node for node in graph.nodes if is_dense(node) or node.outputs[0] in network.convolutions]

    def probe(g: Helper, copies: Mapping[Value, Value]) -> list[Value]:
        outputs = []
        for x in map(copies.__getitem__, tensors):
            outputs += [reduce(x, [0, 2, 3], keepdims=0) for reduce in (g.ReduceMin, g.ReduceMax)] + [
                g.Size(x)
            ]
        for layer in layers:
            x = copies[operands(layer)[0]]
            others = [0, 2, 3] if layer.op_type == "Conv" else list(range(x.rank - 1))
            outputs += [
                g.ReduceMean(x, others, keepdims=0) if others else x,
                g.Size(copies[layer.outputs[0]]),
            ]
        return outputs

    found = Observations({}, {}, {})
    if not layers:
        return found
    run = load(probe)
    # A tensor that is empty for some feed gives figures that are not finite.
    columns = map(np.ma.masked_invalid, zip(*map(run, track(feeds, "Measuring the ranges")), strict=True))
    for x in tensors:
        low, high, size = next(columns).min(0), next(columns).max(0), next(columns).mean()
        found.statistics[x] = Statistics(low.filled(0), high.filled(0), float(size))
    for x, (low, high, size) in found.statistics.items():
        found.statistics[x] = Statistics(low.clip(network.lowest_needed(x, found.statistics)), high, size)
    for layer in layers:
        found.input_means[layer.outputs[0]] = next(columns).mean(0).filled(0)
        found.sizes[layer.outputs[0]] = float(next(columns).mean())
    return found
