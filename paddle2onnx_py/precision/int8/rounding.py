"""Round weights so that their errors cancel in the layer's result. All are in units of their scale."""

import numpy as np

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.precision.int8.plan import Moments

_DAMPING = 0.05  # times the mean variance. It keeps the rounding from fitting the calibration inputs alone.


def round_without_data(exact: Array, limit: int) -> Array:
    """The errors of each kernel, or of each 1x1 filter, add up to at most one half.

    The inputs that they multiply are alike, so it is this sum that reaches the result. The weights that are
    nearest to a tie are rounded the other way. The method is SQuant (Guo and others, 2022).
    """
    rounded = np.rint(exact)
    if exact.ndim < 4:
        return np.asarray(rounded)
    errors = (rounded - exact).reshape(-1, exact[0, 0].size if exact[0, 0].size > 1 else exact[0].size)
    excess = np.rint(errors.sum(1, keepdims=True))
    order, changes = np.argsort(-np.sign(excess) * errors, kind="stable"), np.empty_like(errors)
    np.put_along_axis(changes, order, np.sign(excess) * (np.arange(order.shape[1]) < np.abs(excess)), 1)
    return np.asarray(rounded - changes.reshape(exact.shape)).clip(-limit, limit)


def round_with_data(exact: Array, limit: int, moments: Moments) -> tuple[Array, Array]:
    """`exact` has a row or a filter for each output channel.

    Also returns how the remaining errors move the mean of each channel, for the bias to make up for.
    """
    if moments.covariance is None:
        rounded = round_without_data(exact, limit)
    else:
        rounded = _round_in_turn(exact, limit, moments.covariance)
    channels = exact.shape[1]
    errors = (rounded - exact).reshape(len(moments.mean) // channels, -1, channels, exact[0, 0].size).sum(3)
    return rounded, np.einsum("goi,gi->go", errors, moments.mean.reshape(-1, channels)).reshape(-1)


def _round_in_turn(exact: Array, limit: int, covariance: Array) -> Array:
    """Each weight takes up the errors of those before it, as far as their inputs are correlated.

    The method is GPTQ (Frantar and others, 2022), within each block of input channels.
    """
    blocks, size, _ = covariance.shape
    damping = _DAMPING * np.einsum("bii->", covariance) / (blocks * size) or 1
    factors = np.linalg.cholesky(np.linalg.inv(covariance + damping * np.eye(size)))
    weights = exact.reshape(-1, blocks, size).transpose(1, 2, 0).astype(float, order="C")
    errors = np.zeros_like(weights)
    for i in range(size):
        wanted = weights[:, i] - (factors[:, i, None, :i] @ errors[:, :i])[:, 0]
        weights[:, i] = np.rint(wanted).clip(-limit, limit)
        errors[:, i] = (wanted - weights[:, i]) / factors[:, i, i, None]
    return weights.transpose(2, 0, 1).reshape(exact.shape)
