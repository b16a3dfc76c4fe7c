"""Remove the carried values that a loop does not need, and replace the starts that it never reads."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.unification import value_like
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.rewriter import Rewriter, Rules
from paddle2onnx_py.rewriter.matching import scalar_value
from paddle2onnx_py.targets._shared.loop_structure import (
    Carried,
    body_of,
    carried_values,
    emit_loop,
    is_true,
    reads,
    scanned_values,
    zeros_before_loop,
)

rules, placeholder_rules = Rules(), Rules()


@rules.on("Loop")
def remove_dead_values(g: Rewriter, loop: Node, *inputs: Value | None) -> list[Value] | None:
    """A value is dead if no output that is in use depends on it, or if another one ends as the same."""
    carried, scanned = carried_values(loop), [s for s in scanned_values(loop) if g.uses[s.final]]
    live = _dependencies(loop, [*(c.result for c in carried if g.uses[c.final]), *(s.item for s in scanned)])
    kept = [c for c in carried if c.arg in live]
    twins = {c.result: c.final for c in kept} if _runs_at_least_once(loop) else {}
    kept += [c for c in carried if c.arg not in live and g.uses[c.final] and c.result not in twins]
    if len(kept) + len(scanned) in (0, len(loop.outputs)):
        return None
    outputs = emit_loop(g, loop, kept, scanned)
    outputs |= {c.final: outputs[twins[c.result]] for c in carried if c not in kept and c.result in twins}
    return [outputs.get(final, final) for final in loop.outputs]


def _dependencies(loop: Node, results: list[Value]) -> set[Value]:
    """What the condition and these results of the body depend on, in any iteration."""
    body = body_of(loop)
    live, count = {body.outputs[0], *results}, 0
    while len(live) > count:
        count = len(live)
        for node in reversed(body.nodes):
            if not live.isdisjoint(node.outputs):
                live.update(reads(node))
        live.update([c.result for c in carried_values(loop) if c.arg in live])
    return live


@placeholder_rules.on("Loop")
def reshape_unread_starts(g: Rewriter, loop: Node, *inputs: Value | None) -> list[Value] | None:
    """A variable that the body only writes starts as a placeholder, whose shape is not that of its values."""
    if not _runs_at_least_once(loop):
        return None
    read, carried = set(reads(loop)), carried_values(loop)
    reshaped = [c if c.arg in read else _start_as_zeros(g, loop, c) for c in carried]
    if reshaped == carried:
        return None
    return list(emit_loop(g, loop, reshaped, scanned_values(loop)).values())


def _start_as_zeros(g: Helper, loop: Node, c: Carried) -> Carried:
    if c.start.shape == c.result.shape or not (zeros := zeros_before_loop(g, loop, c.result)):
        return c
    return Carried(zeros, value_like(zeros, zeros.shape), c.result, value_like(zeros, zeros.shape))


def _runs_at_least_once(loop: Node) -> bool:
    count, condition = loop.inputs[:2]
    return is_true(condition) and (count is None or (scalar_value(count) or 0) > 0)
