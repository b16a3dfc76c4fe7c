"""The forms that are written for speed give the answers of the plain graph."""

import numpy as np
import paddle
import pytest
from paddle import nn

from paddle2onnx_py import Step, convert
from paddle2onnx_py.ir.dtypes import BOOL
from paddle2onnx_py.verification.onnx_graph import walk
from tests.harness import N, assert_same, case, check, floats, record, run_onnx
from tests.lowering.test_opsets import build, feed
from tests.targets.onnxruntime.test_quantized_kernels import BIAS, IMAGE, pair, weight

RNG = np.random.default_rng(0)
TOKENS, MATRIX = RNG.normal(size=(2, 5, 4)).astype("float32"), RNG.normal(size=(4, 4)).astype("float32")


def lowered_ops(function, *arrays):
    plain, fast = build(function, arrays), build(function, arrays, 17)
    for got, wanted in zip(*(run_onnx(model, feed(arrays))[0] for model in (fast, plain)), strict=True):
        assert_same(got, wanted)
    return [node.op_type for node in walk(fast.graph.node)]


def decoder(first=0, step=1, reads=False, scans=False, condition=True, head=lambda g, y: y, **attrs):
    def function(g, x):
        def body(_, i, state, buffer):
            state = g.Tanh(state + (g.ReduceSum(buffer, [1], keepdims=0) if reads else 1))
            update = g.Unsqueeze(head(g, state), [1])
            buffer = g.ScatterElements(buffer, g.Expand(i, g.dims(update)), update, axis=1, **attrs)
            return Step([i + step, state, buffer], [buffer] if scans else [], g.Less(i + step, 3))

        start = g.constant(True) if condition else g.Less(g.ReduceMin(x, keepdims=0), 0)
        return g.loop(body, [g.constant(first), g.Gather(x, 0, axis=1), x], condition=start)

    return function


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"first": 1},
        {"step": 2},
        {"reads": True},
        {"scans": True},
        {"condition": False},
        {"reduction": "add"},
    ],
    ids=str,
)
def test_only_a_buffer_that_is_filled_in_order_is_scanned(change):
    assert ("ScatterElements" in lowered_ops(decoder(**change), TOKENS)) == bool(change)


@pytest.mark.parametrize(("attrs", "stays"), [({}, False), ({"transB": 1}, True)])
def test_a_head_leaves_the_loop(attrs, stays):
    function = decoder(head=lambda g, y: g.Sigmoid(g.Gemm(y, MATRIX, MATRIX[0], **attrs)))
    assert ("Gemm" in lowered_ops(function, TOKENS)) == stays


@pytest.mark.parametrize("raised", [True, False])
def test_a_break_needs_no_branch(raised):
    def function(g, x):
        def body(_, done):
            is_end = g.Greater(g.ReduceSum(x, keepdims=0), 0)
            return Step(g.branch(is_end, lambda: [g.constant(raised, BOOL)], lambda: [done]))

        return g.loop(body, [g.constant(not raised, BOOL)], 2)

    assert all(("If" in lowered_ops(function, x)) != raised for x in (TOKENS, -TOKENS))


@pytest.mark.parametrize("length", [6, 4], ids=["fits", "too short"])
def test_a_decoder_of_paddle_writes_in_place(length, tmp_path):
    class Decoder(nn.Layer):
        def forward(self, x):
            steps, i = paddle.zeros([paddle.shape(x)[0], length, 3]), paddle.zeros([], "int64")
            while paddle.logical_and(i < 6, x.sum() < 40):
                x = x.abs() * 2
                steps[:, i] = x
                i += 1
            return steps

    row = case("decoder", Decoder, floats(N, 3, low=0.5), jit=True)
    check(row, recording := record(row, tmp_path))
    nodes = walk(convert(recording.program).model.graph.node)
    assert any(node.op_type == "ScatterElements" for node in nodes) == (length == 6)


@pytest.mark.parametrize(("axis", "stays"), [(1, False), (-1, True)])
def test_softmax_over_channels(axis, stays):
    assert ("Softmax" in lowered_ops(lambda g, x: g.Softmax(x * 50, axis=axis), IMAGE)) == stays


@pytest.mark.parametrize("is_residual", [True, False])
def test_a_residual_is_not_fused_with_its_norm(is_residual):
    def function(g, x):
        return g.LayerNormalization(x + (g.Tanh(x) if is_residual else MATRIX[0]), MATRIX[1])

    assert ("Sum" in lowered_ops(function, TOKENS)) == is_residual


@pytest.mark.parametrize(("kernel", "dequantizers"), [(3, 1), (1, 2)])
def test_a_quantized_convolution_with_a_bias_reads_plain_floats(kernel, dequantizers):
    def function(g, x):
        return pair(g, g.Conv(pair(g, x), weight(g, (32, 16, kernel, kernel), 0), BIAS), 9.1)

    fast, plain = build(function, [IMAGE], 17), build(function, [IMAGE], 17, before_lowering=[])
    assert [node.op_type for node in fast.graph.node].count("DequantizeLinear") == dequantizers
    (got,), (wanted,) = (run_onnx(model, feed([IMAGE]))[0] for model in (fast, plain))
    assert np.abs(got - wanted).max() < 0.08
