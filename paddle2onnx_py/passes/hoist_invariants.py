"""Loop-invariant code motion."""

from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.ir.op_classes import NONDETERMINISTIC
from paddle2onnx_py.rewriter.matching import optional_input, scalar_value


def hoist_invariants(graph: Graph) -> None:
    nodes = []
    for node in graph.nodes:
        for nested in node.graphs:
            hoist_invariants(nested)
        if node.op_type == "Loop" and not node.domain and runs_at_least_once(node):
            nodes += _take_invariants(node.attrs["body"])
        nodes.append(node)
    graph.nodes = nodes


def runs_at_least_once(loop: Node) -> bool:
    """The body of a loop that may not run can hold a node that would fail."""
    bounds = (optional_input(loop, 0), optional_input(loop, 1))
    return all(bound is None or (scalar_value(bound) or 0) > 0 for bound in bounds)


def _take_invariants(body: Graph) -> list[Node]:
    varying: set[Value | None] = set(body.inputs)
    taken, kept = [], []
    for node in body.nodes:
        if _is_movable(node) and varying.isdisjoint(node.inputs):
            taken.append(node)
        else:
            kept.append(node)
            varying.update(node.outputs)
    body.nodes = kept
    return taken


def _is_movable(node: Node) -> bool:
    is_plain = not (node.graphs or node.domain or node.op_type in NONDETERMINISTIC)
    return is_plain and not any(x.is_sequence for x in node.outputs)
