"""MNN's inexact kernels are avoided only where their error would show."""

import numpy as np
import pytest

from paddle2onnx_py.analysis.manager import Analyses
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.dtypes import FLOAT32
from paddle2onnx_py.ir.graph import Graph, Model, Value
from paddle2onnx_py.onnx_io import writer
from paddle2onnx_py.targets._shared.tanh import refine_tanh
from tests.harness import assert_same, run_onnx
from tests.lowering.test_opsets import f32, feed, floats
from tests.targets.mnn.test_rewrites import IMAGE, build, op_types


@pytest.mark.parametrize(("scale", "is_refined"), [(1e6, True), (2, False)])
def test_a_tanh_that_is_scaled_up_uses_its_series_near_zero(scale, is_refined):
    x = f32(-np.inf, -2, -0.032, -1e-7, 0, 1e-4, 0.031, 0.5, 1e30, np.nan)
    with Helper() as g:
        y = g.Tanh(source := Value(FLOAT32, x.shape, name="x0")) * scale
    graph = Graph([source], g.nodes, [y])
    refine_tanh(graph, Analyses(graph))
    model = writer.to_proto(Model(graph, ["y0"], 17))
    assert ("Where" in op_types(model)) == is_refined
    np.testing.assert_allclose(run_onnx(model, feed([x]))[0][0], np.tanh(x) * scale, rtol=2e-6)


def scorer(weight, is_ranked=True, **attrs):
    bias = floats(len(weight))

    def function(g, x):
        scores = g.Flatten(g.Conv(x, weight, bias, **attrs))
        return [scores, g.emit_many("TopK", 2, scores if is_ranked else g.Flatten(x), [3])[0]]

    return function


@pytest.mark.parametrize(
    ("function", "convolutions"),
    [
        (scorer(floats(3, 4, 3, 3), pads=[1] * 4), 2),
        (scorer(floats(6, 2, 5, 5), pads=[2, 0, 1, 3], group=2, kernel_shape=[5, 5]), 2),
        (scorer(floats(3, 4, 3, 3), is_ranked=False, pads=[1] * 4), 1),
        (scorer(floats(3, 4, 3, 3), pads=[1] * 4, strides=[2, 2]), 1),
        (scorer(floats(3, 4, 3, 3), pads=[2] * 4, dilations=[2, 2]), 1),
        (scorer(floats(4, 1, 3, 3), pads=[1] * 4, group=4), 1),
        (scorer(floats(3, 4, 3, 1), pads=[1] * 4), 1),
        (scorer(floats(3, 4, 3, 3)), 1),
    ],
)
def test_a_square_filter_is_split_if_its_scores_are_ranked(function, convolutions):
    ours, default = build(function, [IMAGE]), build(function, [IMAGE], "onnxruntime")
    assert op_types(ours).count("Conv") == convolutions
    for got, want in zip(run_onnx(ours, feed([IMAGE]))[0], run_onnx(default, feed([IMAGE]))[0], strict=True):
        assert_same(got, want, 1e-4, "scores")
