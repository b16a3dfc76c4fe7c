"""Merging scales and shifts loses no digits, and a failure does not become an answer."""

import math

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException

from paddle2onnx_py.ir.dtypes import FLOAT32, INT32, INT64
from tests.passes.graphs import build, optimized_ops, session, weights
from tests.passes.patterns import (
    IMAGE,
    ROWS,
    conv,
    int32_size,
    norm,
)

ONES, ZEROS = np.ones(4, "float32"), np.zeros(4, "float32")
EYE = np.eye(4, dtype="float32")


def near(g, x, centre, spread=1):
    """Values near `centre`, made where no rule can reach."""
    return g.Abs(x * spread + centre)


def standardized(g, x, mean=0, variance=1):
    return g.BatchNormalization(x, ONES, ZEROS, ONES * mean, ONES * variance, epsilon=1e-12)


def pointwise(g, x, gain=1, bias=0):
    return g.Conv(x, (EYE * gain)[..., None, None], ONES * bias)


MERGES = {
    "centre_then_norm": (ROWS, lambda g, x: norm(g, (near(g, x, 1e6) - 1e6) / 3)),
    "centre_then_small_variance": (ROWS, lambda g, x: standardized(g, near(g, x, 9, 1e-4) - 9, 0, 1e-7)),
    "centre_and_shrink": (IMAGE, lambda g, x: g.Abs((g.Relu(x + 1e5) - 1e5) / 3e4) * 3e4),
    "shifts_that_cancel": (IMAGE, lambda g, x: g.Relu(x) + 12582912 - 12582912),
    "biases_that_cancel": (IMAGE, lambda g, x: pointwise(g, x, bias=1e6) - 1e6),
    "small_bias_then_large_shift": (IMAGE, lambda g, x: g.Abs(pointwise(g, x, bias=0.3) + 1e6) - 1e6),
    "large_mean_after_bias": (IMAGE, lambda g, x: standardized(g, pointwise(g, x, bias=1e5), 1e5, 0.7)),
    "large_mean_after_conv": (
        IMAGE,
        lambda g, x: standardized(g, pointwise(g, near(g, x, 1e5), 3), 3e5, 0.7),
    ),
    "centre_after_conv": (IMAGE, lambda g, x: (pointwise(g, near(g, x, 1e6)) - 1e6) / 3),
    "centre_after_dense": (ROWS, lambda g, x: (g.MatMul(near(g, x, 1e6), EYE) - 1e6) / 3),
    "centre_after_tokens": (
        IMAGE,
        lambda g, x: (g.MatMul(near(g, g.move_axis(x, 1, 3), 1e6), EYE) - 1e6) / 3,
    ),
    "shifts_after_layer_norm": (ROWS, lambda g, x: g.LayerNormalization(x, ONES, ONES * 1e6) - 1e6),
    "centre_before_conv": (IMAGE, lambda g, x: conv(g, near(g, x, 1e6) - 1e6, pad=0)),
    "centre_before_large_weights": (IMAGE, lambda g, x: pointwise(g, near(g, x, 9, 1e-4) - 9, 3001)),
    "branches_that_cancel": (IMAGE, lambda g, x: pointwise(g, x, 1, 1e6) + pointwise(g, x, 3, -1e6)),
    "branch_with_large_mean": (
        IMAGE,
        lambda g, x: conv(g, y := near(g, x, 1e5), 1, 0) * 1e-5 + standardized(g, y, 1e5),
    ),
    "weights_overflow": (IMAGE, lambda g, x: pointwise(g, g.Abs(x * 1e-38), 1e28) * 1e11),
    "weights_underflow": (IMAGE, lambda g, x: g.Abs(pointwise(g, g.Abs(x * 1e36), 1e-32) * 1e-11) * 1e7),
    "scales_underflow": (IMAGE, lambda g, x: g.Abs(g.Relu(x * 1e37) * 1e-11 * 1e-11 * 1e-11 * 1e-11) * 1e7),
    "zero_meets_infinity": (IMAGE, lambda g, x: g.Relu(x * 1e30) * 1e11 * 0),
    "zero_meets_mask": (
        IMAGE,
        lambda g, x: (conv(g, x) - math.inf) * np.float32([0, 1, 2, 3])[:, None, None],
    ),
    "size_wraps_round": (ROWS, lambda g, x: g.cast((int32_size(g, x, 0) - 5) * 50_000 * 50_000, INT64)),
}


@pytest.mark.parametrize(("shape", "function"), MERGES.values(), ids=MERGES)
def test_the_answer_is_kept(shape, function):
    optimized_ops(function, shape)


def test_an_empty_batch_is_reshaped():
    graph = build(lambda g, x: g.Reshape(x, [g.dim(x, 0), 4, g.dim(x, 2) * g.dim(x, 3)], allowzero=1), IMAGE)
    assert session(graph).run(None, {"x0": weights(0, 4, 2, 3)})[0].shape == (0, 4, 6)


def squeezed_by_tensor(g, x):
    target = g.Compress(g.dims(x), [False, True], axis=0)
    target.shape = (1,)
    return g.Reshape(x, target)


ASSUMPTIONS = {
    "squeeze": lambda g, x: g.Unsqueeze(g.Squeeze(x, [0]), [-1]),
    "squeeze_last": lambda g, x: g.Squeeze(g.Unsqueeze(x, [-1]), [0]),
    "squeeze_of_fill": lambda g, x: g.Squeeze(g.full([g.dim(x, 0), 5], 1, FLOAT32), [0]),
    "reshape": squeezed_by_tensor,
    "reshape_first": lambda g, x: g.Unsqueeze(squeezed_by_tensor(g, g.cast(x, INT32)), [1]),
}


@pytest.mark.parametrize("function", ASSUMPTIONS.values(), ids=ASSUMPTIONS)
def test_a_node_that_assumes_a_size_of_one_still_fails_on_another(function):
    model = session(build(function, ("n", "w")))
    model.run(None, {"x0": weights(1, 3)})
    with pytest.raises((Fail, RuntimeException), match=r"Squeeze|Reshape"):
        model.run(None, {"x0": weights(2, 3)})
