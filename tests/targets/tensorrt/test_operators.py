"""The nodes that TensorRT's target rewrites or refuses, and its form of quantized layers."""

import numpy as np
import pytest

from paddle2onnx_py import UnsupportedError
from paddle2onnx_py.ir.dtypes import FLOAT32, INT8, INT16, UINT8
from tests.lowering.test_opsets import f32, floats, ints, op
from tests.targets.tensorrt.harness import check, lowered, only, op_types

IMAGES = [[floats(2, 3, 7, 6)], [floats(1, 3, 4, 9)]]
TIES = [[np.round(x)] for (x,) in IMAGES]
POOL = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}


def pool_pixels(rows, is_joined):
    def function(g, x):
        pixels = g.Reshape(x, [0, 3, -1])
        pooled = g.MatMul(g.slice(pixels, 1, 0, rows), g.Transpose(pixels, perm=[0, 2, 1]))
        return [pooled, g.Concat(x, -x, axis=1) if is_joined else -x]

    return function


# The op, a graph that must lose it, and a near miss that keeps it.
REWRITES = {
    "indices": (
        "MaxPool",
        op("MaxPool", outputs=2, **POOL),
        lambda g, x: op("MaxPool", outputs=2, **POOL)(g, x)[0],
    ),
    "ceil indices": (
        "MaxPool",
        op("MaxPool", outputs=2, ceil_mode=1, **POOL),
        op("MaxPool", ceil_mode=1, **POOL),
    ),
    "dilated": ("MaxPool", op("MaxPool", dilations=[1, 2], **POOL), op("MaxPool", dilations=[1, 1], **POOL)),
    "overhang": (
        "AveragePool",
        op("AveragePool", ceil_mode=1, count_include_pad=1, **POOL),
        op("AveragePool", count_include_pad=1, **POOL),
    ),
    "norm of 3": ("LpPool", op("LpPool", p=3, kernel_shape=[2, 2]), op("LpPool", p=2, kernel_shape=[2, 2])),
    "pooled pixels": ("MatMul", pool_pixels(1, True), pool_pixels(2, True)),
    "not joined": ("MatMul", pool_pixels(1, True), pool_pixels(1, False)),
}


@pytest.mark.parametrize(("op_type", "function", "near_miss"), REWRITES.values(), ids=REWRITES)
def test_a_node_is_rewritten_only_where_needed(op_type, function, near_miss):
    assert op_type not in op_types(check(function, *TIES))
    assert len(only(check(near_miss, *TIES), op_type).outputs) == 1


@pytest.mark.parametrize(
    ("attrs", "stays"),
    [
        ({}, True),
        ({"antialias": 1}, False),
        ({"coordinate_transformation_mode": "half_pixel_symmetric"}, False),
    ],
)
def test_newer_modes_of_resize_are_decomposed(attrs, stays):
    resize = op("Resize", None, f32(1, 1, 0.5, 0.5), mode="linear", **attrs)
    assert ("Resize" in op_types(check(resize, [floats(1, 2, 8, 6)], opset=19))) == stays


MISSING = {
    "NonZero": lambda g, x: g.NonZero(g.Greater(x, 0)),
    "Compress": lambda g, x: g.Compress(x, g.Greater(g.ReduceSum(x, [0, 1, 2], keepdims=0), 0), axis=3),
    "DFT": lambda g, x: g.DFT(g.Unsqueeze(x, [4]), None, g.constant(2)),
    "ScatterElements": lambda g, x: g.ScatterElements(x, [[[[1, 0]]]], [[[[5.0, 6.0]]]], axis=3),
}


@pytest.mark.parametrize("op_type", MISSING)
def test_a_missing_op_is_decomposed(op_type):
    nothing = [-np.abs(floats(2, 3, 4, 5))]
    assert op_type not in op_types(check(MISSING[op_type], *IMAGES, nothing))


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("shape", [(5,), (2, 5)])
def test_a_search_has_two_axes(shape, keepdims):
    nodes = check(op("ArgMax", axis=-1, keepdims=keepdims), [floats(*shape)])
    assert only(nodes, "ArgMax").inputs[0].rank == 2


def test_uint8_stays_at_the_interface():
    nodes = check(lambda g, x: g.cast(x + x, FLOAT32), [np.array([3, 200], "uint8")])
    assert all(x.dtype != UINT8 for node in nodes for x in node.outputs)


REFUSALS = {
    "no kernel for Det": (op("Det"), [floats(3, 3)]),
    "cannot compute in int16": (op("Cast", to=INT16), [floats(3)]),
    "at most 8 axes": (op("Neg"), [floats(*[1] * 9)]),
    "at most 3840 elements": (op("TopK", [3841], outputs=2), [floats(4000)]),
    "only replace": (op("ScatterND", reduction="add"), [floats(3), np.array([[0]]), floats(1)]),
    "axis of a cumulative sum": (op("CumSum"), [floats(3), np.array(0)]),
    "number of a tensor's axes": (lambda g, x, n: g.Reshape(x, g.arange(n) + 1), [floats(2), np.array(2)]),
    "must hold integers": (
        lambda g, x, scales: g.Resize(x, None, scales),
        [floats(1, 1, 2, 2), f32(1, 1, 2, 2)],
    ),
    "no lists": (lambda g, x: g.SequenceLength(g.SequenceConstruct(x, x)), [floats(3)]),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_what_tensorrt_cannot_build_is_refused(reason):
    function, arrays = REFUSALS[reason]
    with pytest.raises(UnsupportedError, match=reason):
        lowered(function, [arrays])


def test_a_filter_needs_a_fixed_shape():
    with pytest.raises(UnsupportedError, match="fixed shape"):
        lowered(op("Conv"), [[floats(1, 2, 5), floats(count, 2, 3)] for count in (1, 2)])


def fake_quantize(g, x, zero=0, dtype=INT8):
    zero = g.constant(zero, dtype)
    return g.DequantizeLinear(g.QuantizeLinear(x, 2.0**-6, zero), 2.0**-6, zero)


@pytest.mark.parametrize("op_type", ["Conv", "Gemm", "MatMul"])
def test_quantized_layers_stay_in_symmetric_int8(op_type):
    is_conv = op_type == "Conv"
    integers = ints(*((4, 8, 1, 1) if is_conv else (8, 4)), low=100, high=128, dtype="int8")

    def function(g, x):
        weight = g.DequantizeLinear(integers, g.constant(2.0**-10), np.int8(0))
        bias = [g.constant(f32(0.1, 0.2, 0.3, 0.4))] if is_conv else []
        y = g.emit(op_type, fake_quantize(g, x), weight, *bias)
        return fake_quantize(g, y) if is_conv else y

    nodes = check(function, [np.abs(floats(*((2, 8, 3, 3) if is_conv else (2, 8))))])
    assert {node.inputs[0].dtype for node in nodes if node.op_type == "DequantizeLinear"} == {INT8}
    assert only(nodes, op_type).inputs[0].node.op_type == "DequantizeLinear"


@pytest.mark.parametrize(
    "function",
    [
        lambda g, x: fake_quantize(g, x, 3),
        lambda g, x: fake_quantize(g, x, 0, UINT8),
        lambda g, x: g.cast(g.QuantizeLinear(x, 2.0**-6, np.int8(0)), FLOAT32),
    ],
    ids=["offset", "unsigned", "not dequantized"],
)
def test_other_quantizers_become_arithmetic(function):
    assert not {"DequantizeLinear", "QuantizeLinear"} & op_types(check(function, *IMAGES))


def test_a_dequantizer_before_a_reshape_keeps_negative_numbers():
    """ONNX Runtime repeats it after the Reshape, in uint8 if it has no zero point."""
    check(lambda g, x: g.Sin(g.Reshape(fake_quantize(g, x), [0, -1])), *IMAGES)


def test_random_numbers_are_drawn_in_float32():
    graph = lowered(op("RandomUniformLike", dtype=np.dtype("float64")), IMAGES)
    assert only(graph.nodes, "RandomUniformLike").attrs["dtype"] == FLOAT32
