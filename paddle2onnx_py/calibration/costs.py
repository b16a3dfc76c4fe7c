"""Estimate the time and the size of a quantized model."""

from dataclasses import replace

from paddle2onnx_py.calibration.statistics import Observations
from paddle2onnx_py.ir.graph import Graph, Value
from paddle2onnx_py.precision.int8.plan import Plan
from paddle2onnx_py.precision.int8.regions import SAVED_SHARE, Network
from paddle2onnx_py.precision.int8.weights import channel_axes, count_weights, find_large_layers
from paddle2onnx_py.rewriter.matching import operands

_ROWS_IN_A_LOOP = 32  # the assumed work of a layer that calibration cannot observe


class CostModel:
    def __init__(self, graph: Graph, network: Network, observed: Observations) -> None:
        self._network, self._statistics = network, observed.statistics
        self._convolutions = frozenset(network.convolutions)
        self._large = frozenset(node.outputs[0] for node in find_large_layers(graph))
        layers = [node for node in graph.walk() if channel_axes(node)]
        self.weights = {node.outputs[0]: count_weights(node) for node in layers}  # in running order
        self._work: dict[Value, float] = {}  # multiply-adds
        for node in layers:
            if node.op_type in ("Conv", "Gemm", "MatMul"):
                y, channels = node.outputs[0], int(operands(node)[1].dims[channel_axes(node)[1]])
                self._work[y] = observed.sizes.get(y, _ROWS_IN_A_LOOP * channels) / channels * self.weights[y]

    def estimate_time(self, plan: Plan) -> float:
        products = plan.integer - self._convolutions
        saved = SAVED_SHARE * sum(work for x, work in self._work.items() if x in products)
        saved += self._network.estimate_saving(plan.integer & self._convolutions, self._statistics)
        return 1 + sum(self._work.values()) - saved

    def estimate_size(self, plan: Plan) -> int:
        return 4 * sum(self.weights.values()) - 3 * sum(self.weights[x] for x in plan.integer | plan.stored)

    def demote(self, plan: Plan, layers: set[Value]) -> Plan:
        """A large layer goes from integers to 8-bit weights, and from there to floats."""
        stored = (plan.stored - layers) | (layers & plan.integer & self._large)
        return replace(plan, integer=plan.integer - layers, stored=stored)

    def prune(self, plan: Plan) -> Plan:
        """Demote the convolutions, and the groups of them, that save no time."""
        before, time = None, self.estimate_time(plan)
        while before is not plan:
            before, layers = plan, plan.integer & self._convolutions
            for part in [*({x} for x in self.weights if x in layers), *self._network.find_groups(layers)]:
                other = self.demote(plan, part & plan.integer)
                if part & plan.integer and (other_time := self.estimate_time(other)) <= time:
                    plan, time = other, other_time
        return plan
