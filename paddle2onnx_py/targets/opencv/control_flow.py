"""Loops and branches as OpenCV 5 runs them. Its faults come from values that share a buffer.

It gives each value a buffer from a pool as it loads a file. An If does not copy a result: the result's buffer
takes over the memory of the branch's, for the life of the Net. A Loop with no iteration does the same with
its initial values. Unless that memory was the subgraph's alone, two live values of a later run then share it.
"""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.unification import value_like
from paddle2onnx_py.ir.dtypes import INT64
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.rewriter import Rules, rewrite
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared.loop_structure import body_of, outer_values, scanned_values

_IMAGE_RANK = 3  # the fewest axes of a tensor whose channels it packs in blocks


def guard_loops(graph: Graph, target: Target) -> None:
    """A loop with no iteration corrupts the next run, and leaves its scan outputs unset. An If skips it."""
    rules = Rules()
    rules.on("Loop", when=_has_no_sequences)(_guard)
    rewrite(graph, rules, target)


def _guard(g: Helper, loop: Node, count: Value | None, condition: Value, *initial: Value) -> list[Value]:
    def run() -> list[Value]:
        results = [value_like(y, y.shape) for y in loop.outputs]
        return g.append("Loop", [count, g.constant(True), *initial], results, **loop.attrs)

    def skip() -> list[Value]:
        return [*initial, *(_empty_like(g, scanned.final) for scanned in scanned_values(loop))]

    return g.branch(condition if count is None else g.And(condition, g.Greater(count, 0)), run, skip)


def _empty_like(g: Helper, scanned: Value) -> Value:
    sizes = [size if isinstance(size, int) else 0 for size in scanned.dims[1:]]
    return g.constant(np.zeros([0, *sizes], scanned.dtype))


def with_first_iteration(composite: Callable[..., Any]) -> Callable[..., Any]:
    """The loops of NMS can run once with no candidate, and so need no guard."""

    def emit(g: Helper, *operands: Any, **attrs: Any) -> Any:
        start, results = len(g.nodes), composite(g, *operands, **attrs)
        for node in Graph(nodes=g.nodes[start:]).walk():
            if node.op_type == "Loop" and node.inputs[0] is None:
                node.inputs[1] = g.constant(True)
        return results

    return emit


def isolate_subgraphs(graph: Graph, target: Target) -> None:
    """Let each If and Loop share no buffer with the graph around it."""
    if not any(node.graphs for node in graph.nodes):
        return
    with Helper(target) as g:
        size = _size(g, graph.inputs[0] if graph.inputs else g.constant(0))
    graph.nodes[:0] = g.nodes
    rules = Rules()
    rules.on("If", "Loop", when=_has_no_sequences)(_Isolation(size).isolate)
    rewrite(graph, rules, target)


class _Isolation:
    def __init__(self, size: Value) -> None:
        self._size = size  # a number that it cannot fold
        self._serial_numbers = itertools.count(1)

    def isolate(self, g: Helper, node: Node, *inputs: Value | None) -> list[Value]:
        """A subgraph takes the buffer of an outer value that it is the last to read.

        So it reads copies, whose sizes are read again after it. Even an input of the model is copied, as it
        has a buffer once it is packed in blocks. A Loop fails if a result is the model's output.
        """
        for graph in node.graphs:
            with g.extending(graph):
                graph.outputs = [self._copy(g, x) if _is_unsafe_result(node, x) else x for x in graph.outputs]
        if node.op_type == "Loop":
            _make_iteration_scalar(g, body_of(node))
            inputs = (*inputs[:2], *(x and self._copy(g, x) for x in inputs[2:]))  # it overwrites them
        captured = outer_values(dataclasses.replace(node, inputs=[]))
        copies = {x: self._copy(g, x) for x in captured if not (x.is_constant or x.is_sequence)}
        _substitute(node, copies)
        results = g.append(node.op_type, inputs, [value_like(y, y.shape) for y in node.outputs], **node.attrs)
        sizes = [_size(g, x) for x in copies.values()]
        return [self._copy(g, y, *sizes) for y in results]

    def _copy(self, g: Helper, x: Value, *sizes: Value) -> Value:
        """It folds constants and merges equal nodes. So each copy is a Slice to a computed end of its own."""
        end = g.vector(sum(sizes, self._size) + next(self._serial_numbers))
        row, zero = g.Unsqueeze(x, [0]), g.vector([0])
        return g.Squeeze(g.append("Slice", [row, zero, end, zero], [value_like(row, row.shape)])[0], [0])


def _is_unsafe_result(parent: Node, x: Value) -> bool:
    """A branch may return a constant, which is then overwritten. A body may leave an image in blocks."""
    return parent.op_type == "If" or x.shape is None or x.rank >= _IMAGE_RANK


def _has_no_sequences(g: Helper, node: Node) -> bool:
    return not any(y.is_sequence for y in node.outputs)


def _size(g: Helper, x: Value) -> Value:
    """A node, even where the size is static."""
    return g.append("Size", [x], [Value(INT64, ())])[0]


def _substitute(parent: Node, copies: dict[Value, Value]) -> None:
    for graph in parent.graphs:
        graph.outputs = [copies.get(x, x) for x in graph.outputs]
        for node in graph.nodes:
            node.inputs = [x and copies.get(x, x) for x in node.inputs]
            _substitute(node, copies)


def _make_iteration_scalar(g: Helper, body: Graph) -> None:
    """It gives the iteration number as a matrix."""
    scalar, body.inputs[0] = body.inputs[0], Value(INT64, ())
    with g.subgraph() as start:
        g.append("Reshape", [body.inputs[0], g.vector([])], [scalar])
    body.nodes[:0] = start.nodes
