"""Propagate given input sizes through a graph, up to the first constraint that they violate."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import Dim
from paddle2onnx_py.ir.dtypes import INT64
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.verification.inputs.constraints import Constraint, constraints_of

# An axis that these ops leave with one element hides most faults along it.
_NEED_SEVERAL = frozenset({"AveragePool", "Conv", "LogSoftmax", "MaxPool", "Softmax"})


class Conflict(NamedTuple):
    position: tuple[int, int]  # of the node in the graph, and of the constraint in the node
    node: Node
    constraint: Constraint


@dataclass
class Propagation:
    """`nodes` have their static shapes. The branches, and one iteration of each loop, are inlined."""

    inputs: Sequence[Value]
    nodes: list[Node] = field(default_factory=list)
    conflict: Conflict | None = None

    def count_elements(self) -> int:
        """Of all the tensors whose sizes are known."""
        tensors = (*self.inputs, *(x for node in self.nodes for x in node.outputs))
        return sum(size for x in tensors if isinstance(size := dims.product(x.shape or ()), int))


class _ConflictError(Exception):
    pass


class Propagator:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._positions = {node: position for position, node in enumerate(graph.walk())}
        self.visits = 0  # of nodes, in all runs

    def run(self, inputs: Sequence[Value], ignored: Collection[Node] = ()) -> Propagation:
        """The constraints of the `ignored` nodes are not checked."""
        self._ignored = ignored
        self._values: dict[Value | None, Value] = {}
        self._sizes: dict[Dim, Dim] = {}
        with Helper() as self._g:
            result = Propagation(inputs, self._g.nodes)
            try:
                self._visit_graph(self._graph, inputs)
            except _ConflictError as error:
                (result.conflict,) = error.args
        return result

    def _visit_graph(self, graph: Graph, args: Iterable[Value | None]) -> list[Value]:
        self._bind(graph.inputs, args)
        for node in graph.nodes:
            self.visits += 1
            inputs = list(map(self._values.get, node.inputs, node.inputs))
            typed = replace(node, inputs=inputs, outputs=list(map(self._substitute, node.outputs)))
            constraints = list(constraints_of(typed))
            self._check(node, constraints, 0)
            outputs = typed.outputs if any(map(Constraint.is_violated, constraints)) else self._infer(typed)
            self._check(node, self._require_elements(node, outputs), len(constraints))
            self._bind(node.outputs, outputs)
        return [self._values.get(x, x) for x in graph.outputs]

    def _infer(self, node: Node) -> list[Value]:
        first = node.inputs[0] if node.inputs else None
        if node.op_type == "If" and first and first.is_constant:
            return self._visit_graph(node.attrs["then_branch" if first.array().any() else "else_branch"], ())
        for graph in node.graphs:
            self._visit_graph(
                graph,
                [self._count_iterations(node), None, *node.inputs[2:]] if node.op_type == "Loop" else (),
            )
        if not (node.graphs or node.domain or any(x.is_sequence for x in node.outputs)):
            try:
                inferred = self._g.emit_many(node.op_type, len(node.outputs), *node.inputs, **node.attrs)
            except (UnsupportedError, ArithmeticError, LookupError, ValueError):
                pass  # Paddle will tell whether the sizes are wrong
            else:
                for new, old in zip(inferred, node.outputs, strict=True):
                    new.shape = old.shape if new.shape is None else new.shape
                return inferred
        return self._g.append(node.op_type, node.inputs, node.outputs, node.domain)

    def _count_iterations(self, loop: Node) -> Value | None:
        """A scalar that stands for each iteration's number, unless a condition may end the loop early."""
        limit, condition, *_ = loop.inputs
        if limit is None or (condition is not None and not condition.is_constant):
            return None
        return self._g.append("Range", [self._g.constant(0), limit, self._g.constant(1)], [Value(INT64, ())])[
            0
        ]

    def _bind(self, olds: Iterable[Value], news: Iterable[Value | None]) -> None:
        for old, new in zip(olds, news, strict=False):
            if new is not None:
                self._values[old] = new
                pairs = zip(old.shape or (), new.shape or (), strict=False)
                self._sizes.update((a, b) for a, b in pairs if isinstance(a, str) and isinstance(b, int))

    def _substitute(self, x: Value) -> Value:
        shape = x.shape and tuple(self._sizes.get(size, size) for size in x.shape)
        return Value(x.dtype, shape, is_sequence=x.is_sequence)

    def _require_elements(self, node: Node, outputs: list[Value]) -> Iterable[Constraint]:
        """These are not needed for a valid run, but for one that shows something."""
        for old, new in zip(node.outputs, outputs, strict=True):
            for axis, (symbol, size) in enumerate(zip(old.shape or (), new.shape or (), strict=False)):
                if isinstance(symbol, str) and symbol not in self._sizes:
                    yield Constraint(size, ">=", 2 if axis > 1 and node.op_type in _NEED_SEVERAL else 1)

    def _check(self, node: Node, constraints: Iterable[Constraint], start: int) -> None:
        for number, constraint in enumerate(() if node in self._ignored else constraints, start):
            if constraint.is_violated():
                raise _ConflictError(Conflict((self._positions[node], number), node, constraint))
