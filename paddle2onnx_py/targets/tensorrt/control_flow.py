"""Loop and If as TensorRT builds them."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.folding import is_static
from paddle2onnx_py.helper.unification import value_like
from paddle2onnx_py.ir.dtypes import INT64
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.rewriter import Rules
from paddle2onnx_py.targets._shared.loop_structure import (
    Carried,
    body_of,
    carried_values,
    emit_loop,
    explain_varying_shape,
    is_counted,
    reads,
    scanned_values,
)
from paddle2onnx_py.targets.tensorrt.shape_tensors import has_data_dependent_shape

rules = Rules()


@rules.on("Loop")
def carry_iteration_number(g: Helper, loop: Node, count: Value | None, *others: Value) -> list[Value] | None:
    """The parser defines the iteration number only for a loop with a trip count."""
    old = body_of(loop)
    iteration = old.inputs[0]
    if count is not None or iteration not in reads(loop):
        return None
    body = Graph([Value(INT64, ()), old.inputs[1]], list(old.nodes), old.outputs)
    with g.extending(body):
        counter = Carried(g.constant(0), iteration, iteration + 1, iteration)
    outputs = emit_loop(g, loop, [*carried_values(loop), counter], scanned_values(loop), body)
    return [outputs[final] for final in loop.outputs]


@rules.on("If")
def make_condition_scalar(g: Helper, node: Node, condition: Value) -> list[Value] | None:
    """The parser must see that the condition has one element."""
    if is_static(condition):
        return None
    return g.append(
        "If", [g.Reshape(condition, [])], [value_like(x, x.shape) for x in node.outputs], **node.attrs
    )


def explain_control_flow(node: Node) -> str | None:
    if reason := _explain_loop(node) if node.op_type == "Loop" else _explain_if(node):
        return reason
    if any(has_data_dependent_shape(inner) for graph in node.graphs for inner in graph.nodes):
        return "inside a loop or a branch, no shape can depend on the elements of a tensor"
    return None


def _explain_loop(loop: Node) -> str | None:
    if scanned_values(loop) and not is_counted(loop):
        return "the loop collects a result in each iteration, and no limit on their number is known before it"
    reason = explain_varying_shape(loop)
    return reason and f"each tensor in a loop must keep its shape, but {reason}"


def _explain_if(node: Node) -> str | None:
    if any(inner.op_type == "If" for branch in node.graphs for inner in branch.nodes):
        return "it cannot build a branch that holds another branch"
    return None
