"""The tolerances that apply to one pair of models."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from typing_extensions import Self

from paddle2onnx_py.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT32, INT64, Array
from paddle2onnx_py.ir.program import Op
from paddle2onnx_py.verification import op_traits
from paddle2onnx_py.verification.agreement import Agreement, measure_agreement
from paddle2onnx_py.verification.compare import Tolerance, align_ties, compare
from paddle2onnx_py.verification.onnx_graph import walk
from paddle2onnx_py.verification.paddle import versions
from paddle2onnx_py.verification.paddle.program_index import ProgramIndex
from paddle2onnx_py.verification.report import Comparison
from paddle2onnx_py.verification.settings import VerifySettings

FLOAT32_RTOL, FLOAT16_RTOL, QUANTIZED_RTOL = 1e-3, 2e-2, 2e-2


class Tolerances:
    def __init__(
        self, index: ProgramIndex, graph: onnx.GraphProto, paddle_version: str, settings: VerifySettings
    ) -> None:
        self.is_quantized = any(map(op_traits.is_quantizing, index.ops.values()))
        self.is_half = _has_float16(graph) or any(
            var.dtype is not None and var.dtype in (FLOAT16, BFLOAT16) for var in index.vars.values()
        )
        self.is_from_older_paddle = versions.is_from_older_paddle(index.program, paddle_version)
        self.is_set_by_user = settings.rtol is not None or settings.atol is not None
        self._has_ranking = any(map(op_traits.is_ranking, index.ops.values()))
        self.for_one_op = Tolerance(FLOAT16_RTOL if self.is_half else FLOAT32_RTOL)  # given Paddle's operands
        default = max(self.for_one_op.rtol, QUANTIZED_RTOL if self.is_quantized else 0)
        self.for_outputs = Tolerance(default if settings.rtol is None else settings.rtol, settings.atol)

    def at_least(self, rtol: float) -> Self:
        """For a runtime that is less accurate, unless the user has set the tolerance."""
        other = copy.copy(self)
        if not self.is_set_by_user:
            other.for_outputs = Tolerance(max(self.for_outputs.rtol, rtol))
        return other

    def compare_outputs(
        self, names: Sequence[str], actual: Sequence[Any], expected: Sequence[Array]
    ) -> list[Comparison]:
        tensors, notes = zip(*map(self.reconcile_dtype, actual, expected), strict=True)
        rows = zip(names, tensors, expected, notes, strict=True)
        results = [replace(compare(name, x, y, self.for_outputs), note=note) for name, x, y, note in rows]
        are_tensors = all(isinstance(tensor, np.ndarray) for tensor in tensors)
        if self._has_ranking and are_tensors and any(x.problem for x in results):
            for i, aligned in enumerate(align_ties(tensors, expected, self.for_outputs)):
                retried = compare(names[i], aligned, expected[i], self.for_outputs)
                if results[i].problem and not retried.problem:
                    results[i] = replace(retried, note="only the order of ties differs")
        return results

    def measure_agreement(self, name: str, actual: Array, expected: Array) -> Agreement:
        return measure_agreement(name, actual, expected, self.for_outputs, self._has_ranking)

    def reconcile_dtype(self, actual: Any, expected: Array) -> tuple[Any, str | None]:
        """Cast to Paddle's dtype where the difference is no fault, and return a note that says so."""
        if not isinstance(actual, np.ndarray):
            return actual, None
        if self.is_half and (actual.dtype, expected.dtype) == (FLOAT16, FLOAT32):
            return actual.astype(FLOAT32), "float16 in ONNX"
        if self.is_from_older_paddle and (actual.dtype, expected.dtype) == (INT32, INT64):
            return actual.astype(INT64), "int32 in ONNX; Paddle 3 widens some int32 results of older models"
        return actual, None

    def find_changed_op(self, ops: Iterable[Op]) -> Op | None:
        """The first op that this Paddle computes differently from the one that saved the model."""
        return next(filter(versions.has_changed_meaning, ops), None) if self.is_from_older_paddle else None


def _has_float16(graph: onnx.GraphProto) -> bool:
    """A cast of an output does not count."""
    half, outputs = onnx.TensorProto.FLOAT16, {value.name for value in graph.output}
    casts = (node for node in walk(graph.node) if node.op_type == "Cast" and node.output[0] not in outputs)
    return (
        any(tensor.data_type == half for tensor in graph.initializer)
        or any(value.type.tensor_type.elem_type == half for value in graph.input)
        or any(attr.name == "to" and attr.i == half for node in casts for attr in node.attribute)
    )
