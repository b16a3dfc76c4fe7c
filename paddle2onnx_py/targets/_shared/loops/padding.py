"""Pad the tensors of a loop whose sizes differ between iterations, and compute their lengths beside them."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.unification import value_like
from paddle2onnx_py.ir.dtypes import INT64
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.rewriter import Rules, rewrite
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared.loop_structure import (
    Carried,
    Scanned,
    body_of,
    carried_values,
    emit_loop,
    explain_varying_shape,
    outer_values,
    scanned_values,
)
from paddle2onnx_py.targets._shared.loops.affine import AffineForms
from paddle2onnx_py.targets._shared.loops.induction import Induction
from paddle2onnx_py.targets._shared.loops.padded_body import CannotPadError, PaddedBody, require
from paddle2onnx_py.targets._shared.loops.padded_ops import emit_padded


def pad_loops(graph: Graph, target: Target) -> None:
    """A loop stays as it is if a size has no bound, or if some op could read the padding."""
    forms, rules = AffineForms(graph), Rules()

    @rules.on("Loop", when=lambda g, loop: explain_varying_shape(loop) is not None)
    def pad(g: Helper, loop: Node, *inputs: Value | None) -> list[Value] | None:
        try:
            return _pad_loop(g, loop, forms)
        except CannotPadError:
            return None

    rewrite(graph, rules, target)


def _pad_loop(g: Helper, loop: Node, forms: AffineForms) -> list[Value]:
    old, carried = body_of(loop), carried_values(loop)
    for c in carried:
        require(not c.arg.is_sequence and all(x.shape is not None for x in c))
    padded = PaddedBody(g, forms, Induction(g, loop, forms), outer_values(loop))
    growing = [(c, axis) for c in carried for axis in _growing_axes(c)]
    starts = [_pad_start(padded, c) for c in carried] + [g.dim(c.start, axis) for c, axis in growing]
    args = [value_like(start, start.shape) for start in starts[: len(carried)]]
    lengths = [Value(INT64, (1,)) for _ in growing]
    with g.subgraph([*old.inputs[:2], *args, *lengths]) as body:
        padded.enter(body)
        for (c, axis), length in zip(growing, lengths, strict=True):
            padded.lengths[c.arg.dims[axis]] = length
        for c, arg in zip(carried, args, strict=True):
            padded.bind(c.arg, arg)
            for axis in _growing_axes(c):
                padded.capacities |= dict.fromkeys([c.arg.dims[axis], c.result.dims[axis]], g.dim(arg, axis))
        for node in old.nodes:
            emit_padded(padded, node)
        body.outputs = [padded[old.outputs[0]]]
        results = [_fit_result(padded, c, arg) for c, arg in zip(carried, args, strict=True)]
        results += [padded.length(c.result, axis) for c, axis in growing]
    scanned = [Scanned(padded[s.item], s.final) for s in scanned_values(loop)]
    require(not any(padded.axes(s.item) for s in scanned_values(loop)))
    outputs = emit_loop(
        g, loop, list(map(Carried, starts, body.inputs[2:], results, body.inputs[2:])), scanned, body
    )
    finals = {c.final: outputs[arg] for c, arg in zip(carried, args, strict=True)}
    for (c, axis), length in zip(growing, lengths, strict=True):
        finals[c.final] = g.slice(finals[c.final], axis, 0, outputs[length])
    return [finals.get(final) or outputs[final] for final in loop.outputs]


def _growing_axes(c: Carried) -> list[int]:
    return [axis for axis, size in enumerate(c.arg.dims) if size != c.start.dims[axis]]


def _pad_start(padded: PaddedBody, c: Carried) -> Value:
    g, start = padded.g, c.start
    for axis in _growing_axes(c):
        bound = require(padded.induction.upper_bound(padded.forms.of_size(c.arg.dims[axis]), at_exit=True))
        sizes = [g.dims(start, 0, axis), bound - g.dim(start, axis), g.dims(start, axis + 1)]
        start = g.Concat(start, g.full(sizes, 0, start.dtype), axis=axis)
        g.refine_shape(start, [None if i in _growing_axes(c) else n for i, n in enumerate(c.start.dims)])
    return start


def _fit_result(padded: PaddedBody, c: Carried, arg: Value) -> Value:
    result = padded[c.result]
    require(set(padded.axes(c.result)) <= set(_growing_axes(c)))
    for axis in _growing_axes(c):
        result = padded.resize(result, axis, padded.g.dim(arg, axis))
    return padded.g.refine_shape(result, arg.dims)
