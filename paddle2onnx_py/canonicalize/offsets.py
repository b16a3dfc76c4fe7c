"""Express integers and list lengths as a base value plus a constant."""

from typing import Any, NamedTuple

import numpy as np

from paddle2onnx_py.ir.dtypes import is_integer
from paddle2onnx_py.ir.program import Op, Var, variables

_VALUE_PRESERVING = frozenset({"array_length", "cast", "reshape", "squeeze", "unsqueeze"})
_MAX_CONSTANT = 2**24  # up to here, a constant is exact in every dtype that an index is kept in


class Offset(NamedTuple):
    base: Var | None  # None for a constant; a list stands for its length
    amount: int

    def plus(self, step: int) -> "Offset":
        return Offset(self.base, self.amount + step)


class OffsetAnalysis:
    """Visits the ops in execution order. Its results hold only for values of one element."""

    def __init__(self) -> None:
        self._known: dict[Var, Offset] = {}

    def __getitem__(self, var: Var) -> Offset:
        if isinstance(var.data, np.ndarray) and var.data.size == 1 and not var.name:
            return _from_constant(var.data.item()) or Offset(var, 0)
        return self._known.get(var) or Offset(var, 0)

    def visit(self, op: Op) -> None:
        result = op.outputs[0] if op.outputs else None
        if isinstance(result, Var) and (found := self._infer(op, result)):
            self._known[result] = found

    def _infer(self, op: Op, result: Var) -> Offset | None:
        operands = list(variables(op.inputs))
        if op.type == "full":
            return _from_constant(op.attrs.get("value"))
        if op.type == "full_int_array" and len(values := op.attrs.get("value", ())) == 1:
            return _from_constant(values[0])
        if op.type == "assign_value" and _is_index(result) and np.size(op.attrs["values"]) == 1:
            return _from_constant(np.asarray(op.attrs["values"]).item())
        if op.type == "create_array":
            return Offset(None, 0)
        if op.type == "array_append":
            return self[operands[0]].plus(1)
        if not operands or not _is_index(result) or not (operands[0].is_list or _is_index(operands[0])):
            return None
        first, last = self[operands[0]], self[operands[-1]]
        if op.type in _VALUE_PRESERVING or (op.type == "stack" and len(operands) == 1):
            return first
        if op.type == "increment":
            step = _from_constant(op.attrs.get("value", 1))
        elif op.type == "scale" and last == (None, 1):
            step = _from_constant(op.attrs.get("bias", 0))
        elif op.type in ("add", "subtract") and last.base is None:
            step = Offset(None, last.amount if op.type == "add" else -last.amount)
        else:
            return None
        return step and first.plus(step.amount)


def _is_index(var: Var) -> bool:
    return not var.is_list and var.dtype is not None and is_integer(var.dtype) and var.dtype.itemsize >= 4


def _from_constant(number: Any) -> Offset | None:
    is_integral = type(number) in (int, float) and abs(number) <= _MAX_CONSTANT and number == int(number)
    return Offset(None, int(number)) if is_integral else None
