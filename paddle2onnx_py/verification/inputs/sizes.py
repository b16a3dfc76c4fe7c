"""Find sizes for the dynamic axes of a graph's inputs, near the ones that are wanted.

Axes that the graph requires to be equal share one variable. So does each element of an integer input that
decides a shape. A local search then repairs one violated constraint after another.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from paddle2onnx_py.helper import Helper, shape_values
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import Dim
from paddle2onnx_py.ir.dtypes import is_integer
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.ir.op_classes import SHAPE_OPERANDS, op_types
from paddle2onnx_py.verification.inputs.constraints import constraints_of
from paddle2onnx_py.verification.inputs.propagation import Conflict, Propagation, Propagator

Assignment: TypeAlias = dict[Dim, int]

_SIZE_OPERANDS = {**SHAPE_OPERANDS, "Loop": slice(1)} | dict.fromkeys(
    ["Compress", "NonZero", "Unique"], slice(0)
)
_SIZE_ARITHMETIC = op_types("""Add Cast Clip Concat Div Flatten Gather Identity Max Min Mod Mul Neg ReduceMax
    ReduceProd ReduceSum Reshape Slice Split Squeeze Sub Unsqueeze Where""")
_MAX_SIZE_ELEMENTS = 8
_MAX_VISITS = 60_000  # of nodes, in one search
_MAX_SIZE, _MAX_ELEMENTS = 1 << 18, 1 << 26  # of a variable, and of an input


class Variable(NamedTuple):
    inputs: set[Value]
    axis: int | None  # its lowest position in any shape, or None for an element of an input
    order: int = 0  # among the elements, or the inner dynamic axes, of one input
    inner_axes: int = 1  # how many that input has


class SizeSolver:
    """Each dynamic input axis of the graph must have a name."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._propagator = graph, Propagator(graph)
        self._classes = _unify_axes(graph)
        self._sources = _find_sources(graph)
        self._stays_empty: set[Node] = set()  # the nodes with an empty result that no size has filled
        self._elements = {
            x: [dims.fresh() for _ in range(_count_columns(x))] for x in _find_size_inputs(graph)
        }
        self.variables: dict[Dim, Variable] = {}
        for x in graph.inputs:
            dynamic = {axis: size for axis, size in enumerate(self._shape(x)) if isinstance(size, str)}
            inner = [axis for axis in dynamic if axis]
            for axis, name in dynamic.items():
                found = Variable({x}, axis, inner.index(axis) if axis else 0, len(inner))
                known = self.variables.setdefault(name, found)
                best = min(known, found, key=lambda each: (each.axis, -each.inner_axes))
                self.variables[name] = best._replace(inputs=known.inputs | {x})
            self.variables |= {
                name: Variable({x}, None, n) for n, name in enumerate(self._elements.get(x, ()))
            }

    def solve(self, wanted: Assignment) -> Propagation:
        """A constraint that nothing repairs is left to Paddle: it may stand in a branch that does not run."""
        ignored = set(self._stays_empty)
        budget = self._propagator.visits + _MAX_VISITS
        sizes, best = wanted, self._propagate(wanted, ignored)
        while (conflict := best.conflict) and self._propagator.visits < budget:
            for moved in self._propose(sizes, conflict):
                result = self._propagate(moved, ignored)
                if _progress(result) > _progress(best):
                    sizes, best = moved, result
                if not best.conflict or self._propagator.visits > budget:
                    break
            if best.conflict is conflict:
                ignored.add(conflict.node)
                if conflict.constraint.size == 0:
                    self._stays_empty.add(conflict.node)
                best = self._propagate(sizes, ignored)
        return self._propagate(sizes, set(self._graph.walk())) if best.conflict else best

    def _shape(self, x: Value) -> list[Dim]:
        return [self._classes.get(size, size) for size in x.shape or ()]

    def _static_shape(self, x: Value, sizes: Mapping[Dim, int]) -> tuple[int, ...]:
        return tuple(size if isinstance(size, int) else sizes[size] for size in self._shape(x))

    def _propagate(self, sizes: Assignment, ignored: set[Node]) -> Propagation:
        inputs = []
        for x in self._graph.inputs:
            shape = self._static_shape(x, sizes)
            if x in self._elements:
                row = [sizes[name] for name in self._elements[x]]
                row += [(row[0] + 1) // 2] * (len(row) == 1)  # lengths differ within a batch
                inputs.append(Helper().constant(np.resize(row, shape).astype(x.dtype)))
            else:
                inputs.append(Value(x.dtype, shape))
        return self._propagator.run(inputs, ignored)

    def _propose(self, sizes: Assignment, conflict: Conflict) -> Iterator[Assignment]:
        """Changes of one variable that the conflict depends on, and of all of them. Small ones come first."""
        sources = self._sources[conflict.node]
        names = [name for name, variable in self.variables.items() if variable.inputs & sources]
        size, relation, other = conflict.constraint
        inner = [name for name in names if self.variables[name].axis != 0]
        options = {
            name: _neighbors(sizes[name], int(size), relation, int(other), name in inner) for name in names
        }
        moves = [{name: new} for name in names for new in options[name]]
        moves += (dict(zip(inner, row, strict=True)) for row in zip(*map(options.get, inner), strict=True))

        def distance(move: Assignment) -> float:
            """Samples are compared as a batch, so its size is the last thing to change."""
            return max(
                abs(math.log(new / sizes[name])) + 9 * (name not in inner) for name, new in move.items()
            )

        valid = (move for move in moves if move and all(0 < new <= _MAX_SIZE for new in move.values()))
        for moved in {
            tuple((sizes | move).values()): sizes | move for move in sorted(valid, key=distance)
        }.values():
            elements = (math.prod(self._static_shape(x, moved)) for x in self._graph.inputs)
            if moved != sizes and max(elements) <= _MAX_ELEMENTS:
                yield moved


def _progress(result: Propagation) -> tuple[float, ...]:
    return result.conflict.position if result.conflict else (math.inf,)


def _neighbors(value: int, size: int, relation: str, other: int, may_overshoot: bool) -> list[int]:
    """Values that repair the constraint if `size` or `other` is linear or periodic in the variable."""
    gap, size, other = other - size, max(size, 1), max(other, 1)
    linear = [value + gap, value - gap, -(-value * other // size), value * size // other]
    if relation == ">=":
        larger = [2 * linear[2], *(value * factor for factor in (2, 4, 16, 64))]
        return [*linear, *larger] if may_overshoot else linear
    periods = (2, 8, 32, 64, 128, *(other // math.gcd(size, other) * step for step in (1, 8, 32)))
    return [*linear, *(-(-value // period) * period for period in periods), value // 32 * 32 + 1]


def _unify_axes(graph: Graph) -> dict[Dim, Dim]:
    """For each axis name, the number or the other name that it must equal. Broadcast axes are made equal."""
    parents: dict[Dim, Dim] = {}

    def find(size: Dim) -> Dim:
        while size in parents:
            size = parents[size]
        return size

    for node in _unconditional_nodes(graph):
        for size, relation, other in constraints_of(node):
            if relation == "==" or (relation == "broadcasts with" and 1 not in (size, other)):
                sizes = (find(part) for x in (size, other) for part in _broadcast_parts(x))
                for name in (
                    roots := sorted(set(sizes), key=lambda x: (isinstance(x, str), not dims.is_name(x), x))
                )[1:]:
                    if isinstance(name, str) and roots[0] != 0:
                        parents[name] = roots[0]
    return {name: find(name) for name in parents}


def _broadcast_parts(size: Dim) -> tuple[Dim, ...]:
    return dims.broadcast_operands(size) if isinstance(size, str) else (size,)


def _unconditional_nodes(graph: Graph) -> Iterator[Node]:
    for node in graph.nodes:
        yield node
        if node.op_type == "Loop":
            yield from _unconditional_nodes(node.graphs[0])


def _find_sources(graph: Graph) -> dict[Node, set[Value]]:
    """The inputs that each node depends on."""
    of_value: dict[Value | None, set[Value]] = defaultdict(set, {x: {x} for x in graph.inputs})
    of_node = {}
    for node in graph.walk():
        read = (x for inner in Graph(nodes=[node]).walk() for x in inner.inputs)
        of_node[node] = set().union(*(of_value[x] for x in read))
        of_value.update(
            dict.fromkeys([*node.outputs, *(x for body in node.graphs for x in body.inputs)], of_node[node])
        )
    return of_node


def _find_size_inputs(graph: Graph) -> list[Value]:
    """The small integer inputs whose values decide a shape or a number of iterations."""
    sizes: set[Value | None] = set()
    for node in reversed(list(graph.walk())):
        sizes.update(node.inputs[_SIZE_OPERANDS.get(node.op_type, slice(0))])
        if node.op_type in _SIZE_ARITHMETIC and not sizes.isdisjoint(node.outputs):
            sizes.update(node.inputs[:1] if node.op_type == "Gather" else node.inputs)
    return [x for x in graph.inputs if x in sizes and is_integer(x.dtype) and _is_small(x)]


def _is_small(x: Value) -> bool:
    rows, columns = (x.shape or ())[:-1], (x.shape or (1,))[-1]
    return len(rows) <= 1 and (columns <= _MAX_SIZE_ELEMENTS if isinstance(columns, int) else not rows)


def _count_columns(x: Value) -> int:
    return len(shape_values.of_value(Value(x.dtype, (x.shape or ())[-1:])) or [0])
