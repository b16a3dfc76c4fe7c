"""Recurrent layers."""

import functools
from typing import Any, NamedTuple

from paddle2onnx_py import Helper, Trait, UnsupportedError, Value, mapper
from paddle2onnx_py.composites.recurrent import RnnStack, recurrent
from paddle2onnx_py.ir.dtypes import INT32
from paddle2onnx_py.ir.program import Op

from .dropout import inverted_dropout


class _Cell(NamedTuple):
    op_type: str
    gates: tuple[int, ...]  # Paddle's gates, in ONNX's order
    activation: str | None = None


_CELLS = {
    "LSTM": _Cell("LSTM", (0, 3, 1, 2)),
    "GRU": _Cell("GRU", (1, 0, 2)),
    "RNN_TANH": _Cell("RNN", (0,), "Tanh"),
    "RNN_RELU": _Cell("RNN", (0,), "Relu"),
}
_UNIT_ACTIVATIONS = ("Identity", "Sigmoid", "Tanh", "Relu")


def _parameters(
    g: Helper, weights: list[Value], biases: list[Value], gates: tuple[int, ...], width: int
) -> list[Value]:
    """ONNX's W, R and B, from lists that hold each direction's input part and then its hidden part."""

    def stacked(parts: list[Value]) -> Value:
        reordered = [
            g.Concat(*(g.slice(part, 0, gate * width, (gate + 1) * width) for gate in gates), axis=0)
            for part in parts
        ]
        return g.stack(reordered)

    bias = g.Concat(stacked(biases[::2]), stacked(biases[1::2]), axis=1)
    return [stacked(weights[::2]), stacked(weights[1::2]), bias]


def _rnn_traits(op: Op) -> Trait:
    drops = op.attrs.get("dropout_prob") and op.attrs.get("num_layers", 1) > 1 and not op.attrs.get("is_test")
    return Trait.RANDOM if drops else Trait.NONE


@mapper("rnn", ignore=["input_size", "seed"], traits=_rnn_traits)
def rnn(
    g: Helper,
    x: Value,
    initial: list[Value],
    parameters: list[Value],
    lengths: Value | None,
    dropout_state: Any,
    *,
    hidden_size: int,
    mode: str,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    num_layers: int = 1,
    is_test: bool = False,
) -> tuple[Value, None, list[Value]]:
    cell, directions = _CELLS[mode], 2 if is_bidirec else 1
    if len(parameters) != 4 * directions * num_layers:
        raise UnsupportedError(f"{len(parameters)} weights and biases do not suit {num_layers} layers")
    weights, biases = parameters[: len(parameters) // 2], parameters[len(parameters) // 2 :]
    per_layer = [slice(start, start + 2 * directions) for start in range(0, len(weights), 2 * directions)]
    layers = [_parameters(g, weights[own], biases[own], cell.gates, hidden_size) for own in per_layer]
    dropout = functools.partial(inverted_dropout, g, rate=dropout_prob, is_test=is_test)
    stack = RnnStack(cell.op_type, cell.activation, hidden_size, directions, layers, dropout)
    y, states = recurrent(g, x, initial, lengths and g.cast(lengths, INT32), stack)
    # In Paddle, an empty sequence keeps its initial state.
    has_steps = g.Unsqueeze(g.Greater(lengths or g.dim(x, 0), 0), [1])
    if not (has_steps.is_constant and has_steps.array().all()):
        states = [g.Where(has_steps, new, old) for new, old in zip(states, initial, strict=True)]
    return y, None, states


@mapper("gru_unit")
def gru_unit(
    g: Helper,
    x: Value,
    hidden: Value,
    weight: Value,
    bias: Value | None,
    *,
    activation: int = 2,
    gate_activation: int = 1,
    origin_mode: bool = False,
) -> tuple[Value, Value, Value]:
    """One step, on an input that is already projected. `weight` holds two matrices, one after the other."""
    width, weight = g.dim(weight, 0), g.flatten(weight)
    gate_weight = g.Reshape(g.slice(weight, 0, 0, width * width * 2), [width, -1])
    state_weight = g.Reshape(g.slice(weight, 0, width * width * 2), [width, -1])
    x = x if bias is None else x + bias
    gates = g.emit(
        _UNIT_ACTIVATIONS[gate_activation], g.slice(x, 1, 0, width * 2) + g.MatMul(hidden, gate_weight)
    )
    update, reset = g.slice(gates, 1, 0, width), g.slice(gates, 1, width) * hidden
    candidate = g.emit(
        _UNIT_ACTIVATIONS[activation], g.slice(x, 1, width * 2) + g.MatMul(reset, state_weight)
    )
    start, end = (candidate, hidden) if origin_mode else (hidden, candidate)
    return g.Concat(gates, candidate, axis=1), reset, start + update * (end - start)
