"""If-conversion: compute both branches, and select the results."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.unification import value_like
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.rewriter import Rules
from paddle2onnx_py.targets._shared.loop_structure import reads
from paddle2onnx_py.targets._shared.loops.speculation import cannot_fail

rules = Rules()


@rules.on("If")
def select_results(g: Helper, node: Node, condition: Value) -> list[Value] | None:
    """This is exact if the branch that is not taken cannot fail."""
    then, otherwise = node.attrs["then_branch"], node.attrs["else_branch"]
    pairs = list(zip(then.outputs, otherwise.outputs, strict=True))
    if not cannot_fail(node) or any(a.rank != b.rank or len(_differing_axes(a, b)) > 1 for a, b in pairs):
        return None
    g.nodes += then.nodes + otherwise.nodes
    return [_select(g, g.scalar(condition), a, b) for a, b in pairs]


def _differing_axes(a: Value, b: Value) -> list[int]:
    return [axis for axis, size in enumerate(a.dims) if size != b.dims[axis]]


def _select(g: Helper, condition: Value, a: Value, b: Value) -> Value:
    if a.shape == b.shape:
        return g.Where(condition, a, b)
    (axis,) = _differing_axes(a, b)
    size = g.dim(a, axis)
    start, end = g.Where(condition, 0, size), g.Where(condition, size, size + g.dim(b, axis))
    return g.slice(g.Concat(a, b, axis=axis), axis, start, end)


@rules.on("If")
def hoist_nested_ifs(g: Helper, node: Node, condition: Value) -> list[Value] | None:
    """An If in a branch runs before it instead, together with what it reads, if none of that can fail."""
    hoisted = [inner for branch in node.graphs for inner in _nested_ifs_and_sources(branch)]
    if not hoisted or not all(map(cannot_fail, hoisted)):
        return None
    g.nodes += hoisted
    then, otherwise = (
        Graph([], [inner for inner in branch.nodes if inner not in hoisted], branch.outputs)
        for branch in (node.attrs["then_branch"], node.attrs["else_branch"])
    )
    results = [value_like(x, x.shape) for x in node.outputs]
    return g.append("If", [condition], results, then_branch=then, else_branch=otherwise)


def _nested_ifs_and_sources(branch: Graph) -> list[Node]:
    needed, found = set[Value](), []
    for node in reversed(branch.nodes):
        if node.op_type == "If" or not needed.isdisjoint(node.outputs):
            needed.update(reads(node))
            found.append(node)
    return found[::-1]
