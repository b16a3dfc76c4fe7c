"""Measure how much the quantization of some layers changes the model's results."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from paddle2onnx_py.calibration.trials import Feed, Probe, Trial
from paddle2onnx_py.ir.dtypes import FLOAT32, Array
from paddle2onnx_py.ir.graph import Graph, Value
from paddle2onnx_py.precision.int8.plan import Plan
from paddle2onnx_py.precision.int8.regions import Network
from paddle2onnx_py.precision.int8.weights import channel_axes

_FEEDS = 8


class HarmMeter:
    """Gives the squared relative error that a plan causes. The harms of several layers roughly add up."""

    def __init__(self, graph: Graph, load: Callable[[Plan, Probe], Trial], feeds: Sequence[Feed]) -> None:
        self._results, self._load = _find_last_layers(graph), load
        self._feeds = feeds[:: math.ceil(len(feeds) / _FEEDS)]

    def __call__(self, plan: Plan) -> float:
        return float(np.mean(list(map(_relative_error, self._run(plan), self._expected))))

    @functools.cached_property
    def _expected(self) -> list[Array]:
        return self._run(Plan())

    def _run(self, plan: Plan) -> list[Array]:
        runs = map(self._load(plan, lambda g, copies: [copies[x] for x in self._results]), self._feeds)
        return [np.concatenate(list(map(np.ravel, parts))) for parts in zip(*runs, strict=True)]


def _find_last_layers(graph: Graph) -> list[Value]:
    """Their results change smoothly, unlike those of an argmax or an NMS after them."""
    results, feed_a_layer, fused = [], set[Value | None](), Network(graph).results
    for node in reversed(graph.nodes):
        nodes = list(Graph(nodes=[node]).walk())
        if not (is_upstream := not feed_a_layer.isdisjoint(node.outputs)) and any(map(channel_axes, nodes)):
            tensors = [fused.get(node, x) for x in node.outputs if not x.is_sequence]
            results += [x for x in tensors if x.dtype == FLOAT32] or tensors
            is_upstream = True
        if is_upstream:
            feed_a_layer.update(x for inner in nodes for x in inner.inputs)
    return results


def _relative_error(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape or not expected.size:
        return float(actual.shape != expected.shape)
    error = np.mean(np.square(actual - expected, dtype=float)) / (expected.var(dtype=float) + 1e-30)
    return float(np.fmin(error, 1))
