"""Pooling, convolutions and recurrent layers over sequences."""

import math
from collections.abc import Sequence

from paddle2onnx_py import Helper, Trait, UnsupportedError, Value, mapper
from paddle2onnx_py.composites.cells import Cell, run_cell
from paddle2onnx_py.helper.sizes import reshape_to, static_size

from .packed import Packed

_ACTIVATIONS = {"": "Identity", "identity": "Identity", "relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh"}


@mapper("sequence_pool", traits=Trait.ANY_SIZE)
def sequence_pool(
    g: Helper, x: Value, lengths: Value | None, *, pooltype: str = "AVERAGE", pad_value: float = 0.0
) -> Value:
    packed = Packed(g, lengths, x)
    counts = packed.per_sequence(packed.lengths, x)
    if pooltype in ("FIRST", "LAST"):
        steps = g.Unsqueeze(g.Max(packed.lengths - 1, 0), [1]) if pooltype == "LAST" else g.vector([0])
        return g.Squeeze(packed.pad(x, pad_value, steps), [1])
    if pooltype == "MAX":
        pooled = g.ReduceMax(packed.pad(x, -math.inf), [1], keepdims=0)
    elif pooltype in ("AVERAGE", "SQRT", "SUM"):
        pooled, divisor = g.ReduceSum(packed.pad(x), [1], keepdims=0), g.cast(counts, x.dtype)
        pooled = (
            pooled if pooltype == "SUM" else pooled / (g.Sqrt(divisor) if pooltype == "SQRT" else divisor)
        )
    else:
        raise UnsupportedError(f"pooltype {pooltype!r} is not understood")
    return (
        pooled if pooltype == "SUM" and pad_value == 0 else g.Where(g.Greater(counts, 0), pooled, pad_value)
    )


@mapper("sequence_softmax")
def sequence_softmax(g: Helper, x: Value, lengths: Value | None) -> Value:
    packed = Packed(g, lengths, x)
    return reshape_to(g, packed.unpad(g.Softmax(packed.pad(g.flatten(x), -math.inf), axis=1)), g.dims(x))


@mapper("sequence_conv")
def sequence_conv(
    g: Helper, x: Value, weight: Value, lengths: Value | None, *, length: int, start: int
) -> Value:
    return g.MatMul(
        g.Flatten(Packed(g, lengths, x).neighbors(x, range(start, start + length)), axis=1), weight
    )


@mapper("row_conv")
def row_conv(g: Helper, x: Value, weight: Value, lengths: Value | None) -> Value:
    """Each channel looks ahead. Without a LoD, `x` is a batch of sequences of one length."""
    if x.rank == 3:
        rows = g.Reshape(x, [-1, g.dim(x, 2)])
        return reshape_to(g, row_conv(g, rows, weight, g.Expand(g.dim(x, 1), g.dim(x, 0))), g.dims(x))
    return g.ReduceSum(
        Packed(g, lengths, x).neighbors(x, range(static_size(weight, 0))) * weight, [1], keepdims=0
    )


@mapper("lstm")
def lstm(
    g: Helper,
    x: Value,
    weight: Value,
    bias: Value,
    projection: Value | None,
    projection_bias: Value | None,
    hidden: Value | None,
    cell: Value | None,
    lengths: Value | None,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> tuple[Value, ...]:
    """Paddle's gates are candidate, input, forget, output. ONNX's are input, output, forget, candidate."""
    width, bias = static_size(weight, 0), g.flatten(bias)
    peepholes = _reorder(g, g.slice(bias, 0, 4 * width), (0, 2, 1), width) if use_peepholes else None
    parameters = _parameters(g, weight, g.slice(bias, 0, 0, 4 * width), projection, projection_bias)
    names = [_ACTIVATIONS[name] for name in (gate_activation, candidate_activation, cell_activation)]
    inputs, recurrence, bias = (_reorder(g, part, (1, 3, 2, 0), width) for part in parameters)
    layer = Cell("LSTM", inputs, recurrence, bias, names, peepholes)
    return _run(g, layer, x, [hidden, cell], Packed(g, lengths, x), is_reverse)


@mapper("gru")
def gru(
    g: Helper,
    x: Value,
    weight: Value,
    bias: Value | None,
    projection: Value | None,
    projection_bias: Value | None,
    hidden: Value | None,
    lengths: Value | None,
    *,
    is_reverse: bool = False,
    origin_mode: bool = False,
    gate_activation: str = "sigmoid",
    activation: str = "tanh",
) -> tuple[Value, ...]:
    """`weight` holds the matrix of the two gates, and then that of the candidate."""
    width, flat = static_size(weight, 0), g.flatten(weight)
    parts = g.slice(flat, 0, 0, 2 * width**2), g.slice(flat, 0, 2 * width**2)
    weight = g.Concat(*(g.Reshape(part, [width, -1]) for part in parts), axis=1)
    bias = g.flatten(bias) if bias else g.full([3 * width], 0, x.dtype)
    parameters = _parameters(g, weight, bias, projection, projection_bias)
    if not origin_mode:  # the update gate is then 1 minus that of ONNX, which is the sigmoid of its negative
        if gate_activation != "sigmoid":
            raise UnsupportedError(
                f"without origin_mode, gate_activation={gate_activation!r} is not understood"
            )
        signs = g.constant([-1] * width + [1] * 2 * width, x.dtype)
        parameters = parameters[0] * signs, parameters[1] * signs, parameters[2] * signs
    layer = Cell("GRU", *parameters, [_ACTIVATIONS[gate_activation], _ACTIVATIONS[activation]], None)
    return _run(g, layer, x, [hidden], Packed(g, lengths, x), is_reverse)


def _parameters(
    g: Helper, weight: Value, bias: Value, projection: Value | None, projection_bias: Value | None
) -> tuple[Value, Value, Value]:
    """The matrices of the input and of the state, and the bias. Each has the gates along its last axis."""
    columns = g.arange(g.dim(weight, 1))
    projection = projection or g.cast(g.Equal(g.Unsqueeze(columns, [1]), columns), weight.dtype)
    return projection, weight, bias + projection_bias if projection_bias else bias


def _reorder(g: Helper, x: Value, gates: Sequence[int], width: int) -> Value:
    return g.Gather(x, [gate * width + i for gate in gates for i in range(width)], axis=x.rank - 1)


def _run(
    g: Helper, cell: Cell, x: Value, initial: list[Value | None], packed: Packed, is_reverse: bool
) -> tuple[Value, ...]:
    """Each sequence is reversed by itself, so padding always comes last, and no runtime needs the lengths."""
    x = g.Flatten(x, axis=1) if x.rank != 2 else x
    steps = g.move_axis(packed.pad(packed.reverse(x) if is_reverse else x), 0, 1)
    zeros = g.full([g.dim(packed.lengths, 0), g.dim(cell.recurrence, 0)], 0, x.dtype)
    states = (
        packed.unpad(g.move_axis(y, 0, 1)) for y in run_cell(g, cell, steps, [h or zeros for h in initial])
    )
    return tuple(g.refine_shape(packed.reverse(y) if is_reverse else y, (x.dims[0], None)) for y in states)
