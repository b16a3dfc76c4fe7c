"""The forms that the default target writes so that other runtimes load its files too."""

import numpy as np
import pytest

from paddle2onnx_py.composites.greedy_nms import GreedyNms, greedy_nms
from tests.harness import run_onnx
from tests.harness.targets import default_target
from tests.lowering.test_opsets import feed, floats
from tests.targets.test_targets import build, op_types

SPECIAL = np.float32([np.nan, -np.inf, np.inf, -0.0, 1])


@pytest.mark.parametrize(
    ("dtype", "opset", "ops"),
    [("float32", 17, "GreaterOrEqual Where"), ("float32", 11, "IsNaN Where"), ("float64", 20, "IsNaN Where")],
)
def test_nan_is_found_by_a_comparison(dtype, opset, ops):
    arrays = [SPECIAL.astype(dtype)]
    model = build(lambda g, x: g.Where(g.IsNaN(x), 7, x), arrays, default_target(opset))
    assert op_types(model) == ops.split()
    assert run_onnx(model, feed(arrays))[0][0].tolist() == [7, -np.inf, np.inf, 0, 1]


def test_the_nms_op_stands_outside_the_branch():
    def suppress(g, boxes, scores):
        return greedy_nms(g, boxes, scores, GreedyNms(0.5))

    ops = op_types(build(suppress, [floats(1, 9, 4), floats(1, 2, 9)], default_target()))
    assert ops.index("NonMaxSuppression") < ops.index("If")


def test_the_nodes_that_join_the_directions_of_a_layer_stay():
    def layer(g, x):
        weights = [floats(2, 16, 3), floats(2, 16, 4)]
        y = g.LSTM(x, *weights, hidden_size=4, direction="bidirectional")
        return g.move_axis(g.Reshape(g.move_axis(y, 1, 2), [0, 0, 8]), 0, 1)

    model = build(layer, [floats(5, 1, 3)], default_target())
    assert op_types(model) == ["LSTM", "Transpose", "Reshape", "Transpose"]


@pytest.mark.parametrize(
    ("shape", "dtype", "ops"),
    [
        ((4, 3), "float64", "Gemm"),
        ((2, 4, 1), "float64", "Reshape MatMul"),
        ((2, 1, 4), "float64", "Reshape MatMul"),
        ((2, 1, 0), "float64", "Squeeze Unsqueeze MatMul"),
        ((2, 4, 3), "float64", "Transpose Sum MatMul"),
        ((4, 3), "float32", "Transpose MatMul"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_float64_product_needs_no_transpose(shape, dtype, ops, order):
    x = floats(*shape).astype(dtype)
    model = build(lambda g, x: g.MatMul(*[g.move_axis(x, -1, -2), x][::order]), [x], default_target())
    assert op_types(model) == ops.split()
    expected = np.matmul(*[x.swapaxes(-1, -2), x][::order])
    np.testing.assert_allclose(run_onnx(model, feed([x]))[0][0], expected, atol=1e-5)


@pytest.mark.parametrize(("perm", "is_separated"), [([0, 4, 1, 2, 3], True), ([0, 1, 3, 2, 4], False)])
def test_a_change_of_layout_is_kept_from_the_resize_of_a_volume(perm, is_separated):
    def resize(g, x):
        return g.Resize(g.Transpose(x, perm=perm), None, np.float32([1, 1, 2, 2, 2]), mode="linear")

    x = floats(1, 2, 3, 4, 5)
    model = build(resize, [x], default_target())
    assert ("Flatten" in op_types(model)) == is_separated
    assert run_onnx(model, feed([x]))[0][0].size == 8 * x.size
