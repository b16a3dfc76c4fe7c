"""Each rewrite keeps the answers and leaves the ops listed. So do the near misses that it must pass over."""

import functools
import math
import tracemalloc
from collections import Counter

import numpy as np
import onnx
import pytest

from paddle2onnx_py import passes, targets
from paddle2onnx_py.helper import Step
from paddle2onnx_py.ir.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64
from paddle2onnx_py.ir.graph import Value
from paddle2onnx_py.ir.weights import CompressedWeight, ComputedWeight
from paddle2onnx_py.passes.derived_weights import can_derive
from paddle2onnx_py.passes.share_weights import share_equal_data
from tests.passes.graphs import (
    EMPTY_BATCH,
    SIZES,
    assert_equal_results,
    assert_unchanged,
    build,
    op_counts,
    optimized_ops,
    session,
    weights,
)
from tests.passes.patterns import (
    CHANNELS,
    IMAGE,
    ROWS,
    STILL,
    TOKENS,
    attention,
    conv,
    custom,
    declared,
    dense,
    in_loop,
    int32_size,
    norm,
    padded,
    quantized,
    root_mean_square,
    runtime,
    spelled_layer_norm,
    stacked,
    swapped_norm,
    tanh_gelu,
    twice,
    typed,
    unread,
)


def shared_small_weight(g, x):
    weight = g.constant(ComputedWeight(FLOAT32, (4, 4), lambda: weights(4, 4)))
    return g.MatMul(g.MatMul(x, weight) * 2, weight) * 3


RULES = {
    "norm_between_swaps": (TOKENS, swapped_norm([1, 0, 2]), "LayerNormalization"),
    "norm_of_moved_axis": (("n", 4, 4), swapped_norm([0, 2, 1]), "Transpose LayerNormalization Transpose"),
    "conv_norm": (IMAGE, lambda g, x: norm(g, conv(g, x) + CHANNELS), "Conv"),
    "conv_arithmetic": (IMAGE, lambda g, x: 1 - (conv(g, x, group=2) * CHANNELS - 2) / 3, "Conv"),
    "conv_divisor": (IMAGE, lambda g, x: 1 / (conv(g, x) * 0.01 + 5), "Conv Div"),
    "conv_by_column": (STILL, lambda g, x: conv(g, x) * weights(6), "Conv Mul"),
    "conv_gains_axis": (IMAGE, lambda g, x: conv(g, x) * weights(1, 1, 1, 1, 1), "Conv Mul"),
    "conv_read_twice": (IMAGE, twice(norm), "Conv BatchNormalization"),
    "conv_infinite": (IMAGE, lambda g, x: conv(g, x) * math.inf, "Conv Mul"),
    "conv_in_loop": (IMAGE, in_loop(lambda g, x: norm(g, conv(g, x))), "Loop Conv"),
    "conv_before_loop": (
        STILL,
        lambda g, x: (y := conv(g, x)) and g.loop(lambda iteration, z: Step([z + y * 2]), [x], trip_count=2),
        "Conv Loop Mul Add",
    ),
    "conv_quantized": (
        IMAGE,
        lambda g, x: norm(g, conv(g, quantized(g, x))),
        "QuantizeLinear DequantizeLinear Conv BatchNormalization",
    ),
    "transposed_conv": (
        IMAGE,
        lambda g, x: norm(g, g.ConvTranspose(x, weights(4, 3, 2, 2), group=2), 6),
        "ConvTranspose",
    ),
    "affine_before_conv": (IMAGE, lambda g, x: conv(g, norm(g, x), pad=0, group=2), "Conv"),
    "scale_before_padding": (IMAGE, lambda g, x: conv(g, x * CHANNELS, group=4), "Conv"),
    "shift_before_padding": (
        IMAGE,
        lambda g, x: conv(g, g.HardSwish(x) * 2 + 1),
        "HardSwish BatchNormalization Conv",
    ),
    "large_shift_before_conv": (IMAGE, lambda g, x: conv(g, x + 100, pad=0), "Add Conv"),
    "pad": (IMAGE, lambda g, x: conv(g, g.Pad(x, [0, 0, 1, 0, 0, 0, 2, 1])), "Conv"),
    "pad_with_ones": (IMAGE, lambda g, x: conv(g, g.Pad(x, [0, 0, 1, 0, 0, 0, 2, 1], 1)), "Pad Conv"),
    "pad_crops": (IMAGE, lambda g, x: conv(g, g.Pad(x, [0, 0, -1, 0, 0, 0, 0, 0])), "Pad Conv"),
    "crop": (STILL, lambda g, x: g.slice(conv(g, x, pad=2, strides=[2, 2]), 2, 1), "Conv"),
    "crop_past_padding": (STILL, lambda g, x: g.slice(conv(g, x, strides=[2, 2]), 2, 1), "Conv Slice"),
    "branches": (
        IMAGE,
        lambda g, x: norm(g, x) + conv(g, x, 1, 0, 2) + conv(g, x, group=2) + conv(g, x, group=2, seed=1),
        "Conv",
    ),
    "branches_of_other_groups": (IMAGE, lambda g, x: conv(g, x) + conv(g, x, group=2), "Conv Conv Add"),
    "signal": (
        ("n", 4, "w"),
        lambda g, x: norm(g, g.Squeeze(conv(g, g.Unsqueeze(x, [2])), [2])),
        "Unsqueeze Conv Squeeze",
    ),
    "padded_signal": (
        ("n", 4, "w"),
        lambda g, x: conv(g, g.Unsqueeze(g.Pad(x, [0, 0, 2, 0, 0, 1]), [-2])),
        "Unsqueeze Conv",
    ),
    "gemm": (ROWS, lambda g, x: norm(g, dense(g, x) * 2), "Gemm"),
    "two_dense_layers": (ROWS, lambda g, x: dense(g, dense(g, x), 1), "Gemm"),
    "dense_on_tokens": (TOKENS, lambda g, x: dense(g, x) * weights(4) + 1, "MatMul Add"),
    "dense_flattened": (TOKENS, lambda g, x: norm(g, g.Reshape(dense(g, x), [-1, 4])), "MatMul Add Reshape"),
    "norm_across_tokens": (("n", 4, 4), lambda g, x: norm(g, dense(g, x)), "MatMul Add BatchNormalization"),
    "hard_swish": (IMAGE, lambda g, x: x * g.Clip(x + 3, 0, 6) / 6, "HardSwish"),
    "hard_swish_regrouped": (IMAGE, lambda g, x: g.Clip(3 + x, 0, 6) * (1 / 6) * x, "HardSwish"),
    "hard_swish_of_product": (IMAGE, lambda g, x: x * x * g.HardSigmoid(x * x, alpha=1 / 6), "Mul HardSwish"),
    "other_slope": (IMAGE, lambda g, x: x * g.HardSigmoid(x), "HardSigmoid Mul"),
    "gelu": (ROWS, lambda g, x: 0.5 * x * (1 + g.Erf(x / math.sqrt(2))), "Gelu"),
    "tanh_gelu": (ROWS, tanh_gelu, "Gelu"),
    "other_cubic": (ROWS, lambda g, x: tanh_gelu(g, x, 0.04), "Mul Mul Mul Mul Add Add Pow Tanh"),
    "layer_norm": (TOKENS, spelled_layer_norm, "LayerNormalization"),
    "norm_of_columns": (
        TOKENS,
        lambda g, x: spelled_layer_norm(g, x, 1),
        "ReduceMean ReduceMean Sub Mul Mul Add Add Sqrt Div",
    ),
    "rms_norm": (
        TOKENS,
        lambda g, x: weights(4) * (g.Reciprocal(g.Sqrt(g.ReduceMean(x * x, [2]) + 1e-3)) * x),
        "RMSNormalization",
    ),
    "hard_sigmoid": (ROWS, lambda g, x: g.Clip(x + 3, 0, 6) / 6, "HardSigmoid"),
    "hard_sigmoid_unshifted": (ROWS, lambda g, x: g.Clip(x, 0, 6) * (1 / 6), "HardSigmoid"),
    "hard_swish_beside_a_sum": (
        ROWS,
        lambda g, x: (y := x + 1) * g.HardSigmoid(y, alpha=1 / 6),
        "Add HardSwish",
    ),
    "gelu_by_product": (ROWS, lambda g, x: 0.5 * x * (1 + g.Erf(x * math.sqrt(0.5))), "Gelu"),
    "gelu_without_power": (
        ROWS,
        lambda g, x: 0.5 * x * (1 + g.Tanh(math.sqrt(2 / math.pi) * (x * x * x * 0.044715 + x))),
        "Gelu",
    ),
    "rms_norm_by_power": (
        ROWS,
        lambda g, x: x * g.Reciprocal(root_mean_square(g, x, squares=g.Pow(x, 2.0))) * weights(4),
        "RMSNormalization",
    ),
    "attention": (
        (4, 4),
        attention,
        "Expand MatMul Div Less Not Cast Unsqueeze Unsqueeze Cast Sub Mul Add Softmax",
    ),
    "scale_before_norm": (ROWS, lambda g, x: norm(g, x * 2), "BatchNormalization"),
    "large_bias": (IMAGE, lambda g, x: conv(g, x * 2) + 1e4, "Conv"),
    "dense_scaled": (TOKENS, lambda g, x: g.MatMul(x, weights(4, 4)) * 2, "MatMul"),
    "large_weight": (ROWS, lambda g, x: g.MatMul(x, weights(4, 2000)) * 2, "MatMul"),
    "large_weight_shifted": (
        ROWS,
        lambda g, x: [g.MatMul(y, w) + 1 for w in [g.constant(weights(4, 2000))] for y in (x, -x)],
        "Neg Gemm Gemm",
    ),
    "small_weight_shared": (ROWS, shared_small_weight, "MatMul MatMul"),
    "pad_with_zeros": (IMAGE, lambda g, x: g.Conv(padded(g, x, 0), weights(4, 4, 3, 3)), "Conv"),
    "pad_reflects": (IMAGE, lambda g, x: conv(g, padded(g, x, mode="reflect")), "Pad Conv"),
    "casts_of_integers": (ROWS, lambda g, x: g.cast(g.cast(g.cast(x, INT32), FLOAT64), INT64), "Cast Cast"),
    "double_negation": (ROWS, lambda g, x: g.Not(g.Not(g.IsNaN(x))), "IsNaN"),
    "neutral_of_unknown_rank": (ROWS, lambda g, x: g.flatten(declared(g, x) * 1), "Sum Reshape"),
    "neutral_vector": (ROWS, lambda g, x: g.Relu(x * np.ones(1, "float32")), "Relu"),
    "fill_transposed": (ROWS, lambda g, x: g.Transpose(g.full([90, 80], 2, FLOAT32)), "ConstantOfShape"),
    "fill_gathered": (ROWS, lambda g, x: x + g.slice(g.Abs(g.full([9000], -2, FLOAT32)), 0, 0, 4), "Add"),
    "spread_gathered": (ROWS, lambda g, x: x + g.Gather(g.Expand(weights(4), [9000, 4]), 7), "Add"),
    "spread": (ROWS, lambda g, x: x + g.Expand(weights(4), g.dims(x)), "Add"),
    "transpose_of_ones": (("n", 1, 4), lambda g, x: g.Squeeze(g.move_axis(x, 1, 0), [0]), "Reshape"),
    "reshapes_cancel": (TOKENS, lambda g, x: g.Relu(g.Squeeze(g.Unsqueeze(x, [0]), [0])), "Relu"),
    "reshapes_to_numbers": (TOKENS, lambda g, x: g.Reshape(g.Unsqueeze(x, [0]), [2, -1]), "Reshape"),
    "unsqueezes_in_front": (TOKENS, lambda g, x: g.Unsqueeze(g.Unsqueeze(x, [0]), [0]), "Unsqueeze"),
    "reshapes_of_unknown_rank": (
        ROWS,
        lambda g, x: g.Reshape(g.Unsqueeze(declared(g, x), [0]), [-1, 2]),
        "Sum Reshape",
    ),
    "target_copies_two_sizes": (TOKENS, lambda g, x: g.Reshape(x, [g.dims(x, 0, 2), 2, 2]), "Reshape"),
    "unsqueezes": (TOKENS, lambda g, x: g.Unsqueeze(g.Unsqueeze(x, [-1]), [0]), "Unsqueeze"),
    "reshapes_to_sizes": (
        TOKENS,
        lambda g, x: g.Reshape(g.Unsqueeze(x, [0]), [g.dim(x, 1), g.dim(x, 0), 4], allowzero=1),
        "Shape Gather Reshape",
    ),
    "norm_with_bias_between_swaps": (
        TOKENS,
        lambda g, x: g.move_axis(g.LayerNormalization(g.move_axis(x, 0, 1), weights(4), weights(4)), 0, 1),
        "LayerNormalization",
    ),
    "concat_with_nothing": (ROWS, lambda g, x: g.Relu(g.Concat(x, weights(0, 4), axis=0)), "Relu"),
    "picked_parts": (
        ROWS,
        lambda g, x: g.Gather(
            g.Concat(g.cast(g.ReduceMax(g.flatten(x)), INT64), g.constant([3, 5]), axis=0), [2, 0]
        ),
        "Reshape ReduceMax Cast Concat",
    ),
    "rows_of_one_tensor": (("n", 5, 2), stacked, "Gather"),
    "split_in_loop": (
        ROWS,
        in_loop(lambda g, x: g.Concat(g.slice(x, 1, 1), g.slice(x, 1, 0, 1), axis=1)),
        "Loop Split Concat",
    ),
    "compared_with_itself": (
        (3,),
        lambda g, x: [g.emit(op, y := g.cast(x, INT64), y) for op in ("Equal", "Less")],
        "",
    ),
    "bit_table": (ROWS, lambda g, x: g.BitwiseAnd(g.cast(x, INT64), [0, 1, 1, 0]), "Cast Mod Mul"),
    "neutral": (ROWS, lambda g, x: g.Relu((1 * x + 0) / 1 - 0), "Relu"),
    "neutral_gains_axis": (ROWS, lambda g, x: x * np.ones((1, 1, 1), "float32"), "Mul"),
    "negation": (ROWS, lambda g, x: x * -1 + 1, "Sub"),
    "casts": (ROWS, lambda g, x: g.Relu(g.cast(g.cast(x, FLOAT64), FLOAT32)), "Relu"),
    "casts_round": (ROWS, lambda g, x: g.cast(g.cast(x, FLOAT16), FLOAT32), "Cast Cast"),
    "casts_truncate": (ROWS, lambda g, x: g.cast(g.cast(g.cast(x, INT32), INT64), FLOAT32), "Cast Cast"),
    "fill": (ROWS, lambda g, x: x + g.cast(g.full(g.dims(x), 2, INT64) * 3, FLOAT32), "Add"),
    "fill_widens": (("n", 1), lambda g, x: x + g.full([100, 1, 100], 2, FLOAT32), "ConstantOfShape Add"),
    "transposes": (TOKENS, lambda g, x: g.move_axis(g.move_axis(x, 0, 2), 0, 1), "Transpose"),
    "reshapes": (STILL, lambda g, x: g.Unsqueeze(g.Reshape(g.Flatten(x), [0, 8, 18]), [1]), "Reshape"),
    "reshape_copies_size": (STILL, lambda g, x: g.Reshape(g.Reshape(x, [-1, 36]), [0, 6, 6]), "Reshape"),
    "slices": (IMAGE, lambda g, x: g.slice(g.slice(x, 2, 1), 3, -2, 0, -1), "Slice"),
    "split": (IMAGE, lambda g, x: [g.slice(x, 1, 1), g.slice(x, 1, 0, 1)], "Split"),
    "split_overlaps": (IMAGE, lambda g, x: [g.slice(x, 1, 1), g.slice(x, 1, 0, 2)], "Slice Slice"),
    "concats": (ROWS, lambda g, x: g.Concat(g.Concat(x, -x, axis=-1), x, axis=1), "Neg Concat"),
    "stacked_rows": (
        ("n", 2, 3),
        lambda g, x: g.stack([g.Gather(y, i, axis=1) for i in (-1, 0) for y in (x, -x)], 1),
        "Neg Concat Gather",
    ),
    "stacked_on_other_axis": (
        ("n", 3, 3),
        lambda g, x: g.stack([g.Gather(x, i, axis=1) for i in range(3)], 2),
        "Gather Gather Gather Unsqueeze Unsqueeze Unsqueeze Concat",
    ),
    "equal_after_tidying": (ROWS, lambda g, x: g.Relu(x * 1) - g.Relu(x), "Relu Sub"),
    "computed_target": (STILL, lambda g, x: g.Reshape(x, [g.dim(x, 0), 4, 36]), "Reshape"),
    "sizes": (
        IMAGE,
        lambda g, x: g.full([int32_size(g, x, 3), int32_size(g, -x, 0)], 1, FLOAT32),
        "Shape Gather ConstantOfShape",
    ),
    "int32_arithmetic": (
        IMAGE,
        lambda g, x: g.full([int32_size(g, x, 3) - 1], 1, FLOAT32),
        "Shape Gather Sub Unsqueeze ConstantOfShape",
    ),
    "offsets": (IMAGE, lambda g, x: g.Tile(x, [1, 1, 1, g.dim(x, 2) - (g.dim(x, 2) - 3 + 1)]), "Tile"),
    "bit_mask": (
        ROWS,
        lambda g, x: g.BitwiseAnd(g.cast(x, INT64), g.cast(g.cast(x, BOOL), INT64)),
        "Cast Cast Cast Mod Mul",
    ),
}


@pytest.mark.parametrize(("shape", "function", "left"), RULES.values(), ids=RULES)
def test_rule(shape, function, left):
    assert optimized_ops(function, shape, runs=[*SIZES, EMPTY_BATCH]) == Counter(left.split())


@pytest.mark.parametrize("swap", [1, -1])
def test_a_gated_residual_passes_over_the_image_once(swap):
    def function(g, x):
        return x + g.Mul(*[x, g.Sigmoid(g.GlobalAveragePool(x))][::swap])

    assert optimized_ops(function, IMAGE) == Counter(["GlobalAveragePool", "Sigmoid", "Add", "Mul"])
    assert build(function, IMAGE).nodes[-1].op_type == "Mul"


def test_a_long_product_is_not_followed_to_its_start():
    assert op_counts(build(lambda g, x: functools.reduce(g.Mul, [x] * 1500), ROWS)) == {"Mul": 1499}


def test_a_scale_is_merged_without_reading_a_large_filter():
    tracemalloc.start()
    graph = build(lambda g, x: g.Conv(x * 2, unread(g, 1000, 1000, 1, 1)) * 3, (1, 1000, 6, 6))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert op_counts(graph) == {"Conv": 1} and peak < 1e6


@pytest.mark.parametrize(("own", "taken", "name"), [("w", "", "w:fused"), ("", "", ""), ("w", "v", "v")])
def test_a_rewritten_weight_is_named_after_the_old_one(own, taken, name):
    def function(g, x):
        weight, doubled = g.constant(weights(4, 4)), g.constant(weights(4, 4) * 2)
        weight.name, doubled.name = own, taken
        return [g.MatMul(x, weight) * 2, g.MatMul(-x, doubled)]

    assert build(function, ROWS).nodes[0].inputs[1].name == name


def test_a_wide_integer_is_not_taken_to_survive_float64():
    assert optimized_ops(lambda g, x: g.cast(g.cast(x, FLOAT64), INT64), ROWS, dtype=INT64) == {"Cast": 2}


def test_a_declared_rank_is_not_made_a_target():
    def function(g, x):
        y = g.Squeeze(g.Unsqueeze(x, [0]))
        y.shape = ("?declared",)
        return y

    assert [node.op_type for node in build(function, ("n", "h")).nodes] == ["Unsqueeze", "Squeeze"]


def test_random_nodes_stay_apart():
    graph = build(lambda g, x: g.RandomUniformLike(x) - g.RandomUniformLike(x * 1), ROWS)
    assert [node.op_type for node in graph.nodes] == ["RandomUniformLike", "RandomUniformLike", "Sub"]


def test_a_fused_result_bears_the_last_name_and_stems_from_the_layer():
    def named(g, x):
        g.origin = "the convolution"
        y = conv(g, x)
        g.origin = "the norm"
        z = norm(g, y)
        y.name, z.name = "convolved", "normed"
        return z

    (node,) = build(named, IMAGE).nodes
    assert (node.outputs[0].name, node.origin) == ("normed", "the convolution")


def encoder(g, x, is_normed=True):
    is_padding = g.Less(g.Gather(x, 0, axis=2), 0)
    x = g.LayerNormalization(x, weights(4), weights(4, seed=1)) if is_normed else x
    q, k, v = (g.move_axis(g.Reshape(dense(g, x, seed), [0, 0, 2, 2]), 1, 2) for seed in range(3))
    scores = g.MatMul(q * 2**-0.5, g.move_axis(k, 2, 3)) + g.Unsqueeze(
        g.cast(is_padding, FLOAT32) * -1e4, [1, 2]
    )
    return x + dense(g, g.Reshape(g.move_axis(g.MatMul(g.Softmax(scores), v), 1, 2), [0, 0, 4]), 3)


def test_onnx_runtime_fuses_an_encoders_attention(tmp_path):
    fused = session(build(encoder, TOKENS), 12, tmp_path / "fused.onnx")
    assert "Attention" in {node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node}
    feed = {"x0": weights(2, 9, 4)}
    wanted = session(build(encoder, TOKENS, optimize=False)).run(None, feed)
    assert_equal_results(fused.run(None, feed), wanted)


def test_a_residual_that_is_not_normalized_stays_first():
    graph = build(lambda g, x: encoder(g, x, is_normed=False), TOKENS)
    assert graph.nodes[-1].inputs[0] is graph.inputs[0]


@pytest.mark.parametrize(("is_certain", "left"), [(True, {"Add"}), (False, {"Tanh", "Add"})])
def test_invariant_work_leaves_only_a_loop_that_makes_an_iteration(is_certain, left):
    def function(g, x):
        iterations = 2 if is_certain else g.scalar(g.dim(x, 0) - 1)
        return g.loop(lambda iteration, y: Step([y + g.Tanh(x)]), [x], trip_count=iterations)

    assert optimized_ops(function, ROWS)["Tanh"] == 1
    assert {node.op_type for node in build(function, ROWS).nodes[-1].attrs["body"].nodes} == left


def test_a_loop_draws_anew_on_each_iteration():
    graph = build(
        lambda g, x: g.loop(lambda iteration, y: Step([y + g.RandomUniformLike(x)]), [x], trip_count=2), ROWS
    )
    assert [node.op_type for node in graph.nodes] == ["Loop"]


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("rows", [0, 6])
def test_an_even_split_needs_no_sizes(opset, rows):
    graph = build(lambda g, x: g.emit_many("Split", 2, x, g.vector([g.dim(x, 0) / 2] * 2)), ROWS)
    x = weights(rows, 4)
    assert_equal_results(session(graph, opset).run(None, {"x0": x}), np.split(x, 2))
    assert [node.op_type for node in graph.nodes] == ["Split"]


def looping(function, **bounds):
    return lambda g, x: g.loop(
        lambda iteration, y: Step([y + function(g, x)]), [x], **bounds or {"trip_count": 2}
    )


def without_count(g, x):
    return g.loop(
        lambda iteration, y: Step([y + g.Tanh(x)], [], g.Less(iteration, 1)), [x], condition=g.constant(True)
    )


def as_custom_op(function):
    def changed(g, x):
        results = function(g, x)
        g.nodes[-1].domain = "custom"
        return results

    return changed


def tanh(g, x):
    return g.Tanh(x)


FLAG = Value(BOOL, ())
STAY_INSIDE = {
    "no_iteration": looping(tanh, trip_count=0),
    "unknown_condition": lambda g, x: looping(tanh, trip_count=2, condition=runtime(g, True))(g, x),
    "custom_loop": as_custom_op(looping(tanh)),
    "custom_op": looping(lambda g, x: custom(g, "Tanh", x)),
    "branch": looping(lambda g, x: g.branch(FLAG, lambda: [-x], lambda: [x])[0]),
    "list": looping(lambda g, x: g.SequenceAt(g.SequenceConstruct(x), 0)),
}


@pytest.mark.parametrize("function", STAY_INSIDE.values(), ids=STAY_INSIDE)
def test_what_may_not_leave_a_loop_stays(function):
    assert_unchanged(function, ROWS)


def test_invariant_work_leaves_a_loop_without_a_trip_count():
    assert [node.op_type for node in build(without_count, ROWS).nodes] == ["Tanh", "Loop"]


@pytest.mark.parametrize(("target", "opset"), [("onnxruntime", 13), ("onnx", 12)])
def test_attention_keeps_paddles_form_where_nothing_fuses_it(target, opset):
    graph = build(encoder, TOKENS, optimize=False)
    passes.optimize(graph, targets.load(target, opset))
    assert "Div" not in op_counts(graph)


def test_a_compressed_weight_is_not_rewritten():
    assert not can_derive(CompressedWeight(ComputedWeight(FLOAT16, (4, 4), lambda: weights(4, 4))))


def test_equal_constants_of_two_models_share_their_data():
    first, second = (Value(FLOAT32, (4,), weights(4)) for _ in range(2))
    share_equal_data([first, second, Value(FLOAT32, (4,))])
    assert first.data is second.data


@pytest.mark.parametrize("batch", [3, 1])
def test_the_nodes_that_join_the_directions_of_a_recurrent_layer_stay(batch):
    def function(g, x):
        filters = [g.constant(weights(2, 4, 4, seed=seed)) for seed in (0, 1)]
        y = typed(g, "RNN", [x, *filters], (5, 2, batch, 4), hidden_size=4, direction="bidirectional")
        return g.Unsqueeze(g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [5, batch, 8]), [0])

    assert_unchanged(function, (5, batch, 4))
