"""How far two outputs agree in what a user takes from them: the choices, the boxes or the text."""

import math
from typing import NamedTuple

import numpy as np

from paddle2onnx_py.ir.dtypes import Array, is_float
from paddle2onnx_py.verification.compare import Tolerance, find_errors
from paddle2onnx_py.verification.magnitudes import as_floats

_ROW_TOLERANCE = Tolerance(0.02)
_MAX_ROWS = 2000  # of one output that are looked for in the other


class Agreement(NamedTuple):
    share: float
    what: str  # completes "97% of the ..."

    def __str__(self) -> str:
        return f"{math.floor(self.share * 1e4) / 100:g}% of the {self.what}"


def measure_agreement(
    name: str, actual: Array, expected: Array, tolerance: Tolerance, is_ranked: bool
) -> Agreement:
    """`is_ranked` says that the model sorts by a score, so that rows may have moved."""
    is_table = is_ranked and expected.ndim in (2, 3) and 4 <= expected.shape[-1] <= 10
    if is_table or actual.shape != expected.shape:
        return Agreement(_share_of_rows(actual, expected), f"rows of {name} are the same")
    if not is_float(expected.dtype):
        return Agreement(float(np.mean(actual == expected)), f"values of {name} are the same")
    actual, expected = as_floats(actual), as_floats(expected)
    if expected.min() >= 0 and expected.max() <= 1 and np.isfinite(actual).all():
        for axis in (-1, 1)[: expected.ndim]:
            if np.allclose(expected.sum(axis), 1, atol=0.01):
                chosen = np.take_along_axis(expected, actual.argmax(axis, keepdims=True), axis)
                is_best = chosen >= expected.max(axis, keepdims=True) * (1 - tolerance.rtol)
                return Agreement(float(is_best.mean()), f"top classes of {name} are the same")
        share = float(np.mean((actual > 0.5) == (expected > 0.5)))
        return Agreement(share, f"probabilities of {name} are on the same side of 0.5")
    wrong, _, _ = find_errors(actual, expected, tolerance)
    return Agreement(1 - float(wrong.mean()), f"values of {name} are within the tolerance")


def count_other_rows(actual: Array, expected: Array) -> int:
    """About how many rows only one of two tables has."""
    return round((1 - _share_of_rows(actual, expected)) * max(len(actual), len(expected)))


def _share_of_rows(actual: Array, expected: Array) -> float:
    if not actual.size or not expected.size or actual.ndim != expected.ndim or not expected.ndim:
        return 0
    width = expected.shape[-1] if expected.ndim > 1 else 1
    if expected.ndim > 1 and actual.shape[-1] != width:
        return 0
    rows, targets = (as_floats(x).reshape(-1, width) for x in (actual, expected))
    margins = _ROW_TOLERANCE.margin(targets) if is_float(expected.dtype) else np.zeros_like(targets)
    sampled = range(0, len(targets), len(targets) // _MAX_ROWS + 1)
    found = [(np.abs(rows - targets[i]) <= margins[i]).all(axis=1).any() for i in sampled]
    return float(np.mean(found)) * min(len(targets) / len(rows), 1)
