"""An LSTM or a GRU with peepholes or other activations, which not every runtime's own op honors."""

from typing import NamedTuple

from paddle2onnx_py.composites import Composite
from paddle2onnx_py.helper import Helper, Step
from paddle2onnx_py.helper.sizes import static_size
from paddle2onnx_py.ir.graph import Value


class Cell(NamedTuple):
    """The gates are in ONNX's order, along the last axis. A GRU resets its state before the product."""

    op_type: str  # "GRU" or "LSTM"
    projection: Value
    recurrence: Value
    bias: Value
    activations: list[str]  # as ONNX's attribute has them, or "Identity"
    peepholes: Value | None


@Composite
def run_cell(g: Helper, cell: Cell, x: Value, initial: list[Value]) -> list[Value]:
    """Each state after each step. `x` and the results are [time, batch, feature]."""
    is_usual = (
        cell.op_type == "LSTM" and not cell.peepholes and cell.activations == ["Sigmoid", "Tanh", "Tanh"]
    )
    return (run_as_one_node if is_usual else run_in_loop)(g, cell, x, initial)


def run_as_one_node(g: Helper, cell: Cell, x: Value, initial: list[Value]) -> list[Value]:
    """ONNX's LSTM gives only the last cell state, so a model that reads the others keeps the loop."""
    in_loop = run_in_loop(g, cell, x, initial)
    if "Identity" in cell.activations:
        return in_loop
    matrices = (
        g.Unsqueeze(g.Transpose(part, perm=[1, 0]), [0]) for part in (cell.projection, cell.recurrence)
    )
    bias = g.Unsqueeze(g.Concat(cell.bias, g.full(g.dims(cell.bias), 0, x.dtype), axis=0), [0])
    others = [part and g.Unsqueeze(part, [0]) for part in (*initial, cell.peepholes)]
    attrs = {"hidden_size": static_size(cell.recurrence, 0), "activations": cell.activations}
    return [g.Squeeze(g.emit(cell.op_type, x, *matrices, bias, None, *others, **attrs), [1]), *in_loop[1:]]


def run_in_loop(g: Helper, cell: Cell, x: Value, initial: list[Value]) -> list[Value]:
    projected, step = (
        g.MatMul(x, cell.projection) + cell.bias,
        _lstm_step if cell.op_type == "LSTM" else _gru_step,
    )

    def body(time: Value, *states: Value) -> Step:
        return Step(following := step(g, cell, g.Gather(projected, time), *states), following)

    scanned = g.loop(body, initial, g.scalar(g.dim(x, 0)))[len(initial) :]
    return [g.refine_shape(y, (*x.dims[:2], cell.recurrence.dims[0])) for y in scanned]


def _lstm_step(g: Helper, cell: Cell, x: Value, *states: Value) -> list[Value]:
    (hidden, memory), (gate, on_candidate, on_memory) = states, cell.activations
    admit, emit, forget, candidate = _split(g, cell, x + g.MatMul(hidden, cell.recurrence), 4)
    peepholes = cell.peepholes and _split(g, cell, cell.peepholes, 3)
    if peepholes:
        admit, forget = admit + peepholes[0] * memory, forget + peepholes[2] * memory
    memory = g.emit(gate, forget) * memory + g.emit(gate, admit) * g.emit(on_candidate, candidate)
    return [
        g.emit(gate, emit + peepholes[1] * memory if peepholes else emit) * g.emit(on_memory, memory),
        memory,
    ]


def _gru_step(g: Helper, cell: Cell, x: Value, *states: Value) -> list[Value]:
    (hidden,), (gate, on_candidate) = states, cell.activations
    inputs, matrices = _split(g, cell, x, 3), _split(g, cell, cell.recurrence, 3)
    keep, reset = (g.emit(gate, inputs[i] + g.MatMul(hidden, matrices[i])) for i in range(2))
    candidate = g.emit(on_candidate, inputs[2] + g.MatMul(reset * hidden, matrices[2]))
    return [candidate + keep * (hidden - candidate)]


def _split(g: Helper, cell: Cell, gates: Value, count: int) -> list[Value]:
    width = static_size(cell.recurrence, 0)
    return [g.slice(gates, gates.rank - 1, i * width, (i + 1) * width) for i in range(count)]
