"""The parts of a Loop node, and which of its values differ between iterations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.unification import value_like
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import Dim
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.ir.op_classes import NONDETERMINISTIC, SHAPE_OPERANDS, SHAPE_READERS
from paddle2onnx_py.rewriter.matching import operands


class Carried(NamedTuple):
    start: Value  # the loop's input
    arg: Value  # the body's input
    result: Value  # the body's output
    final: Value  # the loop's output


class Scanned(NamedTuple):
    item: Value  # the body's output
    final: Value  # the loop's output


def body_of(loop: Node) -> Graph:
    return loop.graphs[0]


def carried_values(loop: Node) -> list[Carried]:
    body = body_of(loop)
    return list(map(Carried, operands(loop)[2:], body.inputs[2:], body.outputs[1:], loop.outputs))


def scanned_values(loop: Node) -> list[Scanned]:
    count = len(loop.inputs) - 2
    return list(map(Scanned, body_of(loop).outputs[1 + count :], loop.outputs[count:]))


def is_counted(loop: Node) -> bool:
    """Whether only the trip count ends the loop."""
    body, (count, condition) = body_of(loop), loop.inputs[:2]
    continues = body.outputs[0] is body.inputs[1] or is_true(body.outputs[0])
    return count is not None and is_true(condition) and continues


def is_true(condition: Value | None) -> bool:
    return condition is None or (condition.is_constant and bool(condition.array().all()))


def emit_loop(
    g: Helper, loop: Node, carried: Sequence[Carried], scanned: Sequence[Scanned], body: Graph | None = None
) -> dict[Value, Value]:
    """A loop like this one with other values. Returns its output for each `final`, which gives the type.

    `body` has the nodes, the first two inputs and the first output, if they are not the loop's own.
    """
    body = body or body_of(loop)
    body = Graph(
        [*body.inputs[:2], *(c.arg for c in carried)],
        list(body.nodes),
        [body.outputs[0], *(c.result for c in carried), *(s.item for s in scanned)],
    )
    finals = [*(c.final for c in carried), *(s.final for s in scanned)]
    outputs = [value_like(final, final.shape) for final in finals]
    g.append("Loop", [*loop.inputs[:2], *(c.start for c in carried)], outputs, body=body)
    return dict(zip(finals, outputs, strict=True))


def reads(node: Node) -> Iterator[Value]:
    """The node's inputs, and all that its graphs read."""
    yield from filter(None, node.inputs)
    for graph in node.graphs:
        yield from graph.outputs
        for inner in graph.nodes:
            yield from reads(inner)


def outer_values(parent: Node) -> list[Value]:
    """What a Loop or an If takes from the graphs around it."""
    nodes = [node for graph in parent.graphs for node in graph.walk()]
    inner = {x for node in nodes for x in node.outputs}
    inner.update(x for node in (parent, *nodes) for graph in node.graphs for x in graph.inputs)
    return [x for x in dict.fromkeys(reads(parent)) if x not in inner]


def read_size(g: Helper, size: Dim, values: Iterable[Value]) -> Value | None:
    """The size as a vector of length 1, if it is static, or one of the values has it or holds it."""
    if isinstance(size, int):
        return g.vector([size])
    for x in values:
        if size in (x.shape or ()) and not x.is_sequence:
            return g.dim(x, x.dims.index(size))
        if size in (held := x.shape_values or ()):
            return g.slice(g.vector(x), 0, held.index(size), held.index(size) + 1)
    return None


def zeros_before_loop(g: Helper, loop: Node, like: Value, *leading: Value) -> Value | None:
    """Zeros in the shape of a value of the body, if that is known before the loop."""
    if like.shape is None or like.is_sequence:
        return None
    outer = outer_values(loop)
    sizes = [found for size in like.shape if (found := read_size(g, size, outer))]
    return g.full([*leading, *sizes], 0, like.dtype) if len(sizes) == like.rank else None


def shape_operands(node: Node) -> list[Value]:
    if node.op_type == "Loop":
        return list(filter(None, node.inputs[:1])) if scanned_values(node) else []
    if node.op_type == "If":
        pairs = zip(*(branch.outputs for branch in node.graphs), strict=True)
        return operands(node)[:] if any(a.shape is None or a.shape != b.shape for a, b in pairs) else []
    return list(filter(None, node.inputs[SHAPE_OPERANDS.get(node.op_type, slice(0))]))


def add_dependents(values: set[Value], nodes: Iterable[Node]) -> None:
    """Add what the nodes compute from the elements of these values, or at random."""
    for node in nodes:
        for graph in node.graphs:
            add_dependents(values, graph.nodes)
        depends = node.op_type not in SHAPE_READERS and not values.isdisjoint(node.inputs)
        depends |= any(not values.isdisjoint(graph.outputs) for graph in node.graphs)
        if depends or node.op_type in NONDETERMINISTIC:
            values.update(node.outputs)
            if node.op_type == "Loop" and not values.issuperset(body_of(node).inputs):
                values.update(body_of(node).inputs)
                add_dependents(values, body_of(node).nodes)


def explain_varying_shape(loop: Node) -> str | None:
    """Why a tensor of the loop may have another shape in each iteration."""
    for c in carried_values(loop):
        if not _keeps_shape(c, loop):
            return f"the shape of a value that the loop carries can change from {_sizes(c.start)}"
    body = body_of(loop)
    add_dependents(varying := set(body.inputs), body.nodes)
    for node in body.walk():
        if not varying.isdisjoint(shape_operands(node)):
            where = f" at {node.origin.location}" if node.origin else ""
            return f"the result of the {node.op_type}{where} can have another shape in each iteration"
    return None


def _keeps_shape(c: Carried, loop: Node) -> bool:
    """Axes of the model's inputs that are broadcast together count as equal. The runtime checks that."""
    if any(x.shape is None for x in c) or not c.start.rank == c.arg.rank == c.result.rank:
        return False
    others = {size for other in carried_values(loop) for size in other.arg.shape or ()}
    return all(
        start == arg == result
        or (
            dims.is_name(start)
            and isinstance(result, str)
            and arg in (parts := dims.broadcast_operands(result))
            and all(dims.is_name(part) or part in others for part in parts)
        )
        for start, arg, result in zip(c.start.dims, c.arg.dims, c.result.dims, strict=True)
    )


def _sizes(x: Value) -> str:
    return "its first one" if x.shape is None else str([n if isinstance(n, int) else -1 for n in x.shape])
