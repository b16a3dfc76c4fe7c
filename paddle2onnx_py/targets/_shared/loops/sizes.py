"""Find the symbolic sizes that are equal, so that a loop can be seen to keep the shapes of its values."""

import functools
from collections.abc import Iterator, Mapping

from paddle2onnx_py.helper import shape_values
from paddle2onnx_py.helper.shape_inference import END
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import Dim, SymbolicDim
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.rewriter.matching import operands, optional_input
from paddle2onnx_py.targets._shared.loop_structure import carried_values
from paddle2onnx_py.targets._shared.loops.affine import Affine, AffineForms

_MAX_ROUNDS = 8


def unify_sizes(graph: Graph) -> None:
    """It changes only types. They then hold for each run in which no node fails."""
    for _ in range(_MAX_ROUNDS):
        forms = AffineForms(graph)
        found = _equal_forms(forms) or _single_slices(graph, forms) or _unchanged_by_loops(graph)
        if not found:
            return
        for x in _values(graph):
            x.shape = x.shape and tuple(_substitute(size, found) for size in x.shape)
            x.shape_values = x.shape_values and tuple(n and _substitute(n, found) for n in x.shape_values)


def _values(graph: Graph) -> Iterator[Value]:
    for node in graph.walk():
        yield from (x for nested in node.graphs for x in nested.inputs)
        yield from node.outputs


def _substitute(size: Dim, sizes: Mapping[Dim, Dim]) -> Dim:
    if size in sizes or not isinstance(size, SymbolicDim):
        return sizes.get(size, size)
    if size.factors:
        return dims.product([size.coefficient, *(_substitute(factor, sizes) for factor in size.factors)])
    parts = [sizes.get(operand, operand) for operand in dims.broadcast_operands(size)]
    is_possible = len({part for part in parts if isinstance(part, int)} - {1}) < 2
    return functools.reduce(dims.broadcast, parts) if is_possible else size


def _equal_forms(forms: AffineForms) -> dict[Dim, Dim]:
    oldest: dict[Affine, str] = {}
    found = {
        size: oldest.setdefault(form, size) if form.terms else form.constant
        for size, form in forms.sizes.items()
        if form.terms or form.constant >= 0
    }
    return {size: equal for size, equal in found.items() if size != equal}


def _single_slices(graph: Graph, forms: AffineForms) -> dict[Dim, Dim]:
    """`x[-1:]` has one element unless `x` is empty, and so has `x[i : i + 1]` if a Gather reads from it."""
    filled = {size for node in graph.nodes if (size := _gathered_size(node))}
    found: dict[Dim, Dim] = {}
    for node in graph.nodes:
        for nested in node.graphs:
            found |= _single_slices(nested, forms)
        for axis, start, end in _slice_ranges(node, forms):
            source, size = forms.of_size(operands(node)[0].dims[axis]), node.outputs[0].dims[axis]
            is_last = start == Affine(-1) and not end.terms and end.constant >= END
            is_filled = all(isinstance(x, str) and factor > 0 for x, factor in source.terms) and (
                source.constant > 0 or (source.constant == 0 and any(x in filled for x, _ in source.terms))
            )
            is_single = (is_last and is_filled) or (end - start == Affine(1) and size in filled)
            if is_single and isinstance(size, SymbolicDim) and size not in operands(node)[0].dims:
                found[size] = 1
    return found


def _gathered_size(node: Node) -> Dim | None:
    """A size that is not 0, since the node would fail."""
    if node.op_type != "Gather" or not shape_values.as_ints(node.inputs[1]):
        return None
    return shape[node.attrs.get("axis", 0)] if (shape := operands(node)[0].shape) else None


def _slice_ranges(node: Node, forms: AffineForms) -> Iterator[tuple[int, Affine, Affine]]:
    """The axis, start and end for each axis of a Slice without steps."""
    if node.op_type != "Slice" or not (operands(node)[0].shape and node.outputs[0].shape):
        return
    if (steps := optional_input(node, 4)) and set(shape_values.as_ints(steps) or ()) != {1}:
        return
    for i, axis in enumerate(shape_values.as_ints(optional_input(node, 3)) or ()):
        start, end = (forms.of_element(bounds, i) for bounds in operands(node)[1:3])
        if start and end:
            yield axis, start, end


def _unchanged_by_loops(graph: Graph) -> dict[Dim, Dim]:
    for loop in graph.walk():
        if loop.op_type == "Loop" and (found := _unchanged_sizes(loop)):
            return found
    return {}


def _unchanged_sizes(loop: Node) -> dict[Dim, Dim]:
    """Assume that each carried size stays at its start, and drop the assumptions that an iteration breaks."""
    sizes = [
        (start, arg, result, final)
        for c in carried_values(loop)
        if not c.arg.is_sequence and len({x.shape and x.rank for x in c}) == 1 and c.arg.shape
        for start, arg, result, final in zip(*(x.dims for x in c), strict=True)
        if start != arg and isinstance(arg, str)
    ]
    while True:
        assumed: dict[Dim, Dim] = {arg: start for start, arg, _, _ in sizes}
        held = [row for row in sizes if _substitute(row[2], assumed) == row[0]]
        if held == sizes:
            return assumed | {final: start for start, _, _, final in sizes if isinstance(final, str)}
        sizes = held
