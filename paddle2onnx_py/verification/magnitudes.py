"""The typical magnitude of a tensor's values, which scales the absolute tolerance."""

import math

import numpy as np

from paddle2onnx_py.ir.dtypes import Array

MIN_MAGNITUDE = 5e-4  # times float32's tolerance, this is the accuracy of a runtime's sigmoid and tanh
_MASK_THRESHOLD = 9e3  # additive masks use -1e4 and beyond
_GROUP_RATIO = 8  # between the magnitudes of two groups of columns
_MIN_GROUP_VALUES = 16  # fewer may be small by chance
_SHARE_OF_WHOLE = 3e-4  # a small group may have cancelled out, and then has the rounding errors of the whole


def as_floats(x: Array) -> Array:
    return x if x.dtype == np.float32 else x.astype(np.float64)


def typical_magnitude(x: Array) -> Array:
    """The root mean square. Each group of columns or channels has its own, such as boxes and their scores."""
    x = as_floats(x)
    if x.ndim == 2 and 6 <= x.shape[1] <= 10 and find_score_columns(x).any() and np.abs(x).max() > 8:
        return np.array([root_mean_square(column) + MIN_MAGNITUDE for column in x.T])
    typical = whole = np.asarray(root_mean_square(x), x.dtype)
    for axis in {1, x.ndim - 1} if x.ndim > 1 and x.size else ():
        typical = np.fmin(typical, _by_group(x, axis) + _SHARE_OF_WHOLE * whole)
    return np.asarray(typical + MIN_MAGNITUDE, x.dtype)


def _by_group(x: Array, axis: int) -> Array:
    """Slices form a group unless a wide gap lies between their magnitudes. Too small a group gets NaN."""
    slices = x.reshape(math.prod(x.shape[:axis]), x.shape[axis], -1)
    with np.errstate(all="ignore"):
        squares = np.einsum("ijk,ijk->j", slices, slices) / (x.size // x.shape[axis])
        order = np.argsort(squares)
        groups = np.empty_like(order)
        groups[order] = np.append(0, np.cumsum(squares[order[1:]] > _GROUP_RATIO**2 * squares[order[:-1]]))
        counts = np.bincount(groups)
        if len(counts) == 1:
            return np.asarray(np.nan, x.dtype)
        is_large = counts * (x.size // x.shape[axis]) >= _MIN_GROUP_VALUES
        magnitudes = np.where(is_large, np.sqrt(np.bincount(groups, squares) / counts), np.nan)
        return magnitudes[groups].astype(x.dtype).reshape(-1, *[1] * (x.ndim - 1 - axis))


def root_mean_square(x: Array) -> float:
    """Of the finite values, without those of an additive mask."""
    values = as_floats(x).reshape(-1)
    if values.size and -_MASK_THRESHOLD < values.min() <= values.max() < _MASK_THRESHOLD:
        return math.sqrt(np.dot(values, values) / values.size)
    magnitudes = np.abs(values[np.isfinite(values)])
    if 0 < (unmasked := magnitudes[magnitudes < _MASK_THRESHOLD]).max(initial=0) < _MASK_THRESHOLD / 10:
        magnitudes = unmasked
    peak = magnitudes.max(initial=0)
    return float(peak) * math.sqrt(np.mean(np.square(magnitudes / peak))) if peak else 0.0


def find_score_columns(rows: Array) -> Array:
    return np.asarray(((rows >= 0) & (rows <= 1)).all(axis=0) & (rows != np.round(rows)).any(axis=0))
