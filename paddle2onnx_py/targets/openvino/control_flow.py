"""Loops and branches."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.folding import is_static
from paddle2onnx_py.helper.idioms import LAST
from paddle2onnx_py.helper.unification import value_like
from paddle2onnx_py.ir.dtypes import INT64
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.ir.op_classes import RESHAPES, SHAPE_READERS
from paddle2onnx_py.rewriter import Replacement, Rewriter, Rules, rewrite
from paddle2onnx_py.rewriter.matching import operands, producer
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared.loop_structure import (
    body_of,
    carried_values,
    is_true,
    outer_values,
    read_size,
    scanned_values,
)
from paddle2onnx_py.targets._shared.loops import carried
from paddle2onnx_py.targets.openvino.empty_tensors import empty

rules, _guards, _copies = Rules(), Rules(), Rules()

_SCATTERS = ("ScatterElements", "ScatterND")


def copy_scattered_invariants(graph: Graph, target: Target) -> None:
    """OpenVINO scatters in place, so the next iteration would see a tensor from outside the loop changed."""
    iterations: dict[Node, Value] = {}
    for loop in (node for node in graph.walk() if node.op_type == "Loop"):
        body, invariants = body_of(loop), set(outer_values(loop))
        for node in body.walk():
            if node.op_type in _SCATTERS and _before_reshapes(operands(node)[0]) in invariants:
                iterations[node] = body.inputs[0]
    copies = Rules()

    @copies.on(when=lambda g, node: node in iterations)
    def scatter_into_copy(g: Helper, node: Node, x: Value, *others: Value) -> Value:
        copy = _copy_after(g, g.Greater(iterations[node], -1), x)
        return g.emit(node.op_type, copy, *others, **node.attrs)

    if iterations:
        rewrite(graph, copies, target)


def _copy_after(g: Helper, condition: Value, x: Value) -> Value:
    """A copy of `x` that depends on the condition. No optimizer must be able to tell that it holds."""
    return g.append("Where", [condition, x, x], [value_like(x, x.shape)])[0]


def _before_reshapes(x: Value) -> Value:
    while node := producer(x, "Identity", *RESHAPES):
        x = operands(node)[0]
    return x


def copy_outputs(graph: Graph, target: Target) -> None:
    """If a branch reads an output of the model, OpenVINO takes it for one more output of that branch."""
    parents = [node for node in graph.nodes if node.graphs]
    read = {x for node in parents for x in (*operands(node), *outer_values(node))}
    g = Helper(target)
    graph.outputs = [
        g.append("Identity", [x], [value_like(x, x.shape)])[0] if x in read and x.node else x
        for x in graph.outputs
    ]
    graph.nodes += g.nodes


def copy_branch_results(graph: Graph, target: Target) -> None:
    """OpenVINO loses the result of an If when a later node, which shares its memory, needs more of it.

    It resizes the memory of all nodes at once, up to the next one whose shape depends on data. So the If is
    followed by such a node: a Slice of the whole result, to computed ends.
    """
    rewrite(graph, _copies, target)


@_copies.on("If")
def _copy_results(g: Rewriter, node: Node, condition: Value) -> Replacement:
    def needs_copy(x: Value) -> bool:
        is_read = any(user and user.op_type not in SHAPE_READERS for user in g.uses[x])
        return is_read and bool(x.shape) and not x.is_sequence

    def copy(x: Value) -> Value:
        (ends,) = g.append("Shape", [x], [Value(INT64, (x.rank,))])
        return g.append("Slice", [x, g.constant([0] * x.rank), ends], [value_like(x, x.shape)])[0]

    if not any(map(needs_copy, node.outputs)):
        return None
    pairs = zip(node.outputs, _reemit(g, node, condition), strict=True)
    return [copy(result) if needs_copy(x) else result for x, result in pairs]


@rules.on("If")
def make_condition_scalar(g: Helper, node: Node, condition: Value) -> list[Value] | None:
    """OpenVINO rejects a condition of more than one axis."""
    return _reemit(g, node, g.scalar(condition)) if len(condition.shape or ()) > 1 else None


def guard_loops(graph: Graph, target: Target) -> None:
    """This runs once, as the guarded form has a loop too."""
    rewrite(graph, carried.rules, target)
    rewrite(graph, _guards, target)


@_guards.on("Loop")
def _guard(g: Rewriter, loop: Node, limit: Value | None, condition: Value, *starts: Value) -> Replacement:
    """Without an iteration, a loop gives zeros or stale shapes. A negative count never ends it.

    If a carried value changes its shape, the nodes around such a loop do not run either, so only an If helps.
    But OpenVINO can lose a scan output that passes through an If, so a loop that has one does without.
    """
    if any(x.shape is None or x.is_sequence for x in (*starts, *loop.outputs)):
        return None
    runs = g.Greater(limit, 0) if limit else condition
    if limit and not is_true(condition):
        runs = g.And(runs, condition)
    used = [x for x in loop.outputs if g.uses[x]]
    varying = [c.final for c in carried_values(loop) if c.start.shape != c.arg.shape]
    if not used or (is_true(runs) and not varying):
        return None

    def run() -> list[Value]:
        results = _reemit(g, loop, limit and g.Max(limit, 0), condition, *starts)
        finals = dict(zip(loop.outputs, results, strict=True))
        for x in varying:  # OpenVINO does not run the loop if nothing reads such a value afterwards
            finals[used[0]] = _copy_after(g, g.Less(g.Size(finals[x]), LAST), finals[used[0]])
        return [finals[x] for x in used]

    def skip() -> list[Value]:
        finals = {c.final: c.start for c in carried_values(loop)}
        finals |= {s.final: _empty_scan(g, loop, s.item) for s in scanned_values(loop)}
        return [finals[x] for x in used]

    if varying and not scanned_values(loop):
        chosen = [
            _restore_static_sizes(g, *pair) for pair in zip(g.branch(runs, run, skip), used, strict=True)
        ]
    else:
        chosen = [_select(g, runs, *pair) for pair in zip(run(), skip(), strict=True)]
    return [chosen[used.index(x)] if x in used else x for x in loop.outputs]


def _restore_static_sizes(g: Helper, x: Value, like: Value) -> Value:
    """OpenVINO knows only the sizes that hold from the first iteration on, and many layers need them."""
    pairs = zip(x.dims, like.dims, strict=True)
    sizes = [known if isinstance(known, int) and size != known else 0 for size, known in pairs]
    return g.Reshape(x, sizes) if any(sizes) else x


def _empty_scan(g: Helper, loop: Node, item: Value) -> Value:
    """No items, but of the right sizes where these are known before the loop. OpenVINO relies on that."""
    outer = outer_values(loop)
    sizes = [size if isinstance(size, int) else read_size(g, size, outer) or 0 for size in item.dims]
    return empty(g, [0, *sizes], item.dtype)


def _select(g: Helper, runs: Value, final: Value, skipped: Value) -> Value:
    """The dynamic sizes of `final` may be stale, so it cannot be broadcast against the other."""
    if is_static(final) and final.shape == skipped.shape:
        return g.Where(runs, final, skipped)
    flat, size = g.flatten(skipped), g.Size(skipped)
    both = g.Concat(flat, g.flatten(final), axis=0)
    elements = g.slice(both, 0, g.Where(runs, size, 0), g.Where(runs, LAST, size))
    sizes = g.dims(skipped)
    if final.shape != skipped.shape:
        sizes += (g.dims(final) - sizes) * g.cast(runs, INT64)
    return g.Reshape(elements, sizes, allowzero=1)


def _reemit(g: Helper, node: Node, *inputs: Value | None) -> list[Value]:
    return g.append(node.op_type, inputs, [value_like(x, x.shape) for x in node.outputs], "", **node.attrs)
