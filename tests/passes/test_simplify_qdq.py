"""The rules for quantized layers keep the answers, and leave each near miss as it is."""

import numpy as np
import pytest

from paddle2onnx_py.ir.dtypes import FLOAT16, FLOAT32, INT8
from paddle2onnx_py.ir.graph import Value
from tests.passes.graphs import assert_unchanged, build, op_counts, optimized_ops, weights
from tests.passes.patterns import runtime

SHAPE = (2, 4, 4, 4)


def quantize(g, x, scale=0.02, zero=0, dtype=INT8):
    scale = g.constant(scale) if isinstance(scale, float) else scale
    return g.QuantizeLinear(x, scale, np.array(zero, dtype))


def clipped(g, x, source="Relu", low=-2.54, high=2.54, **parameters):
    limits = (g.constant(limit) if isinstance(limit, float) else limit for limit in (low, high))
    return quantize(g, g.Clip(g.emit(source, x), *limits), **parameters)


def integers(*shape):
    return np.rint(100 * weights(*shape))


def frozen(g, x, op_type="Conv", weight=None, factor=None, bias=None, dtype=FLOAT32, **parameters):
    """A layer on quantized values, and the factor that dequantizes its result."""
    default = integers(4, 4, 1, 1) if op_type == "Conv" else integers(4, 4)
    weight = weight or g.constant(default.astype(dtype))
    product = g.emit(op_type, g.cast(quantize(g, x, **parameters), dtype), weight, *[bias][: bool(bias)])
    return g.Mul(product, factor or g.constant(1e-3, dtype))


def factors(g, *shape):
    return g.constant(np.abs(weights(*shape)) / 1000)


@pytest.mark.parametrize(
    "function",
    [
        clipped,
        lambda g, x: clipped(g, x, "HardSwish"),
        lambda g, x: quantize(g, g.Clip(g.MaxPool(g.Sigmoid(x), kernel_shape=[2, 2]), -2.54, 2.54)),
    ],
)
def test_a_clip_that_changes_nothing_is_removed(function):
    assert "Clip" not in optimized_ops(function, SHAPE)


CLIPS = {
    "no_clip": lambda g, x: quantize(g, g.Max(g.Relu(x), g.constant(-2.54), g.constant(2.54))),
    "unbounded_source": lambda g, x: clipped(g, x, "Neg"),
    "source_below_the_limit": lambda g, x: clipped(g, x, "HardSwish", low=-0.3),
    "upper_limit_before_saturation": lambda g, x: clipped(g, x, high=2.52),
    "lower_limit_at_run_time": lambda g, x: clipped(g, x, low=runtime(g, np.float32(-2.54))),
    "upper_limit_at_run_time": lambda g, x: clipped(g, x, high=runtime(g, np.float32(2.54))),
    "scale_at_run_time": lambda g, x: clipped(g, x, scale=runtime(g, np.float32(0.02))),
    "scale_of_zero": lambda g, x: clipped(g, x, scale=0.0),
    "zero_point": lambda g, x: clipped(g, x, zero=-10),
    "unsigned": lambda g, x: clipped(g, x, dtype=np.uint8),
}


@pytest.mark.parametrize("function", CLIPS.values(), ids=CLIPS)
def test_another_clip_stays(function):
    assert_unchanged(function, SHAPE)


@pytest.mark.parametrize(
    ("op_type", "shape"), [("Conv", ()), ("Conv", (4, 1, 1)), ("MatMul", (1, 1)), ("MatMul", (4,))]
)
def test_the_operands_are_dequantized_in_place_of_the_product(op_type, shape):
    left = optimized_ops(lambda g, x: frozen(g, x, op_type, factor=factors(g, *shape)), SHAPE)
    assert left == {"QuantizeLinear": 1, "DequantizeLinear": 2, op_type: 1}


def test_a_single_factor_gives_a_scale_without_an_axis():
    assert all(node.inputs[1].rank == 0 for node in build(frozen, SHAPE).nodes if node.op_type != "Conv")


def of_unknown_rank(g, x):
    operands = [g.cast(quantize(g, x), FLOAT32), g.constant(integers(4, 4))]
    return g.append("MatMul", operands, [Value(FLOAT32, None)])[0] * 1e-3


LAYERS = {
    "bias": lambda g, x: frozen(g, x, bias=g.constant(weights(4))),
    "float16": lambda g, x: frozen(g, x, dtype=FLOAT16),
    "zero_point": lambda g, x: frozen(g, x, zero=3),
    "no_cast": lambda g, x: g.MatMul(g.Round(x), integers(4, 4)) * 1e-3,
    "no_quantizer": lambda g, x: g.MatMul(g.cast(g.IsNaN(x), FLOAT32), integers(4, 4)) * 1e-3,
    "unknown_rank": of_unknown_rank,
    "weight_of_fractions": lambda g, x: frozen(g, x, weight=g.constant(weights(4, 4, 1, 1))),
    "weight_at_run_time": lambda g, x: frozen(
        g, x, weight=g.cast(runtime(g, integers(4, 4, 1, 1).astype(INT8)), FLOAT32)
    ),
    "weight_of_one_axis": lambda g, x: frozen(g, x, "MatMul", g.constant(integers(4)), factors(g, 4)),
    "factor_at_run_time": lambda g, x: frozen(g, x, factor=runtime(g, np.float32(1e-3))),
    "factor_gains_an_axis": lambda g, x: frozen(g, x, factor=factors(g, 1, 1, 1, 1, 1)),
    "factor_for_each_pixel": lambda g, x: frozen(g, x, factor=factors(g, 4, 4, 4)),
    "factor_spreads_a_column": lambda g, x: frozen(g, x, "MatMul", g.constant(integers(4, 1)), factors(g, 4)),
}


@pytest.mark.parametrize("function", LAYERS.values(), ids=LAYERS)
def test_another_layer_is_not_dequantized(function):
    assert "DequantizeLinear" not in op_counts(build(function, SHAPE))
