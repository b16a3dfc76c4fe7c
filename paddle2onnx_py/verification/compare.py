"""Compare tensors within a tolerance, and recognize outputs whose match would prove nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from paddle2onnx_py.ir.dtypes import Array, is_float
from paddle2onnx_py.verification.magnitudes import (
    MIN_MAGNITUDE,
    as_floats,
    find_score_columns,
    root_mean_square,
    typical_magnitude,
)
from paddle2onnx_py.verification.report import Comparison

_MAX_TIED_ROWS = 2000
_MAX_PLACEHOLDER_SIZE = 4096


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float | None = None

    def margin(self, expected: Array, typical: float | Array | None = None) -> Array:
        """The largest error that each value may have."""
        typical = typical_magnitude(expected) if typical is None else typical
        atol = self.rtol * typical if self.atol is None else self.atol
        return np.asarray(atol + self.rtol * np.abs(expected))


def compare(name: str, actual: Any, expected: Array, tolerance: Tolerance) -> Comparison:
    """Compare the ONNX model's tensor with Paddle's. Integers and booleans must be equal."""
    result = Comparison(name, expected.dtype.name, expected.shape)
    if not isinstance(actual, np.ndarray):
        return replace(result, problem=f"it is a {type(actual).__name__}, not a tensor")
    if actual.shape != expected.shape:
        shapes = f"its shape is {list(actual.shape)}, and Paddle's is {list(expected.shape)}"
        return replace(result, problem=shapes)
    if actual.dtype != expected.dtype:
        return replace(result, problem=f"its dtype is {actual.dtype}, and Paddle's is {expected.dtype}")
    wrong, abs_error, rel_error = find_errors(actual, expected, tolerance)
    problem = None
    if count := np.count_nonzero(wrong):
        at = np.unravel_index(np.argmax(wrong), wrong.shape)
        first = f"at {list(map(int, at))} it is {actual[at]!s}, and Paddle's is {expected[at]!s}"
        problem = f"{count:,} of {expected.size:,} values differ; {first}"
    return replace(result, abs_error=abs_error, rel_error=rel_error, problem=problem)


def find_errors(actual: Array, expected: Array, tolerance: Tolerance) -> tuple[Array, float, float]:
    """A mask of the wrong values, the largest absolute error, and the largest relative error."""
    wrong = np.asarray(actual != expected)
    if not wrong.any():
        return wrong, 0.0, 0.0
    is_inexact, actual, expected = is_float(expected.dtype), as_floats(actual), as_floats(expected)
    with np.errstate(all="ignore"):
        gap, typical, is_special = np.abs(actual - expected), typical_magnitude(expected), np.False_
        if not np.isfinite(gap.max()):
            finite = np.isfinite(actual) & np.isfinite(expected)
            is_special = ~finite & wrong & ~(np.isnan(actual) & np.isnan(expected))
            gap, expected = np.nan_to_num(np.where(finite, gap, 0)), np.where(finite, expected, 0)
        relative = gap / np.minimum(np.abs(expected) + typical, np.finfo(gap.dtype).max)
        if is_inexact:
            exceeds = (
                relative > tolerance.rtol if tolerance.atol is None else gap > tolerance.margin(expected)
            )
            wrong = exceeds | is_special
    return np.asarray(wrong), float(gap.max()), float(np.nan_to_num(relative.max()))


def align_ties(actual: Sequence[Array], expected: Sequence[Array], tolerance: Tolerance) -> list[Array]:
    """`actual`, with detections of equal score put in Paddle's order.

    A detection is one row of each tensor that has that many rows, such as boxes, labels and masks.
    """
    tensors = list(actual)
    alike = [i for i, x in enumerate(actual) if x.shape == expected[i].shape and x.size]
    for leading in dict.fromkeys(expected[i].shape[:rank] for rank in (1, 2) for i in alike):
        group = [i for i in alike if expected[i].shape[: len(leading)] == leading]
        count = math.prod(leading)
        actual_rows = [tensors[i].reshape(count, -1) for i in group]
        expected_rows = [expected[i].reshape(count, -1) for i in group]
        if count > 1 and (order := _match_tied_rows(actual_rows, expected_rows, tolerance)) is not None:
            for i, rows in zip(group, actual_rows, strict=True):
                tensors[i] = rows[order].reshape(expected[i].shape)
    return tensors


def _match_tied_rows(actual: list[Array], expected: list[Array], tolerance: Tolerance) -> Array | None:
    rows, targets = (np.hstack(list(map(as_floats, side))) for side in (actual, expected))
    margin = np.hstack([tolerance.margin(x) if is_float(x.dtype) else np.zeros(x.shape) for x in expected])
    with np.errstate(invalid="ignore"):
        close = np.abs(rows - targets) <= margin
        moved = np.flatnonzero(~close.all(axis=1))
        scores = find_score_columns(targets) & close.all(axis=0)
        if not 1 < len(moved) <= _MAX_TIED_ROWS or not scores.any():
            return None
        order, unmatched = np.arange(len(rows)), moved
        for row in moved:
            score_gaps = np.abs(rows[:, scores][unmatched] - targets[row, scores])
            tied = unmatched[(score_gaps <= margin[row, scores]).all(axis=1)]
            matches = tied[(np.abs(rows[tied] - targets[row]) <= margin[row]).all(axis=1)]
            if not len(matches):
                return None
            order[row], unmatched = matches[0], unmatched[unmatched != matches[0]]
    return order


def has_same_rows(actual: Array, expected: Array, tolerance: Tolerance) -> bool:
    """Whether two tables hold the same rows, in any order."""
    margin = tolerance.margin(expected)
    moved = np.flatnonzero(~(np.abs(actual - expected) <= margin).all(axis=1))
    if len(moved) > _MAX_TIED_ROWS:
        return False
    return all((np.abs(actual[moved] - expected[row]) <= margin[row]).all(axis=1).any() for row in moved)


def has_variation(x: Array, tolerance: Tolerance) -> bool:
    """Whether the values are so far apart that no single constant is within the tolerance of them all."""
    finite = as_floats(x)[np.isfinite(x)]
    if not finite.size or not is_float(x.dtype):
        return bool(finite.size and finite.min() < finite.max())
    margin = tolerance.margin(finite, root_mean_square(finite) + MIN_MAGNITUDE)
    with np.errstate(over="ignore"):
        return bool((finite - margin).max() > (finite + margin).min())


def explain_uninformative(runs: Sequence[Array], tolerance: Tolerance) -> str | None:
    """Why a match with Paddle's values of one output would prove nothing, or None if it would count."""
    nonempty = [x for x in runs if x.size]
    if not nonempty:
        return "empty"
    if not any(np.isfinite(x).any() for x in nonempty):
        return "not finite"
    if len(runs) == 1 and nonempty[0].size == 1 and is_float(nonempty[0].dtype):
        return None if nonempty[0].item() else "constant"
    if len(runs) > 1 and all(x.ndim > 1 and x.size <= _MAX_PLACEHOLDER_SIZE for x in nonempty):
        first, *others = (np.unique(x.reshape(-1, x.shape[-1]), axis=0) for x in nonempty)
        if len(first) == 1 and others and all(np.array_equal(first, rows) for rows in others):
            return "constant"  # such as the placeholder row of a detector that found nothing
    values = (
        np.concatenate(nonempty, axis=None)
        if all(x.size <= _MAX_PLACEHOLDER_SIZE for x in nonempty)
        else nonempty[0]
    )
    return None if any(has_variation(x, tolerance) for x in (values, *nonempty)) else "constant"
