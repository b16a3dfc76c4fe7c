"""The state of a loop's body while it is written anew with padded tensors.

A padded axis keeps one size in all iterations. Its elements stand first, and the padding may hold anything.
If the new size is the constant 1, that one element stands for all of them, as in broadcasting.
"""

import dataclasses
from typing import TypeVar

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.sizes import Entry, align_to_axis
from paddle2onnx_py.ir.dims import Dim
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.targets._shared.loop_structure import add_dependents, read_size
from paddle2onnx_py.targets._shared.loops.affine import AffineForms
from paddle2onnx_py.targets._shared.loops.induction import Induction

_T = TypeVar("_T")


class CannotPadError(Exception):
    pass


def require(found: _T | None) -> _T:
    if not found:
        raise CannotPadError
    return found


class PaddedBody:
    """`body[x]` is the new value for an old one. Lengths and sizes are int64 vectors of length 1."""

    def __init__(self, g: Helper, forms: AffineForms, induction: Induction, outer: list[Value]) -> None:
        self.g, self.forms, self.induction = g, forms, induction
        self.lengths: dict[Dim, Value] = {}  # of each old size that varies
        self.capacities: dict[Dim, Value] = {}  # for those among them that a carried value must hold
        self._values: dict[Value, Value] = {}
        self._holders: dict[Dim | None, Value] = {
            size: x for x in outer for size in (*(x.shape_values or ()), *(x.shape or ()))
        }
        self._varying: set[Value] = set()
        self._seen_nodes = 0

    def __getitem__(self, x: Value) -> Value:
        return self._values.get(x, x)

    def enter(self, body: Graph) -> None:
        self._varying.update(body.inputs)

    def bind(self, old: Value, new: Value) -> None:
        self._values[old] = new
        for size in new.shape or ():
            self._holders.setdefault(size, new)

    def varies(self, new: Entry) -> bool:
        """Whether a new value can differ between iterations."""
        add_dependents(self._varying, self.g.nodes[self._seen_nodes :])
        self._seen_nodes = len(self.g.nodes)
        return new in self._varying

    def axes(self, x: Value) -> list[int]:
        """The axes of an old value that are padded."""
        return [axis for axis, size in enumerate(x.shape or ()) if size in self.lengths]

    def size(self, size: Dim) -> Value | None:
        """What an old size is in this iteration, if some tensor so far has it."""
        holders = [self._holders[size]] if size in self._holders else []
        return self.lengths.get(size) or read_size(self.g, size, holders)

    def length(self, x: Value, axis: int) -> Value:
        return self.lengths.get(x.dims[axis]) or self.g.dim(self[x], axis)

    def capacity(self, size: Dim) -> Value:
        """A size that is fixed, and never less than this old one."""
        return self.capacities.get(size) or require(self.induction.upper_bound(self.forms.of_size(size)))

    def read(self, new: Value, axis: int, positions: Value, *, is_filled: bool = False) -> Value:
        """A Gather that gives padding for positions outside the axis. With `is_filled`, it is not empty."""
        g = self.g
        if not (is_filled or (isinstance(size := new.dims[axis], int) and size)):
            zeros = g.full([g.dims(new, 0, axis), 1, g.dims(new, axis + 1)], 0, new.dtype)
            new = g.Concat(new, zeros, axis=axis)
        return g.Gather(new, g.Max(g.Min(positions, g.dim(new, axis) - 1), 0), axis=axis)

    def resize(self, new: Value, axis: int, size: Value) -> Value:
        is_same = size.shape_values == (new.dims[axis],)
        return new if is_same else self.read(new, axis, self.g.arange(size))

    def in_full(self, x: Value, axis: int) -> Value:
        """The new value, with a place of its own for each element of a padded axis."""
        return self.resize(self[x], axis, self.capacity(x.dims[axis])) if self[x].dims[axis] == 1 else self[x]

    def mask(self, new: Value, axis: int, length: Value, fill: float) -> Value:
        g = self.g
        is_real = align_to_axis(g, g.Less(g.arange(g.dim(new, axis)), length), axis, new.rank)
        return g.refine_shape(g.Where(is_real, new, g.constant(fill, new.dtype)), new.dims)

    def copy(self, node: Node) -> Node:
        """The same node on the new values."""
        graphs = {graph: self._copy_graph(graph) for graph in node.graphs}
        attrs = {name: graphs[a] if isinstance(a, Graph) else a for name, a in node.attrs.items()}
        inputs = [x and self[x] for x in node.inputs]
        copy = dataclasses.replace(node, inputs=inputs, attrs=attrs, graphs=tuple(graphs.values()))
        copy.outputs = [dataclasses.replace(x, node=copy) for x in node.outputs]
        self._values.update(zip(node.outputs, copy.outputs, strict=True))
        return copy

    def _copy_graph(self, graph: Graph) -> Graph:
        return Graph(graph.inputs, list(map(self.copy, graph.nodes)), [self[x] for x in graph.outputs])
