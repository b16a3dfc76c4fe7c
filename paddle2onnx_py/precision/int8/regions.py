"""The parts of a graph that run in integers, and an estimate of the time that this saves.

Times are in float multiply-adds. They are estimated and not measured, so that the same inputs always give
the same file.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from paddle2onnx_py.ir.dtypes import FLOAT32, Array
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.precision.int8.plan import Statistics
from paddle2onnx_py.precision.int8.weights import channel_axes
from paddle2onnx_py.rewriter.matching import operands, optional_input, producer, scalar_value

SAVED_SHARE = 0.6  # of a dense layer's time
_MIN_CHANNELS = 16  # with fewer, integer kernels are no faster
_SLOW_KERNEL_COST = 20  # for each element of the result of such a convolution, or of a depthwise one
_BOUNDARY_COST = 35  # for each element that is scaled, converted, and put in another layout
_CALL_COST = 300_000  # for the few nodes that do so


class Regions(NamedTuple):
    """The nodes that run in integers, each with the tensor that it writes: its own, or its activation's."""

    results: dict[Node, Value]
    entries: list[Value]  # float tensors that they read
    exits: list[Value]  # results that float nodes read


class Network:
    """The main graph, as the search for regions needs it."""

    def __init__(self, graph: Graph) -> None:
        self._users: dict[Value | None, list[Node | None]] = defaultdict(list)
        returned = [x for node in graph.walk() for nested in node.graphs for x in nested.outputs]
        for x in [*graph.outputs, *returned]:
            self._users[x].append(None)
        for node in graph.walk():
            for x in filter(None, node.inputs):
                self._users[x].append(node)
        # All that could run in integers.
        self.results = {node: self._after_activation(node) for node in graph.nodes if _has_kernel(node)}
        self.convolutions = [node.outputs[0] for node in self.results if node.op_type == "Conv"]

    def find_regions(self, layers: Collection[Value]) -> Regions:
        """An Add or a MaxPool joins the convolutions in `layers` if it lies between integer tensors."""
        read = {activations(x.node)[0] for x in layers if x.node}
        results, written = {}, set[Value]()
        for node, result in self.results.items():
            inputs = set(activations(node))
            if node.outputs[0] in layers or (node.op_type != "Conv" and _can_join(inputs, written, read)):
                results[node] = result
                written.add(result)
        for node, result in reversed(list(results.items())):
            if node.op_type != "Conv" and not any(user in results for user in self._users[result]):
                del results[node]
                written.remove(result)
        entries = {x: None for node in results for x in activations(node) if x not in written}
        exits = {x: None for x in results.values() if any(user not in results for user in self._users[x])}
        return Regions(results, list(entries), list(exits))

    def find_groups(self, layers: Collection[Value]) -> list[set[Value]]:
        """The layers, grouped by the integer tensors that connect them."""
        regions = self.find_regions(layers)
        groups = connect([*activations(node), result] for node, result in regions.results.items())
        found: dict[Value, set[Value]] = defaultdict(set)
        for node, result in regions.results.items():
            found[groups[result][0]].add(node.outputs[0])
        return list(found.values())

    def estimate_saving(self, layers: Collection[Value], statistics: Mapping[Value, Statistics]) -> float:
        regions = self.find_regions(layers)
        saved = sum(_estimate_saving(node, statistics[x].size) for node, x in regions.results.items())
        boundaries = [*regions.entries, *regions.exits]
        return saved - sum(statistics[x].size * _BOUNDARY_COST + _CALL_COST for x in boundaries)

    def lowest_needed(self, x: Value, statistics: Mapping[Value, Statistics]) -> Array | float:
        """An activation gives 0 for all values below this, so a quantizer need not tell them apart."""
        match self._users[x]:
            case [Node(op_type="HardSwish")]:
                return -3
            case [Node(op_type="Add") as add] if producer(self.results.get(add), "Relu"):
                (other,) = set(operands(add)) - {x}
                return -statistics[other].high.clip(0)
        return -math.inf

    def _after_activation(self, node: Node) -> Value:
        """An unsigned quantizer does the work of a ReLU, with or without an upper limit."""
        match self._users[node.outputs[0]]:
            case [Node(op_type="Relu", domain="") as user] if node.op_type != "MaxPool":
                return user.outputs[0]
            case [Node(op_type="Clip", domain="") as user] if node.op_type == "Conv" and _is_relu6(user):
                return user.outputs[0]
        return node.outputs[0]


def activations(node: Node) -> list[Value]:
    """The inputs of an integer node that are computed."""
    return operands(node)[: 2 if node.op_type == "Add" else 1]


def connect(links: Iterable[list[Value]]) -> dict[Value, list[Value]]:
    """For each tensor, its connected component. The tensors of one component share one list."""
    groups: dict[Value, list[Value]] = {}
    for first, *others in links:
        group = groups.setdefault(first, [first])
        for x in others:
            if (merged := groups.get(x, [x])) is not group:
                group += merged
                groups.update(dict.fromkeys(merged, group))
    return groups


def _can_join(inputs: set[Value], written: set[Value], read: set[Value]) -> bool:
    return not written.isdisjoint(inputs) and all(x in written or x in read for x in inputs)


def _has_kernel(node: Node) -> bool:
    if node.domain or node.op_type not in ("Add", "Conv", "MaxPool") or len(node.outputs) != 1:
        return False
    shapes = [x.shape if x.dtype == FLOAT32 and not x.is_constant else None for x in activations(node)]
    if not all(shape and len(shape) == 4 and isinstance(shape[1], int) for shape in shapes):
        return False
    if node.op_type == "Conv":
        bias = optional_input(node, 2)
        return bool(channel_axes(node)) and (bias is None or bias.is_constant)
    return len({shape[1] for shape in shapes if shape}) == 1


def _is_relu6(clip: Node) -> bool:
    low, high = (scalar_value(optional_input(clip, position)) for position in (1, 2))
    return low == 0 and high is not None and high > 0


def _estimate_saving(node: Node, result_size: float) -> float:
    if node.op_type != "Conv":
        return 0
    _, channels, *kernel = map(int, operands(node)[1].dims)
    if channels >= _MIN_CHANNELS:
        return SAVED_SHARE * result_size * channels * math.prod(kernel)
    return -result_size * (_SLOW_KERNEL_COST if channels == 1 else channels * math.prod(kernel))
