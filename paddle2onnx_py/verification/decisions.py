"""How often a quantized model decides as the float model does: on classes, masks or boxes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from paddle2onnx_py.ir.dtypes import Array, is_float
from paddle2onnx_py.verification.agreement import Agreement
from paddle2onnx_py.verification.magnitudes import root_mean_square

_VALUE_TOLERANCE = 0.1  # times the sum of a value's magnitude and the typical one
_MAX_ROW_ERROR = 0.5  # a row of features can keep its largest element and lose all the others
_CONFIDENT, _PLAUSIBLE, _MIN_IOU = 0.5, 0.25, 0.7
_MAX_COORDINATES = 10


def compare_decisions(names: Sequence[str], runs: Iterable[tuple[Sequence[Any], Sequence[Any]]]) -> Agreement:
    """Each run has the actual outputs and the expected ones. Returns the output that agrees least."""
    same, total = Counter[str](), Counter[str]()
    for actual, expected in runs:
        outputs = [x for x in zip(names, actual, expected, strict=True) if isinstance(x[2], np.ndarray)]
        for name, got, wanted in [x for x in outputs if _is_detections(x[2])] or outputs:
            matches, what = _compare(got, wanted)
            same[f"{what} of {name} are the same"] += int(matches.sum())
            total[f"{what} of {name} are the same"] += matches.size
    shares = (Agreement(same[what] / count, what) for what, count in total.items() if count)
    return min(shares, default=Agreement(0, "outputs could be compared, since they are all empty"))


def _compare(actual: Array, expected: Array) -> tuple[Array, str]:
    if _is_detections(expected):
        return np.concatenate([_find_boxes(expected, actual), _find_boxes(actual, expected)]), "boxes"
    if actual.shape != expected.shape or not expected.size:
        return np.zeros(max(actual.size, expected.size), bool), "values"
    if not is_float(expected.dtype):
        return np.asarray(actual == expected), "values"
    if (axis := _class_axis(expected)) is not None:
        is_near = np.linalg.norm(actual - expected, axis=axis) <= _MAX_ROW_ERROR * np.linalg.norm(
            expected, axis=axis
        )
        is_probability = expected.min() >= 0 and np.allclose(expected.sum(axis), 1, atol=0.01)
        return (actual.argmax(axis) == expected.argmax(axis)) & (is_near | is_probability), "top classes"
    if expected.ndim == 4 and expected.shape[1] == 1 and expected.min() >= 0 and expected.max() <= 1:
        found, wanted = actual > 0.5, expected > 0.5
        return (found == wanted)[found | wanted], "mask pixels"  # the background would hide any loss
    margin = _VALUE_TOLERANCE * (np.abs(expected) + root_mean_square(expected))
    return np.asarray(np.abs(actual - expected) <= margin), "values"


def _class_axis(x: Array) -> int | None:
    """Scores for each sample, token or pixel. An image, or a list of coordinates, has none."""
    match x.shape:
        case (_, classes) if classes > 1:
            return 1
        case (_, _, classes) if classes > _MAX_COORDINATES:
            return 2
        case (_, classes, _, _) if classes not in (1, 3):
            return 1
    return None


def _is_detections(x: Array) -> bool:
    """Rows of a label, a score and the corners."""
    if x.ndim != 2 or x.shape[1] not in (6, 10) or not is_float(x.dtype):
        return False
    return bool(np.all((x[:, 0] == np.rint(x[:, 0])) & (x[:, 1] >= 0) & (x[:, 1] <= 1)))


def _find_boxes(rows: Array, others: Array) -> Array:
    """For each confident row, whether the other model found the object too."""
    rows, others = rows[rows[:, 1] >= _CONFIDENT][:, None], others[others[:, 1] >= _PLAUSIBLE][None]
    corners = (x[..., 2:].reshape(*x.shape[:2], x.shape[2] // 2 - 1, 2) for x in (rows, others))
    (low, high), (other_low, other_high) = ((x.min(2), x.max(2)) for x in corners)
    shared = (np.minimum(high, other_high) - np.maximum(low, other_low)).clip(0).prod(-1)
    union = (high - low).prod(-1) + (other_high - other_low).prod(-1) - shared
    return np.asarray(((shared >= _MIN_IOU * union) & (rows[..., 0] == others[..., 0])).any(1))
