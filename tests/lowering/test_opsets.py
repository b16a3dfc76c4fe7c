"""Each lowering rule, against the same graph at opset 23 or, where ONNX Runtime lacks that, against numpy."""

import dataclasses
import functools
import itertools
import math

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi._pybind_state import get_all_opkernel_def
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException

from paddle2onnx_py.helper import Helper, Step
from paddle2onnx_py.ir.dtypes import BFLOAT16, BOOL, FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8
from paddle2onnx_py.ir.graph import Graph, Model, Value
from paddle2onnx_py.ir.program import Op
from paddle2onnx_py.lowering import OpsetTooLowError, legality, lower
from paddle2onnx_py.lowering.kernels import has_kernel
from paddle2onnx_py.onnx_io import writer
from paddle2onnx_py.rewriter import remove_dead_code
from tests.harness import assert_same, run_onnx
from tests.harness.cases import as_list
from tests.harness.targets import default_target

RNG = np.random.default_rng(0)
OPSETS = (11, 12, 13, 15, 17, 18, 20, 23)


def floats(*shape, dtype="float32"):
    return RNG.standard_normal(shape).astype(dtype)


def ints(*shape, low=-100, high=100, dtype="int64"):
    return RNG.integers(low, high, shape).astype(dtype)


def f32(*values):
    return np.array(values, "float32")


def build(function, arrays, opset=None, **changes):
    """The model of `function(g, *inputs)`. The first axis of each input but a vector is dynamic."""
    inputs = [
        Value(x.dtype, (f"n{len(x)}", *x.shape[1:]) if x.ndim > 1 else x.shape, name=f"x{i}")
        for i, x in enumerate(arrays)
    ]
    with Helper() as g:
        results = function(g, *inputs)
    graph = Graph(inputs, g.nodes, results if isinstance(results, list) else [results])
    if opset:
        lower(graph, dataclasses.replace(default_target(opset), **changes))
    remove_dead_code(graph)
    return writer.to_proto(Model(graph, [f"y{i}" for i in range(len(graph.outputs))], opset or 23))


def feed(arrays):
    return {f"x{i}": x for i, x in enumerate(arrays)}


def run(function, arrays, opset=None):
    return run_onnx(build(function, arrays, opset), feed(arrays))[0]


def op(op_type, *constants, outputs=1, **attrs):
    return lambda g, *inputs: g.emit_many(op_type, outputs, *inputs, *constants, **attrs)


def ranked(function, rank):
    """For results whose rank ONNX cannot infer."""

    def with_rank(g, *inputs):
        (result,) = function(g, *inputs)
        result.shape = tuple(f"?size{axis}" for axis in range(rank))
        return result

    return with_rank


def assert_lowers(function, arrays, expected, tolerance=1e-5):
    checked = set()
    for opset in OPSETS:
        model = build(function, arrays, opset)
        assert model.opset_import[0].version == opset
        versions = tuple(onnx.defs.get_schema(node.op_type, opset).since_version for node in model.graph.node)
        if (key := (model.graph.SerializeToString(), versions)) not in checked:
            checked.add(key)
            for got, want in zip(run_onnx(model, feed(arrays))[0], expected, strict=True):
                assert_same(got, np.asarray(want), tolerance, f"at opset {opset}")


def in_loop(g, x):
    return g.loop(lambda iteration, y: Step([g.Softmax(g.Gelu(y), axis=0)]), [x], 3)


def through_a_sequence(g, x):
    def sequence(op_type, *inputs):
        return g.append(op_type, inputs, [Value(x.dtype, ("?rows", "?columns"), is_sequence=True)])[0]

    def grow(iteration, items):
        return Step([sequence("SequenceInsert", items, g.slice(x, 1, 0, iteration), g.constant(-1))])

    (items,) = g.loop(grow, [sequence("SequenceConstruct", x, x + 1)], 4)
    items = sequence("SequenceErase", items, g.constant(0))
    twins = sequence("SequenceConstruct", x, g.SequenceAt(items, g.constant(-1)))
    joined = [Value(x.dtype, ("?a", "?b")), Value(x.dtype, ("?c", "?d", "?e"))]
    return [
        g.SequenceLength(sequence("SequenceErase", items)),
        *g.append("ConcatFromSequence", [items], joined[:1], axis=1),
        *g.append("ConcatFromSequence", [twins], joined[1:], axis=-1, new_axis=1),
    ]


CUBE, IMAGE, VOLUME = floats(2, 3, 4), floats(2, 4, 5, 6), floats(2, 2, 3, 4, 3)
SPECIAL = f32(np.nan, np.inf, -np.inf, 0, 1)
AXES = np.array([-1, 0])
THETA = floats(2, 2, 3)
NATIVE = {
    "nested": (in_loop, CUBE),
    "sequence": (through_a_sequence, floats(2, 5)),
    "reduce_negative_axes": (op("ReduceMax", [-1, 0], keepdims=0), CUBE),
    "reduce_all": (op("ReduceMean", []), CUBE),
    "reduce_nothing": (op("ReduceSum", [], noop_with_empty_axes=1), CUBE),
    "reduce_with_idle_noop": (op("ReduceMin", [1], noop_with_empty_axes=1), CUBE),
    "reduce_bool": (op("ReduceMax", [1]), CUBE > 1),
    "reduce_empty": (op("ReduceSum", [-1], keepdims=0), floats(0, 3)),
    **{
        f"{name}_of_run_time_axes": (ranked(op(name, keepdims=0), 1), np.abs(CUBE), AXES)
        for name in ("ReduceSum", "ReduceMean", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
    },
    "squeeze": (ranked(op("Squeeze"), 1), floats(1, 3, 1), AXES),
    "unsqueeze": (ranked(op("Unsqueeze"), 4), floats(0, 3), AXES),
    "split": (op("Split", [1, 3], outputs=2, axis=-1), CUBE),
    "split_unevenly": (op("Split", outputs=3, num_outputs=3), floats(8, 2)),
    "split_at_run_time": (
        lambda g, x, n: [g.Reshape(y, [-1]) for y in g.emit_many("Split", 2, x, n, axis=2)],
        CUBE,
        np.array([1, 3]),
    ),
    "softmax": (op("Softmax"), CUBE),
    "inner_log_softmax": (op("LogSoftmax", axis=-2), CUBE),
    "shape": (op("Shape", start=-3, end=2), CUBE),
    "reshape_to_zeros": (op("Reshape", allowzero=1), floats(0, 3), np.array([2, 0, 0])),
    "reshape_to_one_zero": (lambda g, x: g.Reshape(x, [3, g.dim(x, 0)], allowzero=1), floats(0, 3)),
    "reshape_without_zeros": (op("Reshape", allowzero=1), CUBE, np.array([4, 6])),
    "pad_axes": (op("Pad", [1, 2, 0, 1], 7, [-1, 0]), CUBE),
    "pad_wrap": (op("Pad", [1, 2, 2, 1], None, [-1, 1], mode="wrap"), CUBE),
    "pad_bool": (op("Pad", [1, 0, 0, 0, 0, 2], True), CUBE > 0),
    "upper": (op("Trilu", -1), CUBE),
    "lower": (op("Trilu", upper=0), ints(3, 4), np.array(1)),
    "compare": (lambda g, x: [f(g.Unsqueeze(x, [1]), x) for f in (g.GreaterOrEqual, g.LessOrEqual)], SPECIAL),
    "celu": (op("Celu", alpha=0.7), CUBE),
    "mish": (op("Mish"), CUBE),
    "hard_swish": (op("HardSwish"), CUBE * 3),
    "gelu": (op("Gelu"), CUBE),
    "tanh_gelu": (op("Gelu", approximate="tanh"), CUBE),
    "cast_like": (op("CastLike"), CUBE, ints(1)),
    "mixed_power": (op("Pow"), CUBE, ints(4, low=0, high=4)),
    "integer_power": (op("Pow", 3), ints(4)),
    "last_argmax": (op("ArgMax", axis=1, select_last_index=1), ints(4, 9, low=0, high=3)),
    "last_argmin": (op("ArgMin", keepdims=0, select_last_index=1), CUBE.round()),
    "layer_norm": (op("LayerNormalization", outputs=3, axis=1), CUBE, floats(3, 4), floats(3, 4)),
    "rms_norm": (op("RMSNormalization"), CUBE, floats(4)),
    "group_norm": (op("GroupNormalization", num_groups=2), IMAGE, floats(4), floats(4)),
    "batched_gather": (op("GatherND", batch_dims=2), IMAGE, ints(2, 4, 3, 1, low=-5, high=5)),
    **{
        f"scatter_{name}_{reduction}": (op(op_type, reduction=reduction, **attrs), CUBE, *operands)
        for reduction in ("add", "mul", "max", "min")
        for name, op_type, attrs, operands in (
            ("rows", "ScatterND", {}, (ints(5, 7, 2, low=-2, high=2), floats(5, 7, 4))),
            ("elements", "ScatterElements", {"axis": -2}, (ints(2, 9, 3, low=-3, high=3), floats(2, 9, 3))),
        )
    },
    "scatter_nothing": (op("ScatterND", reduction="add"), CUBE, ints(0, 1), floats(0, 3, 4)),
    "scatter_into_nothing": (
        op("ScatterElements", axis=1, reduction="add"),
        floats(0, 4),
        ints(0, 2),
        floats(0, 2),
    ),
    "scatter_to_one_place": (op("ScatterND", reduction="add"), ints(3), np.zeros((17, 1), "int64"), ints(17)),
    **{
        f"{name}_{dtype}": (
            op(name),
            *ints(2, 40, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max, dtype=dtype),
        )
        for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")
        for dtype in ("uint8", "int16", "int32", "int64")
    },
    "bit_mask": (op("BitwiseAnd", 15), ints(9)),
    "bitwise_not": (lambda g, x, y: [g.BitwiseNot(x), g.BitwiseNot(y)], ints(9), ints(9, dtype="uint8")),
    **{
        equation: (op("Einsum", equation=equation), *(floats(*shape) for shape in shapes))
        for equation, shapes in {
            "bij,bjk->bki": [(2, 3, 4), (2, 4, 5)],
            "...ij,...j": [(2, 5, 3, 4), (1, 5, 4)],
            "iji->j": [(3, 2, 3)],
            "i,i": [(3,), (3,)],
            "ab,cd,bd->ca": [(2, 3), (4, 5), (3, 5)],
        }.items()
    },
    **{
        f"sample_{mode}_{padding}_{align}": (
            op("GridSample", mode=mode, padding_mode=padding, align_corners=align),
            IMAGE,
            floats(2, 3, 7, 2) * (0.4 if mode == "cubic" else 2),
        )
        for mode, padding, align in itertools.product(
            ("linear", "nearest"), ("zeros", "border", "reflection"), (0, 1)
        )
    },
    "sample_cubic": (op("GridSample", mode="cubic"), IMAGE, floats(2, 3, 7, 2)),
    "sample_volume": (op("GridSample"), VOLUME, floats(2, 3, 2, 4, 3)),
    "affine_grid": (op("AffineGrid", [2, 1, 3, 4]), THETA),
    "affine_volume": (op("AffineGrid", [2, 1, 3, 4, 2], align_corners=1), floats(2, 3, 4)),
    "resize_scales": (op("Resize", None, [2.0, 1.5], axes=[3, 2], mode="linear"), IMAGE),
    "resize_sizes": (op("Resize", None, None, [3, 9], axes=[2, 3]), IMAGE),
    "resize_symmetric": (
        op(
            "Resize",
            None,
            [1, 1, 1.5, 0.7],
            mode="linear",
            coordinate_transformation_mode="half_pixel_symmetric",
        ),
        IMAGE,
    ),
    **{
        f"antialias_{mode}": (
            op("Resize", None, None, [2, 4, 2, 9], mode=mode, antialias=1, exclude_outside=1),
            IMAGE,
        )
        for mode in ("linear", "cubic")
    },
    "antialias_with_edges": (op("Resize", None, None, [2, 4, 2, 9], mode="linear", antialias=1), IMAGE),
    "dilated_same_average": (
        op("AveragePool", kernel_shape=[1, 2], strides=[1, 2], dilations=[2, 1], auto_pad="SAME_LOWER"),
        VOLUME[:, :, 0],
    ),
    "dilated_average": (op("AveragePool", kernel_shape=[2, 2], dilations=[2, 1], pads=[1, 0, 1, 1]), IMAGE),
    "ceil_norm": (op("LpPool", kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, p=3), IMAGE),
    **{
        f"ceil_{name}": (function(kernel_shape=[2, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1), IMAGE)
        for name, function in {
            "max": functools.partial(op, "MaxPool"),
            "max_with_indices": functools.partial(op, "MaxPool", outputs=2),
            "average": functools.partial(op, "AveragePool"),
            "padded_average": functools.partial(op, "AveragePool", count_include_pad=1),
        }.items()
    },
    "fold": (
        op("Col2Im", [4, 5], [2, 2], strides=[1, 2], pads=[1, 0, 0, 1], dilations=[2, 1]),
        floats(2, 8, 9),
    ),
    "dft": (op("DFT", 8, 1, onesided=1), floats(2, 5, 3, 1)),
    "inverse_dft": (op("DFT", inverse=1), floats(2, 3, 4, 2)),
    "dft_on_an_axis": (op("DFT", None, -3), floats(2, 4, 3, 2)),
    "stft": (lambda g, x, window: g.STFT(x, g.constant(3), window, onesided=1), floats(2, 20, 1), floats(8)),
    "quantize": (op("QuantizeLinear", f32(0.01, 0.1, 0.2), np.int8([0, 3, -4])), CUBE),
    "quantize_by_one_scale": (op("QuantizeLinear", f32(0.01), np.int8([3]), axis=0), CUBE),
    "quantize_to_16_bits": (op("QuantizeLinear", np.float32(1e-3), np.int16(3)), CUBE),
    "dequantize": (op("DequantizeLinear", f32(0.5, 0.1), np.int8([1, -4]), axis=0), ints(2, 3, dtype="int8")),
}


@pytest.mark.parametrize("name", NATIVE)
def test_every_opset_computes_what_the_newest_does(name):
    function, *arrays = NATIVE[name]
    assert_lowers(function, arrays, run(function, arrays))


@pytest.mark.parametrize("name", NATIVE)
def test_a_branch_passes_the_checker(name):
    """In a subgraph, ONNX's shape inference does not see the contents of constants."""
    function, *arrays = NATIVE[name]

    def in_branch(g, flag, *inputs):
        def results():
            return as_list(function(g, *inputs))

        return g.branch(flag, results, results)

    for opset in (11, 23):
        onnx.checker.check_model(build(in_branch, [np.array(True), *arrays], opset), full_check=True)


def branch_reads_a_cast_back(g, x):
    y = g.cast(g.cast(x, INT64), x.dtype)
    return g.branch(g.Less(g.ReduceMax(x, keepdims=0), 999), lambda: [g.Abs(y)], lambda: [-y])


BIG = ints(3, 5, low=-(2**60), high=2**60)
FACTORS = ints(3, 5, low=3000, high=6000)
NUMPY = {
    "max": (op("Max"), np.maximum, BIG, BIG[0] + 1),
    "min": (op("Min"), np.minimum, BIG, BIG[0] + 1),
    "clip": (op("Clip", -5, 2**59 + 1), lambda x: x.clip(-5, 2**59 + 1), BIG),
    "relu": (op("Relu"), lambda x: x.clip(0), BIG),
    "argmax": (op("ArgMax", keepdims=0), lambda x: x.argmax(0), 2**60 + ints(9, high=3, low=0)),
    "sum": (op("ReduceSum", [0]), lambda x: x.sum(0, keepdims=True), BIG),
    "total": (op("ReduceSum", keepdims=0), np.sum, BIG // 4),
    "empty_sum": (op("ReduceSum", [0], keepdims=0), lambda x: x.sum(0), BIG[:0]),
    "product": (op("ReduceProd", [-1], keepdims=0), lambda x: x.prod(1), FACTORS),
    "long_product": (op("ReduceProd", [0], keepdims=0), lambda x: x.prod(0), FACTORS.T.copy()),
    "einsum": (op("Einsum", equation="ab->a"), lambda x: x.sum(1), BIG),
    "remainder": (op("Mod", -7, fmod=1), lambda x: np.fmod(x, -7), BIG),
    **{
        f"round_to_{middle}_then_{last}": (
            lambda g, x, middle=middle, last=last: g.cast(g.cast(x, np.dtype(middle)), np.dtype(last)),
            lambda x, last=last: np.array([3], last),
            np.array([3 - 1e-10]),
        )
        for middle, last in (("float16", "uint8"), ("float32", "int16"))
    },
    "branch_reads_a_cast_back": (branch_reads_a_cast_back, np.abs, ints(3, dtype="int32")),
    "gemm": (op("Gemm", transB=1), lambda a, b: a @ b.T, FACTORS, FACTORS),
    "where": (op("Where"), np.where, *(floats(3, 20) > 0)),
    "any_of_none": (op("ReduceMax", [0], keepdims=0), lambda x: x.any(0), floats(0, 2) > 0),
    "nonzero": (op("NonZero"), lambda x: np.array(x.nonzero()), np.array([0, 1e-300, np.nan])),
    "one_hot": (op("OneHot", 3, np.array([0.1, 1])), lambda x: np.eye(3).clip(0.1)[x], np.int32([2, 0])),
    "enlarge": (op("Resize", None, [1.0, 2.0]), lambda x: x.repeat(2, 1), BIG),
    **{
        f"{name}_{dtype}": (op(name), function, *ints(2, 9, low=1, dtype=dtype))
        for name, function in {"Mul": np.multiply, "Max": np.maximum, "Less": np.less}.items()
        for dtype in ("int8", "uint8", "int16")
    },
}


@pytest.mark.parametrize("name", NUMPY)
def test_missing_and_inexact_kernels_are_bridged_exactly(name):
    function, reference, *arrays = NUMPY[name]
    assert_lowers(function, arrays, [reference(*arrays)], tolerance=0)


SIZES = np.array(
    [0, 1e-200, 1e-9, 1e-3, 0.3, 0.999999, 1, 1.000001, 2.5, 5.9, 30, 700, 1e12, 1e200, np.inf, np.nan]
)
FUNCTIONS = {
    **{name: getattr(np, name.lower()) for name in ("Cos", "Cosh", "Sinh", "Tan")},
    **{name: getattr(np, f"arc{name[1:]}") for name in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh")},
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "Erf": np.vectorize(math.erf),
    "HardSigmoid": lambda x: (x * 0.2 + 0.5).clip(0, 1),
    "LeakyRelu": lambda x: np.where(x < 0, x * 0.01, x),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + abs(x)),
}


@pytest.mark.parametrize("opset", [11, 23])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_float64_functions_keep_their_precision(name, opset):
    x = np.concatenate([SIZES, -SIZES])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(run(op(name), [x], opset)[0], FUNCTIONS[name](x), rtol=1e-13, atol=1e-300)


WIDE = floats(2, 4, 5, 6, dtype="float64")
REFERENCE = {
    "conv": (
        op("Conv", group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1]),
        WIDE,
        WIDE[0, :, :2, None, :3].repeat(2, 2),
        WIDE[0, :, 0, 0],
    ),
    "conv_transpose": (
        op("ConvTranspose", strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 0]),
        WIDE,
        floats(4, 3, 3, 2, dtype="float64"),
        floats(3, dtype="float64"),
    ),
    "average": (op("AveragePool", kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0]), WIDE),
    "same_conv": (op("Conv", auto_pad="SAME_LOWER"), WIDE, floats(3, 4, 2, 3, dtype="float64")),
    "same_average": (op("AveragePool", kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER"), WIDE),
    "pad_wrap": (op("Pad", [7, 13], None, [2], mode="wrap"), WIDE),
    "resize_without_edges": (
        op("Resize", None, [1, 1, 2, 0.5], mode="cubic", exclude_outside=1),
        WIDE[:1, :1],
    ),
    "global_average": (op("GlobalAveragePool"), WIDE),
    "instance_norm": (op("InstanceNormalization", epsilon=0.125), WIDE, WIDE[0, :, 0, 0], WIDE[1, :, 0, 0]),
    "norm": (op("ReduceL2", [1]), WIDE),
    "resize": (op("Resize", None, [1, 1, 2, 0.5], mode="cubic"), WIDE[:1, :1]),
    "depth_to_space": (op("DepthToSpace", blocksize=2, mode="CRD"), ints(2, 8, 2, 3)),
    "space_to_depth": (op("SpaceToDepth", blocksize=2), ints(2, 3, 2, 4)),
}


@pytest.mark.parametrize("name", REFERENCE)
def test_wide_dtypes_match_the_reference_implementation(name):
    function, *arrays = REFERENCE[name]
    expected = ReferenceEvaluator(build(function, arrays)).run(None, feed(arrays))
    for opset in (11, 23):
        np.testing.assert_allclose(
            run(function, arrays, opset)[0], expected[0], rtol=1e-11, atol=1e-13, strict=True
        )


@pytest.mark.parametrize("count", [0, 4])
@pytest.mark.parametrize(("mode", "ratio"), [("half_pixel", 0), ("half_pixel", 2), ("output_half_pixel", 0)])
def test_roi_align(mode, ratio, count):
    boxes = f32([1, 1, 9, 7], [2, 2, 2.4, 2.2], [-6, -3, 30, 8], [4, 4, 4, 4])[:count]
    arrays = [IMAGE, boxes, np.array([1, 0, 1, 0])[:count]]
    function = op(
        "RoiAlign",
        coordinate_transformation_mode=mode,
        sampling_ratio=ratio,
        output_height=2,
        output_width=3,
        spatial_scale=0.5,
    )
    assert_lowers(function, arrays, run(function, arrays, 17))


@pytest.mark.parametrize("opset", [11, 23])
def test_random_numbers_have_their_distribution(opset):
    def draw(g, p):
        return [
            g.RandomUniformLike(p, low=2, high=4, seed=1),
            g.RandomNormal(shape=[4000], mean=1, scale=3, seed=2),
            g.Bernoulli(p, seed=3),
            g.Multinomial(np.log(f32([0.1, 0.2, 0.7])), sample_size=4000, seed=4),
        ]

    draws = run(draw, [np.full(4000, 0.9, "float32")], opset)
    moments = [(3, 3**-0.5), (1, 3), (0.9, 0.3), (1.6, 0.44**0.5)]
    for sample, (mean, deviation) in zip(draws, moments, strict=True):
        assert (sample.mean(), sample.std()) == pytest.approx((mean, deviation), abs=0.1 * deviation)


def test_bfloat16_is_computed_in_float32():
    def double(g, x):
        return g.cast(g.Relu(g.cast(x, BFLOAT16)) * 2, FLOAT32)

    assert run(double, [f32(-1, 1.001)], 13)[0].tolist() == [0, 2]
    with pytest.raises(OpsetTooLowError, match="Cast needs opset 13"):
        build(double, [f32(1)], 12)


def test_allowzero_stays_only_where_a_size_may_be_zero():
    def attributes(target):
        model = build(lambda g, x: g.Reshape(x, target(g, x), allowzero=1), [CUBE], 17)
        return [attribute.name for attribute in model.graph.node[-1].attribute]

    assert attributes(lambda g, x: [g.dim(x, 0), 12]) == []
    assert attributes(lambda g, x: [12, g.dim(x, 0)]) == []
    assert attributes(lambda g, x: [g.dim(x, 0) * 3, g.dim(x, 0) * 2]) == ["allowzero"]


@pytest.mark.parametrize("count", [0, 2])
def test_sizes_that_a_convolution_reads_need_no_allowzero(count):
    def flatten_pixels(g, x):
        x.shape = ("n", 4, "height", "width")
        y = g.Conv(x, floats(4, 4, 1, 1))
        return g.Reshape(y, [g.dim(y, 0) * 4, g.dim(y, 2) * g.dim(y, 3)], allowzero=1)

    model = build(flatten_pixels, [IMAGE], 17)
    assert not model.graph.node[-1].attribute
    assert run_onnx(model, feed([IMAGE[:count]]))[0][0].shape == (count * 4, 30)


def test_a_reshape_to_unknown_sizes_still_checks_them():
    with pytest.raises((Fail, RuntimeException), match="cannot be reshaped"):
        run(op("Reshape", allowzero=1), [CUBE, np.array([5])], 17)


def test_group_norm_of_an_empty_batch():
    (y,) = run(op("GroupNormalization", floats(4), floats(4), num_groups=2), [IMAGE[:0]], 17)
    assert y.shape == (0, 4, 5, 6)


def test_one_error_names_every_op_and_the_opset_that_holds_them_all():
    def needy(g, x, axes):
        g.origin = Op("cast", [], [], {})
        narrow = g.cast(x, BFLOAT16)
        g.origin = Op("pad", [], [], {})
        padded = g.Pad(x, [1, 1], None, axes, mode="wrap")
        padded.shape = ("?a", "?b", "?c")
        return [narrow, padded]

    arrays = [CUBE, np.array([1])]
    with pytest.raises(OpsetTooLowError, match=r"opset 11 .* cast .* opset 13; pad .* opset 19") as caught:
        build(needy, arrays, 11)
    onnx.checker.check_model(build(needy, arrays, caught.value.needed), full_check=True)


def kernel_dtypes(opset):
    """For each op of ONNX Runtime, the dtypes that its schema allows, and those that it has kernels for."""
    allowed, present = {}, {}
    for kernel in get_all_opkernel_def():
        name, (first, last) = kernel.op_name, kernel.version_range
        if kernel.provider != "CPUExecutionProvider" or kernel.domain or not onnx.defs.has(name, opset):
            continue
        schema = onnx.defs.get_schema(name, opset)
        if schema.inputs and (first == schema.since_version or first < schema.since_version <= last < 99):
            formal = schema.inputs[name == "Where"]
            allowed[name] = set(formal.types)
            present.setdefault(name, set()).update(kernel.type_constraints.get(formal.type_str, formal.types))
    return allowed, present


@pytest.mark.parametrize("opset", range(11, 24))
def test_the_table_holds_every_gap_of_onnx_runtime(opset):
    allowed, present = kernel_dtypes(opset)
    unlisted = {
        (op_type, dtype.name)
        for op_type in allowed.keys()
        - {"OneHot", "SplitToSequence"}  # one has a rule, the other is never emitted
        for dtype in (BOOL, INT8, UINT8, INT16, INT32, INT64, FLOAT32, FLOAT64)
        if legality.type_name(dtype) in allowed[op_type] - present[op_type]
        if has_kernel(default_target(opset), op_type, dtype)
    }
    assert len(allowed) > 100
    assert not unlisted


@pytest.mark.parametrize(("alpha", "beta"), [(1 / 6, 0.0), (0.0, 0.3)])
def test_hard_sigmoid_has_no_zero_attribute(alpha, beta):
    function, x = op("HardSigmoid", alpha=alpha, beta=beta), f32(-1, 0, 1e-20, 3, 9)
    nodes = build(function, [x], 17).graph.node
    assert all(attribute.f for node in nodes for attribute in node.attribute)
    np.testing.assert_array_equal(run(function, [x], 17), run(function, [x]))
