"""Valid graphs on which the builder of TensorRT for RTX crashes or reports an internal error."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.unification import merge_types, value_like
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dtypes import INT64
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.rewriter import Rewriter, Rules, rewrite
from paddle2onnx_py.rewriter.matching import operands, producer
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared.loop_structure import (
    Carried,
    body_of,
    carried_values,
    emit_loop,
    outer_values,
    read_size,
    scanned_values,
)
from paddle2onnx_py.targets._shared.loops.speculation import is_total_elementwise
from paddle2onnx_py.targets.tensorrt.shape_tensors import has_data_dependent_shape

rules = Rules()


@rules.replaces("MatMul")
def sum_weighted_pixels(g: Rewriter, a: Value, b: Value) -> Value | None:
    """The builder mixes up the axes of an image that a single row multiplies, if a Concat reads it too."""
    reshape = (transpose := producer(b, "Transpose")) and producer(transpose.inputs[0], "Reshape")
    if not (transpose and reshape and transpose.attrs.get("perm") == [0, 2, 1]):
        return None
    is_row = a.shape is not None and a.rank == 3 and a.dims[1] == 1
    if not is_row or not any(user and user.op_type == "Concat" for user in g.uses[reshape.inputs[0]]):
        return None
    return g.Unsqueeze(g.ReduceSum(a * operands(transpose)[0], [2], keepdims=0), [1])


def guard_control_flow(graph: Graph, target: Target) -> None:
    if not any(node.graphs for node in graph.walk()):
        return
    computed, guards = _data_dependent_sizes(graph), Rules()
    guards.on("If")(_pad_shared_axes)
    branches = (branch for node in graph.walk() if node.op_type == "If" for branch in node.graphs)
    conditional = {node for branch in branches for node in branch.nodes if is_total_elementwise(node)}
    guards.on(when=lambda g, node: node in conditional)(_fit_to_static_sizes)

    @guards.on("Loop")
    def copy_carried_values(g: Helper, loop: Node, *inputs: Value | None) -> list[Value] | None:
        """The builder fails on a reshape next to a carried value: before a counted loop, or in the body."""
        old = body_of(loop)
        carried = [c._replace(start=_copy_start(g, loop, c.start)) for c in carried_values(loop)]
        with g.subgraph(old.inputs) as body:
            carried = [_copy_arg(g, c) if _symbols(c.arg) & computed else c for c in carried]
        if carried == carried_values(loop):
            return None
        body.nodes, body.outputs = body.nodes + old.nodes, old.outputs
        return list(emit_loop(g, loop, carried, scanned_values(loop), body).values())

    rewrite(graph, guards, target)


def _fit_to_static_sizes(g: Helper, node: Node, *inputs: Value | None) -> Value | None:
    """The builder checks the shapes in a branch even for the input sizes at which it is not taken."""

    def fit(x: Value) -> Value:
        sizes = zip(reversed(x.shape or ()), reversed(node.outputs[0].shape or ()), strict=False)
        for axis, (size, wanted) in enumerate(sizes, 1):
            if isinstance(size, str) and isinstance(wanted, int):
                x = g.Gather(x, g.Min(g.arange(wanted), g.dim(x, -axis) - 1), axis=x.rank - axis)
        return x

    fitted = [x and fit(x) for x in inputs]
    return None if fitted == list(inputs) else g.emit(node.op_type, *fitted, **node.attrs)


def _copy(g: Helper, x: Value) -> Value:
    """The builder moves no reshape across a Gather."""
    return g.append("Gather", [x, g.arange(g.dim(x, 0))], [value_like(x, x.shape)])[0]


def _copy_start(g: Helper, loop: Node, start: Value) -> Value:
    is_safe = start.node is None or producer(start, "ConstantOfShape") or loop.inputs[0] is None
    return start if is_safe or not start.shape or start.is_sequence else _copy(g, start)


def _copy_arg(g: Helper, c: Carried) -> Carried:
    """The body keeps its old input, which becomes the output of the copy."""
    if c.arg.is_sequence:
        return c
    arg = value_like(c.arg, c.arg.shape)
    g.append("Gather", [arg, g.arange(g.dim(arg, 0))], [c.arg])
    return c._replace(arg=arg)


def _symbols(x: Value) -> set[str]:
    return {symbol for size in x.shape or () for symbol in dims.symbols(size)}


def _data_dependent_sizes(graph: Graph) -> set[str]:
    seen, found = set[str]().union(*map(_symbols, graph.inputs)), set[str]()
    for node in graph.walk():
        made = set[str]().union(*map(_symbols, node.outputs)) - seen
        if has_data_dependent_shape(node) or any(x and _symbols(x) & found for x in node.inputs):
            found |= made
        seen |= made
    return found


def _pad_shared_axes(g: Helper, node: Node, condition: Value) -> list[Value] | None:
    """The builder fails on two results that differ in shape but share a dynamic size. So one is padded."""
    old, otherwise = node.attrs["then_branch"], node.attrs["else_branch"]
    shared = list(map(_shared_axes, old.outputs, otherwise.outputs))
    if not any(shared):
        return None
    then = Graph([], list(old.nodes))
    with g.extending(then):
        then.outputs = [_append_zeros(g, x, axes) for x, axes in zip(old.outputs, shared, strict=True)]
    results = list(map(merge_types, then.outputs, otherwise.outputs))
    g.append("If", [condition], list(results), then_branch=then, else_branch=otherwise)
    outer, added = outer_values(node), g.cast(g.Reshape(condition, [1]), INT64)
    for i, (like, axes) in enumerate(zip(node.outputs, shared, strict=True)):
        for axis in axes:
            size = read_size(g, like.dims[axis], outer) or g.dim(results[i], axis) - added
            results[i] = g.slice(results[i], axis, 0, size)
    return results


def _shared_axes(a: Value, b: Value) -> list[int]:
    if a.is_sequence or a.shape is None or b.shape is None or a.shape == b.shape or a.rank != b.rank:
        return []
    return [axis for axis, size in enumerate(a.shape) if dims.symbols(size) & dims.symbols(b.shape[axis])]


def _append_zeros(g: Helper, x: Value, axes: list[int]) -> Value:
    return g.Pad(x, [0] * x.rank + [int(axis in axes) for axis in range(x.rank)]) if axes else x
