"""The integers that each input may hold, from the ops that use it as an index, a divisor or a mask."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from paddle2onnx_py.helper import shape_values
from paddle2onnx_py.ir.dtypes import BOOL, is_float
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.ir.op_classes import COMPARISONS, DATA_MOVEMENT, op_types
from paddle2onnx_py.rewriter.matching import (
    match_scalar_op,
    operands,
    optional_input,
    producer,
    scalar_value,
    split_scalar,
)
from paddle2onnx_py.verification.inputs.constraints import largest_index

_UNLIMITED = 1 << 62
_MASK_FACTOR = 1000  # an additive mask is made with a factor at least this large
_SELECTIONS = op_types("""Clip Concat ConcatFromSequence Max Min Pad ReduceMax ReduceMin SequenceAt
    SequenceConstruct SequenceInsert Where""")


class Domain(NamedTuple):
    """Both bounds are included."""

    low: int = 0
    high: int = _UNLIMITED

    @property
    def is_bounded(self) -> bool:
        return self.high < _UNLIMITED // 2


BINARY = Domain(0, 1)
Demands: TypeAlias = Iterator[tuple[Value | None, Domain]]


def infer_domains(nodes: Sequence[Node]) -> dict[Value | None, Domain]:
    """A backward pass over nodes whose shapes are static. A value that may hold anything is left out."""
    domains: dict[Value | None, Domain] = {}
    for node in reversed(nodes):
        inherited = (each for y in node.outputs if y in domains for each in _pass_back(node, domains[y]))
        for x, (low, high) in [*_demand(node), *inherited]:
            known = domains.get(x, Domain(low, high))
            domains[x] = Domain(low := max(low, known.low), max(low, min(high, known.high)))
    return domains


def _indices(x: Value, *axes: int) -> Domain:
    sizes = [x.shape[axis] for axis in axes] if x.shape else []
    return Domain(0, min((size - 1 for size in sizes if isinstance(size, int)), default=1))


def _demand(node: Node) -> Demands:
    x, y = optional_input(node, 0), optional_input(node, 1)
    if x is None or node.domain:
        return
    match node.op_type:
        case "Gather" | "GatherElements" | "ScatterElements":
            yield y, _indices(x, node.attrs.get("axis", 0))
        case "GatherND" | "ScatterND" if y and y.shape and isinstance(depth := y.shape[-1], int):
            first = node.attrs.get("batch_dims", 0)
            columns = concat.inputs if (concat := producer(y, "Concat")) else []
            if len(columns) == depth:
                yield from ((column, _indices(x, axis)) for axis, column in enumerate(columns, first))
            else:
                yield y, _indices(x, *range(first, first + depth))
        case "OneHot" if depths := shape_values.as_ints(y):
            yield x, Domain(0, depths[0] - 1)
        case "GRU" | "LSTM" | "RNN":
            yield optional_input(node, 4), Domain(1, _indices(x, 0).high + 1)
        case "Div" | "Mod" if not is_float(x.dtype):
            yield y, Domain(1)
        case "Cast" if node.outputs[0].dtype == BOOL and not is_float(x.dtype):
            yield x, BINARY
        case "Mul" if (found := split_scalar(node)) and abs(found[1].array().item()) >= _MASK_FACTOR:
            if (inverse := producer(found[0], "Add", "Sub")) and (mask := _match_inversion(inverse)):
                yield mask, BINARY
        case op_type if op_type in COMPARISONS and y and not is_float(x.dtype):
            for value, table in ((x, y), (y, x)):  # as in a one-hot code, or a mask that is made from lengths
                if scalar_value(table) is None and (largest := largest_index(table)):
                    yield value, Domain(0, largest) if op_type == "Equal" else Domain(1, largest + 1)


def _match_inversion(node: Node) -> Value | None:
    """`x`, if the node is `1 - x` or `x - 1` in any form."""
    first, second = operands(node)
    x = next((x for x, one in ((first, second), (second, first)) if scalar_value(one) in (1, -1)), None)
    if negation := producer(x, "Neg"):
        return negation.inputs[0]
    scaled = x and match_scalar_op(x, "Mul")
    return scaled[0] if scaled and scaled[1] == -1 else x


def _pass_back(node: Node, domain: Domain) -> Demands:
    """What the operands may hold, if the result must be within the domain."""
    if node.op_type in DATA_MOVEMENT or (node.op_type == "Cast" and node.outputs[0].dtype != BOOL):
        yield node.inputs[0], domain
    elif node.op_type in _SELECTIONS:
        has_several = node.op_type in ("Concat", "Max", "Min", "SequenceConstruct", "SequenceInsert", "Where")
        selected = node.inputs if has_several else node.inputs[:1]
        yield from ((x, domain) for x in selected if x and x.dtype == node.outputs[0].dtype)
    elif node.op_type == "Div" and not is_float(node.outputs[0].dtype):
        x, divisor = operands(node)
        if (step := int(scalar_value(divisor) or 0)) > 0:
            yield x, Domain(domain.low * step, min(domain.high * step + step - 1, _UNLIMITED))
    elif node.op_type == "Sub" and producer(node.inputs[1], "Mod"):  # the first step of a floor division
        yield node.inputs[0], domain
    elif node.op_type in ("Add", "Mul", "Sub") and not is_float(node.outputs[0].dtype):
        first, second = operands(node)
        for x, other in ((first, second), (second, first))[: 1 if node.op_type == "Sub" else 2]:
            yield x, _invert(node.op_type, domain, other)


def _invert(op_type: str, domain: Domain, other: Value) -> Domain:
    """The domain of `x` in `op(x, other)`. If `other` comes from the inputs too, each gets a fair share."""
    (low, high), number, largest = domain, scalar_value(other), largest_index(other)
    if op_type == "Mul":
        return Domain(low, high // largest if largest else high)
    if number is not None:
        shift = int(number if op_type == "Sub" else -number)
        return Domain(max(low + shift, 0), high + shift) if high + shift >= 0 else Domain()
    return Domain(low, high if op_type == "Sub" else high // 2 if largest is None else high - largest)
