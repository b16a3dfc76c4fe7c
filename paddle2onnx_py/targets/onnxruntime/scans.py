"""Shorter loop bodies. In a decoder, starting each node takes longer than its arithmetic."""

from collections import Counter

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.unification import value_like
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dtypes import BOOL
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.ir.op_classes import RESHAPES, op_types
from paddle2onnx_py.passes.hoist_invariants import runs_at_least_once
from paddle2onnx_py.rewriter import Rewriter, Rules, rewrite
from paddle2onnx_py.rewriter.matching import match_scalar_op, operands, producer, scalar_value
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared.loop_structure import (
    Carried,
    Scanned,
    body_of,
    carried_values,
    emit_loop,
    reads,
    scanned_values,
)

_ACTIVATIONS = op_types("Relu Sigmoid Tanh")
_cleanups, _scans = Rules(), Rules()


def shorten_loops(graph: Graph, target: Target) -> None:
    if any(node.op_type == "Loop" for node in graph.walk()):
        rewrite(graph, _cleanups, target)
        rewrite(graph, _scans, target)


@_cleanups.on("If")
def set_flag(g: Helper, node: Node, condition: Value) -> Value | None:
    """This is what `break` becomes: one branch sets a flag, and the other keeps it."""
    then, otherwise = node.attrs["then_branch"], node.attrs["else_branch"]
    if then.nodes or otherwise.nodes or len(node.outputs) > 1 or condition.shape != ():
        return None
    (raised,), (kept,) = then.outputs, otherwise.outputs
    is_flag = kept.dtype == BOOL and not kept.is_sequence and raised.shape == kept.shape
    return g.Or(condition, kept) if is_flag and scalar_value(raised) == 1 else None


def _runs_at_least_once(g: Helper, loop: Node) -> bool:
    return runs_at_least_once(loop)


@_cleanups.on("Loop", when=_runs_at_least_once)
def merge_copies(g: Rewriter, loop: Node, *inputs: Value | None) -> list[Value] | None:
    """A legacy program carries a result under each of its names, and the body reads only one of them."""
    kept = {c.result: c for c in carried_values(loop) if g.uses[c.arg]}
    copies = {
        c.final: kept[c.result].final for c in carried_values(loop) if not g.uses[c.arg] and c.result in kept
    }
    if not copies:
        return None
    outputs = emit_loop(
        g, loop, [c for c in carried_values(loop) if c.final not in copies], scanned_values(loop)
    )
    return [outputs[copies.get(x, x)] for x in loop.outputs]


@_scans.on("Loop", when=_runs_at_least_once)  # after no iteration, a scan output lacks its sizes
def scan_buffers(g: Rewriter, loop: Node, *inputs: Value | None) -> list[Value] | None:
    """A buffer that iteration i only writes position i of is a scan output, and is never copied."""
    writes = {c.final: write for c in carried_values(loop) if (write := _match_write(g, loop, c))}
    if not writes:
        return None
    sunk = {final: _split_head(loop, write) for final, write in writes.items()}
    items = {item: value_like(item, item.shape and (dims.fresh(), *item.shape)) for item, _ in sunk.values()}
    scanned = [*scanned_values(loop), *(Scanned(*pair) for pair in items.items())]
    outputs = emit_loop(g, loop, [c for c in carried_values(loop) if c.final not in writes], scanned)
    for c in carried_values(loop):
        if c.final in writes:
            item, head = sunk[c.final]
            axis, stacked = writes[c.final].attrs["axis"], _apply(g, head, outputs[items[item]])
            written = g.move_axis(
                stacked if stacked.rank == c.start.rank else g.Squeeze(stacked, [axis + 1]), 0, axis
            )
            outputs[c.final] = g.Concat(written, g.slice(c.start, axis, g.dim(stacked, 0)), axis=axis)
    return [outputs[x] for x in loop.outputs]


def _match_write(g: Rewriter, loop: Node, c: Carried) -> Node | None:
    write = producer(c.result, "ScatterElements")
    if not write or write.attrs.keys() != {"axis"} or g.uses[c.result] != [None] or c.arg.shape is None:
        return None
    buffer, indices, update = operands(write)
    axis = write.attrs["axis"]
    is_position = (
        update.shape == (*c.arg.dims[:axis], 1, *c.arg.dims[axis + 1 :]) and c.arg.shape == c.start.shape
    )
    is_unread = buffer is c.arg and g.uses[buffer] == [write]
    return write if is_position and is_unread and _is_iteration_number(loop, indices) else None


def _is_iteration_number(loop: Node, x: Value) -> bool:
    while node := producer(x, "Expand", *RESHAPES):
        x = operands(node)[0]
    counter = next((c for c in carried_values(loop) if c.arg is x), None)
    step = counter and match_scalar_op(counter.result, "Add")
    return bool(counter and step and step[0] is x and step[1] == 1 and scalar_value(counter.start) == 0)


def _split_head(loop: Node, write: Node) -> tuple[Value, list[Node]]:
    """The value to scan, and the dense layers after it, which can then take all iterations at once."""
    item, head = operands(write)[2], list[Node]()
    unsqueeze = producer(item, "Unsqueeze")
    if not unsqueeze or scalar_value(unsqueeze.inputs[1]) != write.attrs["axis"]:
        return item, head
    item, needed = operands(unsqueeze)[0], _count_uses(body_of(loop))
    while (node := producer(item, "Gemm", *_ACTIVATIONS)) and needed.get(item) == 1:
        if node.attrs or not all(x.is_constant for x in operands(node)[1:]):
            break
        item, head = operands(node)[0], [node, *head]
    return item, head


def _count_uses(body: Graph) -> dict[Value | None, int]:
    return Counter([*body.outputs, *(x for node in body.nodes for x in reads(node))])


def _apply(g: Helper, head: list[Node], x: Value) -> Value:
    for node in head:
        _, *parameters = operands(node)
        x = sum(parameters[1:], g.MatMul(x, parameters[0])) if parameters else g.emit(node.op_type, x)
    return x
