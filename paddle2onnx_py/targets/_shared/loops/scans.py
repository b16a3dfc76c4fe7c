"""Scan outputs of a loop that can end early, as buffers that it carries."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.unification import value_like
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.rewriter import Rules, rewrite
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared.loop_structure import (
    Carried,
    body_of,
    carried_values,
    emit_loop,
    is_counted,
    scanned_values,
    zeros_before_loop,
)
from paddle2onnx_py.targets._shared.loops.affine import AffineForms
from paddle2onnx_py.targets._shared.loops.induction import Induction


def buffer_scan_outputs(graph: Graph, target: Target) -> None:
    forms, rules = AffineForms(graph), Rules()

    @rules.on("Loop", when=lambda g, loop: bool(scanned_values(loop)) and not is_counted(loop))
    def buffer(g: Helper, loop: Node, *inputs: Value | None) -> list[Value] | None:
        if not (capacity := Induction(g, loop, forms).max_iterations):
            return None
        items = [s.item for s in scanned_values(loop)]
        buffers = [zeros for item in items if (zeros := zeros_before_loop(g, loop, item, capacity))]
        return _write_to_buffers(g, loop, items, buffers) if len(buffers) == len(items) else None

    rewrite(graph, rules, target)


def _write_to_buffers(g: Helper, loop: Node, items: list[Value], buffers: list[Value]) -> list[Value]:
    old, starts = body_of(loop), [g.constant(0), *buffers]
    body = Graph(old.inputs, list(old.nodes), old.outputs)
    count, *args = (value_like(start, start.shape) for start in starts)
    with g.extending(body):
        results = [count + 1] + [
            g.ScatterND(arg, g.Reshape(count, [1, 1]), g.Unsqueeze(item, [0]))
            for arg, item in zip(args, items, strict=True)
        ]
    added = list(map(Carried, starts, [count, *args], results, [count, *args]))
    outputs = emit_loop(g, loop, [*carried_values(loop), *added], [], body)
    scanned = [g.slice(outputs[arg], 0, 0, outputs[count]) for arg in args]
    return [*(outputs[c.final] for c in carried_values(loop)), *scanned]
