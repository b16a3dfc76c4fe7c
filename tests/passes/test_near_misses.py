"""Graphs that differ in one point from what a rule rewrites. The passes leave every node as it is."""

import math

import numpy as np
import pytest
from ml_dtypes import bfloat16

from paddle2onnx_py.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, INT64
from tests.passes.graphs import assert_unchanged, weights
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
    erf_gelu,
    gated,
    norm,
    normalized,
    padded,
    padding_mask,
    quantized,
    root_mean_square,
    runtime,
    stacked,
    swapped_norm,
    tanh_gelu,
    typed,
    unread,
)

SAME = {"auto_pad": "SAME_UPPER"}


def fill(g, x, value=2, dtype=FLOAT32):
    return g.full(runtime(g, [4, 4]), value, dtype)


def casts(g, x, *dtypes):
    """The first cast is hidden from the rules."""
    x = custom(g, "Opaque", g.cast(x, np.dtype(dtypes[0])))
    for dtype in dtypes[1:]:
        x = g.cast(x, np.dtype(dtype))
    return x


def integers(g, x):
    return g.cast(x, INT64)


ARITHMETIC = {
    "neutral_dividend": lambda g, x: 1 / x,
    "neutral_of_unknown_rank": lambda g, x: declared(g, x) * np.ones(1, "float32"),
    "cast_loses_sign": lambda g, x: casts(g, x, "int8", "uint16", "float32"),
    "cast_rounds_integer": lambda g, x: casts(g, x, "int32", "float32", "int32"),
    "cast_between_halves": lambda g, x: casts(g, x, "float16", bfloat16, "float32"),
    "single_negation": lambda g, x: g.Not(g.IsNaN(x)),
    "custom_negation": lambda g, x: g.Not(custom(g, "Not", g.IsNaN(x))),
    "fill_divided_by_zero": lambda g, x: fill(g, x, dtype=INT64) / 0,
    "fill_of_bfloat16": lambda g, x: g.cast(fill(g, x), np.dtype(bfloat16)),
    "fill_and_vector": lambda g, x: fill(g, x) + weights(4),
    "fill_gains_axis": lambda g, x: fill(g, x) + weights(1, 1, 1),
    "fill_of_dynamic_size": lambda g, x: g.Transpose(fill(g, x), perm=[1, 0]),
    "fill_of_no_axes": lambda g, x: g.Abs(g.full(runtime(g, []), 2, FLOAT32)),
    "spread_to_unknown_rank": lambda g, x: declared(g, x) + g.Expand(g.Abs(x), g.Shape(declared(g, -x))),
    "negation_read_twice": lambda g, x: [y := x * -1, y + 1],
    "negation_gains_axis": lambda g, x: x * -np.ones((1, 1, 1), "float32") + 1,
    "float_offsets": lambda g, x: x + 1 + 2,
    "offset_from_a_number": lambda g, x: (5 - integers(g, x)) + 2,
    "offsets_overflow": lambda g, x: integers(g, x) + 2**62 + 2**62,
    "difference_overflows": lambda g, x: ((y := integers(g, x)) + 2**62) - (y + -(2**62)),
    "sum_of_offsets": lambda g, x: (y := integers(g, x)) + (y + 1),
    "difference_of_others": lambda g, x: integers(g, x) - (integers(g, -x) + 1),
    "difference_of_dynamic_size": lambda g, x: (y := integers(g, declared(g, x, ROWS))) - (y + 1),
    "nan_is_not_itself": lambda g, x: g.Equal(x, x),
    "compared_with_other": lambda g, x: g.Equal(integers(g, x), integers(g, -x)),
    "compared_at_dynamic_size": lambda g, x: g.Equal(y := integers(g, declared(g, x, ROWS)), y),
    "bits_of_any_number": lambda g, x: g.BitwiseAnd(integers(g, x), integers(g, -x)),
    "bits_of_table": lambda g, x: g.BitwiseAnd(integers(g, x), [0, 1, 2, 1]),
    "bits_of_huge_table": lambda g, x: g.BitwiseAnd(integers(g, x), np.broadcast_to(1, (2**19, 4, 4))),
}


def normalized_by(g, x, mean):
    return (centred := typed(g, "Sub", [x, mean], (4, 4))) / root_mean_square(g, centred)


FORMULAS = {
    "swish_in_float64": lambda g, x: (y := g.cast(x, FLOAT64)) * g.Clip(y + 3, 0, 6) / 6,
    "swish_other_shift": lambda g, x: x * g.Clip(x + 2, 0, 6) / 6,
    "swish_other_bound": lambda g, x: x * g.Clip(x + 3, 0, 5) / 6,
    "swish_unbounded": lambda g, x: x * g.Clip(x + 3, 0) / 6,
    "swish_other_divisor": lambda g, x: x * g.Clip(x + 3, 0, 6) / 5.999,
    "swish_of_other": lambda g, x: -x * g.Clip(x + 3, 0, 6) / 6,
    "swish_other_offset": lambda g, x: x * g.HardSigmoid(x, alpha=1 / 6, beta=0.4),
    "swish_with_extra_factor": lambda g, x: x * x * g.HardSigmoid(x, alpha=1 / 6),
    "swish_as_quotient": lambda g, x: x / g.HardSigmoid(x, alpha=1 / 6),
    "swish_of_custom_op": lambda g, x: x * custom(g, "HardSigmoid", x, alpha=1 / 6),
    "sigmoid_other_divisor": lambda g, x: g.Clip(x + 3, 0, 6) / 5,
    "sigmoid_divided_by_zero": lambda g, x: g.Clip(x + 3, 0, 6) / 0,
    "sigmoid_as_divisor": lambda g, x: 6 / g.Clip(x + 3, 0, 6),
    "sigmoid_of_no_clip": lambda g, x: g.Relu(x) / 6,
    "sigmoid_with_factor": lambda g, x: g.Clip(x, 0, 6) * x / 6,
    "gelu_other_factor": lambda g, x: erf_gelu(g, x, half=0.6),
    "gelu_other_addend": lambda g, x: erf_gelu(g, x, one=2),
    "gelu_other_root": lambda g, x: erf_gelu(g, x, root=1.414),
    "gelu_unscaled": lambda g, x: 0.5 * x * (1 + g.Erf(x)),
    "gelu_other_curve": lambda g, x: 0.5 * x * (1 + g.Atan(x / math.sqrt(2))),
    "gelu_other_slope": lambda g, x: tanh_gelu(g, x, slope=0.8),
    "gelu_other_power": lambda g, x: tanh_gelu(g, x, power=5.0),
    "gelu_plain_tanh": lambda g, x: 0.5 * x * (1 + g.Tanh(x)),
    "gelu_without_cubic": lambda g, x: 0.5 * x * (1 + g.Tanh(math.sqrt(2 / math.pi) * x)),
    "norm_in_float64": lambda g, x: normalized(g, g.cast(x, FLOAT64)),
    "norm_of_unknown_rank": lambda g, x: normalized(g, declared(g, x)),
    "norm_of_dynamic_width": lambda g, x: normalized(g, declared(g, x, (4, "w"))),
    "norm_of_no_width": lambda g, x: normalized(g, declared(g, x, (4, 0))),
    "norm_by_other_mean": lambda g, x: normalized(g, x, mean=g.ReduceMean(-x, [1])),
    "norm_by_maximum": lambda g, x: normalized(g, x, mean=g.ReduceMax(x, [1])),
    "norm_by_flat_mean": lambda g, x: normalized(g, x, mean=g.ReduceMean(x, [-1], keepdims=0)),
    "rms_without_scale": lambda g, x: x / root_mean_square(g, x),
    "rms_of_other": lambda g, x: x / root_mean_square(g, -x) * weights(4),
    "rms_of_columns": lambda g, x: x / root_mean_square(g, x, 0) * weights(4),
    "rms_of_fourth_power": lambda g, x: x / root_mean_square(g, x, squares=g.Pow(x, 4.0)) * weights(4),
    "rms_without_epsilon": lambda g, x: x / g.Sqrt(g.ReduceMean(x * x, [1])) * weights(4),
    "rms_as_factor": lambda g, x: x * root_mean_square(g, x) * weights(4),
    "rms_as_addend": lambda g, x: (x + root_mean_square(g, x)) * weights(4),
    "rms_by_custom_op": lambda g, x: custom(g, "Div", x, root_mean_square(g, x)) * weights(4),
    "rms_scaled_by_rows": lambda g, x: x / root_mean_square(g, x) * weights(4, 1),
    "rms_scaled_at_run_time": lambda g, x: x / root_mean_square(g, x) * runtime(g, weights(4)),
    "scale_of_an_input": lambda g, x: x * weights(4),
    "norm_of_assumed_rank": lambda g, x: normalized_by(
        g, y := declared(g, x), typed(g, "ReduceMean", [y, g.vector([1])], (4, 1))
    ),
    "scale_of_unknown_rank": lambda g, x: declared(g, x) * weights(4),
}

ATTENTION = {
    "float64": lambda g, x: attention(g, g.cast(x, FLOAT64)),
    "other_axis": lambda g, x: attention(g, x, axis=2),
    "unknown_rank": lambda g, x: g.Softmax(declared(g, x)),
    "five_axes": lambda g, x: g.Softmax(g.MatMul((y := g.Expand(x, [4] * 5)) * 0.5, y) + padding_mask(g, x)),
    "scale_by_tensor": lambda g, x: attention(g, x, g.Abs(x)),
    "no_mask": lambda g, x: g.Softmax(g.Expand(x, [4, 4, 4, 4])),
    "no_product": lambda g, x: g.Softmax(g.Tile(g.Unsqueeze(x, [0, 1]), [4, 4, 1, 1]) + padding_mask(g, x)),
    "tiny_scale": lambda g, x: attention(g, x, 1e-30),
    "mask_as_given": lambda g, x: attention(g, x, mask=declared(g, x, (4, 1, 1, 4))),
    "mask_of_queries": lambda g, x: attention(g, x, mask=padding_mask(g, x, axes=[1, 3])),
    "mask_unscaled": lambda g, x: attention(g, x, mask=g.Unsqueeze(x, [1, 2])),
    "mask_mild": lambda g, x: attention(g, x, mask=padding_mask(g, x, -5)),
    "mask_of_floats": lambda g, x: attention(g, x, mask=g.Unsqueeze(x * -1e4, [1, 2])),
    "mask_of_integers": lambda g, x: attention(
        g, x, mask=g.Unsqueeze(g.cast(integers(g, x), FLOAT32) * -1e4, [1, 2])
    ),
    "residual_of_other": lambda g, x: g.LayerNormalization(x, weights(4)) + x,
}


def with_statistics(g, x):
    return g.emit_many("LayerNormalization", 3, x, weights(4))


def shared(g, layer, *shape):
    """Two layers on one large weight."""
    weight = g.constant(weights(*shape))
    return [layer(weight, 1), layer(weight, -1)]


def gemm(g, x, shape=(4, 4), bias=1.0, dtype="float32", **attrs):
    return g.Gemm(x, weights(*shape).astype(dtype), np.full(shape[1], bias, dtype), **attrs)


def gemm_on_shared_weight(g, x, is_first):
    shared = g.constant(weights(4, 2000) if is_first else weights(2000, 4))
    y = g.Gemm(x, shared) if is_first else g.Gemm(x, weights(4, 2000))
    return [g.Gemm(y, weights(2000, 4) if is_first else shared), custom(g, "Opaque", shared)]


DENSE = {
    "bottleneck": lambda g, x: gemm(g, gemm(g, x, (4, 2)), (2, 4)),
    "gemm_with_two_uses": lambda g, x: [y := gemm(g, x), gemm(g, y)],
    "gemm_after_transposed_gemm": lambda g, x: gemm(g, gemm(g, x, transB=1)),
    "gemm_by_computed_matrix": lambda g, x: g.Gemm(gemm(g, x), x),
    "gemm_after_large_bias": lambda g, x: gemm(g, gemm(g, x, bias=1e4)),
    "gemms_in_float16": lambda g, x: gemm(g, gemm(g, g.cast(x, FLOAT16), dtype="float16"), dtype="float16"),
    "gemm_after_shared_weight": lambda g, x: gemm_on_shared_weight(g, x, True),
    "gemm_by_shared_weight": lambda g, x: gemm_on_shared_weight(g, x, False),
    "weight_at_run_time": lambda g, x: g.MatMul(x, g.Abs(x)) * 2,
    "weight_of_three_axes": lambda g, x: g.MatMul(x, weights(4, 4, 4)) * weights(4),
    "product_of_vectors": lambda g, x: g.MatMul(g.Gather(x, 0), weights(4)) * 2,
    "input_of_unknown_rank": lambda g, x: (
        typed(g, "MatMul", [declared(g, x), g.constant(weights(4, 4))], (4, 4)) + weights(4)
    ),
    "by_rows": lambda g, x: g.MatMul(x, weights(4, 4)) * weights(4, 1),
    "bias_by_rows": lambda g, x: (g.MatMul(x, weights(4, 4)) + weights(4, 1)) * 2,
    "bias_on_tokens": lambda g, x: dense(g, g.Unsqueeze(x, [0])),
    "product_read_twice": lambda g, x: [y := g.MatMul(x, weights(4, 4)), (y + 1) * 2],
    "shared_weight": lambda g, x: shared(g, lambda w, k: g.MatMul(x + k, w) * 2, 4, 2000),
    "gemm_with_beta": lambda g, x: g.Gemm(x, weights(4, 4), weights(4), beta=2) + 1,
    "gemm_with_matrix_bias": lambda g, x: g.Gemm(x, weights(4, 4), weights(4, 1)) * weights(4),
    "norm_of_two_axes": lambda g, x: g.LayerNormalization(x, weights(4), axis=0) * weights(4),
    "norm_with_one_scale": lambda g, x: g.LayerNormalization(x, weights(1)) * weights(4),
    "norm_with_statistics": lambda g, x: with_statistics(g, x)[1] * 2,
    "reshaped_then_scaled": lambda g, x: g.Reshape(g.MatMul(x, weights(4, 4)), [2, 2, 4]) * 2,
    "reshaped_to_other_rows": lambda g, x: norm(g, g.Reshape(g.MatMul(x, weights(4, 4)), [8, 2]), 2),
    "reshaped_from_unknown_rank": lambda g, x: norm(g, g.Reshape(declared(g, x), [4, 4])),
    "reshaped_sum": lambda g, x: norm(g, g.Reshape((y := declared(g, x, (2, 4, 4))) + g.Abs(y), [8, 4])),
    "scales_of_a_vector": lambda g, x: norm(g, g.Gather(x, 0) * 2, 1),
    "scales_in_float64": lambda g, x: norm(g, g.cast(x, FLOAT64) * 2),
    "scale_of_rows_then_norm": lambda g, x: norm(g, x * weights(4, 1)),
    "norm_then_scale_of_rows": lambda g, x: norm(g, x) * weights(4, 1),
    "scales_of_a_matrix": lambda g, x: g.Relu(x) * 2 + 1,
}


def signal(g, x, pads, axes):
    return conv(g, g.Unsqueeze(g.Pad(x, pads), axes))


CONVOLUTIONS = {
    "half_precision": lambda g, x: conv(g, g.cast(x, FLOAT16)) * 2,
    "unknown_rank": lambda g, x: conv(g, declared(g, x) * 2) * 2,
    "unknown_channels": lambda g, x: conv(g, declared(g, x, ("n", "c", 6, 6)) * 2),
    "custom_conv": lambda g, x: custom(g, "Conv", x, g.constant(weights(4, 4, 1, 1))) * 2,
    "custom_scale": lambda g, x: custom(g, "Mul", conv(g, x), g.constant(2.0)),
    "bias_at_run_time": lambda g, x: conv(g, x * 2, bias=runtime(g, weights(4))) * 2,
    "shared_filters": lambda g, x: shared(g, lambda w, k: g.Conv(g.Abs(x + k) * 2, w) * 2, 40, 4, 6, 6),
    "huge_filters": lambda g, x: g.Conv(x, unread(g, 4, 4, 2**10, 2**10), pads=[2**10] * 4) * 2,
    "scale_of_columns": lambda g, x: conv(g, declared(g, x, ("n", 4, 4, 4))) * weights(4),
    "scale_widens_channels": lambda g, x: conv(g, g.ReduceMax(x, [1]) * CHANNELS),
    "scale_by_tensor": lambda g, x: conv(g, x * x),
    "scale_after_quantizer": lambda g, x: conv(g, quantized(g, x) * 2),
    "shift_before_same_padding": lambda g, x: conv(g, x + 1, **SAME),
    "scales_of_no_feature_map": lambda g, x: x * 2 + 1,
    "norm_in_training": lambda g, x: norm(g, conv(g, x), training_mode=1),
    "norm_of_other_width": lambda g, x: norm(g, conv(g, x), 1),
    "norm_of_a_constant": lambda g, x: g.BatchNormalization(
        weights(1, 4), g.Gather(g.Gemm(g.Flatten(x), weights(144, 4)), 0), *[weights(4)] * 3
    ),
    "pad_reflects": lambda g, x: conv(g, padded(g, x, mode="reflect")),
    "pad_repeats_edge": lambda g, x: conv(g, padded(g, x, mode="edge")),
    "pad_with_unknown_fill": lambda g, x: conv(g, padded(g, x, runtime(g, 0.0))),
    "pad_by_unknown_amounts": lambda g, x: conv(g, g.Pad(x, runtime(g, [0] * 8))),
    "pad_with_axes": lambda g, x: conv(g, g.Pad(x, [0, 0, 1, 0, 0, 0, 2, 1], None, [0, 1, 3, 2])),
    "pad_of_batch": lambda g, x: conv(g, g.Pad(x, [1, 0, 0, 0, 0, 0, 0, 0])),
    "pad_before_same_padding": lambda g, x: conv(g, padded(g, x), **SAME),
    "pad_before_unknown_filters": lambda g, x: g.Conv(padded(g, x), runtime(g, weights(4, 4, 3, 3))),
    "pad_before_two_axes": lambda g, x: conv(
        g, g.Unsqueeze(g.Pad(g.Gather(g.Gather(x, 0), 0, axis=1), [0, 1, 0, 1]), [2, 0])
    ),
    "pad_before_unknown_axis": lambda g, x: signal(g, g.Gather(x, 0, axis=2), [0, 0, 1] * 2, runtime(g, [2])),
    "crop_of_same_padding": lambda g, x: typed(
        g, "Slice", [conv(g, x, **SAME), *map(g.vector, ([0], [9], [2]))], STILL
    ),
    "crop_of_unknown_filters": lambda g, x: g.slice(
        g.Conv(x, runtime(g, weights(4, 4, 3, 3)), pads=[1] * 4), 2, 1
    ),
    "crop_of_channels": lambda g, x: g.slice(conv(g, x), 1, 1),
    "crop_with_step": lambda g, x: g.slice(conv(g, x), 2, 1, step=2),
    "crop_of_dynamic_size": lambda g, x: g.slice(conv(g, declared(g, x, IMAGE)), 2, 1),
    "crop_from_the_end": lambda g, x: g.slice(conv(g, x), 2, -1),
    "crop_of_everything": lambda g, x: g.slice(g.Conv(x, weights(4, 4, 9, 1), pads=[3, 0, 0, 0]), 2, 1),
    "crop_at_both_ends": lambda g, x: g.slice(conv(g, x), 2, 1, 5),
    "crop_from_unknown_start": lambda g, x: g.slice(conv(g, x), 2, runtime(g, [1])),
    "crop_to_unknown_end": lambda g, x: g.slice(conv(g, x), 2, 1, runtime(g, [1])),
    "crop_of_unknown_axis": lambda g, x: g.Slice(conv(g, x), [1], [9], runtime(g, [2])),
    "crop_with_unknown_step": lambda g, x: g.Slice(conv(g, x), [1], [9], [2], runtime(g, [1])),
    "crop_of_unknown_rank": lambda g, x: g.slice(conv(g, declared(g, x)), 2, 1),
    "branches_in_half_precision": lambda g, x: conv(g, y := g.cast(x, FLOAT16)) + conv(g, y, seed=1),
    "branches_of_two_images": lambda g, x: conv(g, x) + conv(g, -x, seed=1),
    "branch_dilated": lambda g, x: conv(g, x, 5, 2) + conv(g, x, 1, 0, dilations=[2, 2]),
    "branch_with_same_padding": lambda g, x: (
        conv(g, y := declared(g, x, IMAGE), 3, 0) + conv(g, y, seed=1, **SAME)
    ),
    "branch_with_unknown_bias": lambda g, x: conv(g, x) + conv(g, x, bias=runtime(g, weights(4))),
    "branch_of_whole_image": lambda g, x: conv(g, x) + conv(g, x, 6, 0),
    "branch_off_centre": lambda g, x: conv(g, x, 6, 0) + conv(g, x, 1, 0),
    "branch_with_stride": lambda g, x: conv(g, x) + conv(g, x, seed=1, strides=[6, 6]),
    "branches_on_shared_filters": lambda g, x: shared(
        g,
        lambda w, k: g.Conv(y := g.Abs(x + k), w) + g.Conv(y, weights(40, 4, 6, 6, seed=k + 2)),
        40,
        4,
        6,
        6,
    ),
    "branches_too_large_together": lambda g, x: (
        g.Conv(x, unread(g, 4, 4, 600, 600), pads=[300] * 4)
        + g.Conv(x, unread(g, 4, 4, 600, 600), pads=[300] * 4)
    ),
    "norm_beside_whole_image": lambda g, x: conv(g, x, 6, 0) + norm(g, x),
    "norm_beside_stride": lambda g, x: conv(g, x, strides=[6, 6]) + norm(g, x),
    "norm_beside_one_channel": lambda g, x: g.Conv(x, weights(1, 4, 1, 1)) + norm(g, x),
    "norm_with_unknown_scale_beside": lambda g, x: (
        conv(g, x) + g.BatchNormalization(x, runtime(g, weights(4)), *[weights(4)] * 3)
    ),
    "norm_in_training_beside": lambda g, x: conv(g, x) + norm(g, x, training_mode=1),
    "gate_of_each_pixel": lambda g, x: x + x * g.Sigmoid(x),
    "gate_unbounded": lambda g, x: x + x * g.GlobalAveragePool(x),
    "gate_of_other": lambda g, x: x + g.Sigmoid(g.GlobalAveragePool(x)) * -x,
    "gate_in_float64": lambda g, x: (y := g.cast(x, FLOAT64)) + gated(g, y),
    "gate_of_unknown_rank": lambda g, x: (y := declared(g, x)) + gated(g, y),
    "squeeze_of_batch": lambda g, x: g.Relu(g.Squeeze(conv(g, declared(g, x, (1, 4, 6, 6))), [0])),
    "squeeze_of_no_layer": lambda g, x: g.Relu(g.Squeeze(g.ReduceMax(x, [2]), [2])),
    "squeeze_of_signal": lambda g, x: g.Relu(g.Squeeze(g.Conv(g.Gather(x, 0), weights(4, 6, 6)), [2])),
    "squeeze_of_unknown_rank": lambda g, x: g.Relu(g.Squeeze(conv(g, declared(g, x)), [2])),
    "squeeze_before_statistics": lambda g, x: g.emit_many(
        "BatchNormalization", 3, g.Squeeze(conv(g, x, 6, 0), [2]), *[weights(4)] * 4, training_mode=1
    ),
}


LAYOUT = {
    "transposes_by_default": lambda g, x: g.Transpose(g.Transpose(x), perm=[1, 0, 2]),
    "transposes_back_by_default": lambda g, x: g.Transpose(g.Transpose(x, perm=[1, 0, 2])),
    "norm_not_swapped_back": swapped_norm([1, 0, 2], [0, 2, 1]),
    "norm_of_more_axes": swapped_norm([1, 0, 2], axis=1),
    "norm_with_scale_matrix": swapped_norm([1, 0, 2], scale=(1, 4)),
    "norm_swapped_by_default": swapped_norm(None, [1, 0, 2]),
    "norm_back_by_default": lambda g, x: g.Transpose(
        g.LayerNormalization(g.Transpose(x, perm=[1, 0, 2]), weights(4))
    ),
    "norm_never_swapped": lambda g, x: g.Transpose(g.LayerNormalization(x, weights(4)), perm=[1, 0, 2]),
    "reshape_of_transpose": lambda g, x: g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [-1, 4]),
    "transpose_of_reshape": lambda g, x: g.Transpose(g.Reshape(x, [-1, 4]), perm=[1, 0]),
    "transpose_of_unknown_rank": lambda g, x: g.Reshape(g.Transpose(declared(g, x), perm=[1, 0, 2]), [-1]),
    "reshape_copies_new_size": lambda g, x: g.Reshape(g.Reshape(declared(g, x), [-1, 3, 2]), [0, 6]),
    "reshape_to_nothing": lambda g, x: g.Flatten(g.Unsqueeze(declared(g, x, (3, 0, 4)), [0]), axis=3),
    "squeeze_of_unknown_rank": lambda g, x: g.Reshape(g.Squeeze(declared(g, x), [0]), [-1]),
    "reshape_may_copy_size": lambda g, x: g.Reshape(g.Reshape(x, [-1, 2]), [runtime(g, [1, 1]), 4]),
    "squeeze_of_unknown_axes": lambda g, x: g.Reshape(g.Squeeze(x, runtime(g, [0])), [-1]),
    "unsqueezes_of_unknown_rank": lambda g, x: g.Unsqueeze(g.Unsqueeze(declared(g, x), [0]), [0]),
    "unsqueeze_after_unknown_axis": lambda g, x: typed(
        g, "Unsqueeze", [g.Unsqueeze(x, runtime(g, [0])), g.vector([0])], (1, *"abcd")
    ),
    "unsqueeze_at_unknown_axis": lambda g, x: typed(
        g, "Unsqueeze", [g.Unsqueeze(x, [0]), runtime(g, [0])], tuple("abcde")
    ),
    "unsqueeze_to_unknown_rank": lambda g, x: g.Unsqueeze(g.Flatten(x), declared(g, runtime(g, [0]))),
    "unsqueezes_of_a_size": lambda g, x: g.Unsqueeze(g.Unsqueeze(g.Size(x), [0]), [0]),
    "norm_with_scale_of_unknown_rank": lambda g, x: g.move_axis(
        g.LayerNormalization(g.move_axis(x, 0, 1), declared(g, x)), 0, 1
    ),
    "unsqueeze_of_flatten": lambda g, x: g.Unsqueeze(g.Flatten(x, axis=1), [0]),
    "squeeze_of_unsqueeze": lambda g, x: g.Squeeze(g.Unsqueeze(x, [0, 1]), [1]),
    "slices_of_one_axis": lambda g, x: g.slice(g.slice(x, 0, 1), 0, 1),
    "slice_after_unknown": lambda g, x: g.slice(g.slice(x, 0, runtime(g, [1])), 1, 1),
    "slice_before_unknown": lambda g, x: g.slice(g.slice(x, 1, 1), 0, runtime(g, [1])),
    "concats_of_other_axes": lambda g, x: g.Concat(g.Concat(x, x, axis=0), g.Tile(x, [2, 1, 1]), axis=1),
    "concats_of_unknown_rank": lambda g, x: g.Concat(g.Concat(y := declared(g, x), y, axis=0), y, axis=0),
    "concats_too_long": lambda g, x: g.Concat(g.Concat(*[x] * 63, axis=0), x, axis=0),
    "concat_with_unknown_rank": lambda g, x: typed(g, "Concat", [x, declared(g, x)], TOKENS, axis=0),
    "concat_of_nothing": lambda g, x: g.Concat(*[declared(g, x, (0, 4))] * 2, axis=0),
    "part_of_floats": lambda g, x: g.slice(g.Concat(runtime(g, [1.0]), weights(2), axis=0), 0, 0, 2),
    "part_of_unknown_entries": lambda g, x: g.Gather(g.Concat(runtime(g, [1]), runtime(g, [2]), axis=0), [0]),
    "part_as_scalar": lambda g, x: g.Gather(g.Concat(runtime(g, [1]), g.constant([3]), axis=0), 0),
    "part_at_run_time": lambda g, x: g.Gather(
        g.Concat(runtime(g, [1]), g.constant([3]), axis=0), runtime(g, [0])
    ),
    "part_of_longer_piece": lambda g, x: g.Gather(
        g.Concat(runtime(g, [1, 2]), g.constant([3]), axis=0), [0, 2]
    ),
    "part_out_of_range": lambda g, x: g.Gather(g.Concat(runtime(g, [1]), g.constant([3]), axis=0), [2]),
    "two_rows": lambda g, x: stacked(g, x, (0, 1), 2, 2),
    "rows_of_dynamic_size": stacked,
    "row_past_the_end": lambda g, x: stacked(g, x, (0, 1, 4), 2, 2),
    "row_before_the_start": lambda g, x: stacked(g, x, (0, 1, -5), 2, 2),
    "row_at_run_time": lambda g, x: stacked(g, x, (0, 1, runtime(g, 2)), 2, 2),
    "rows_by_vectors": lambda g, x: stacked(g, x, ([0], [1], [2]), 2, 2),
    "rows_of_a_vector": lambda g, x: stacked(g, runtime(g, weights(4)), axis=0, along=0),
    "rows_of_unknown_rank": lambda g, x: stacked(g, declared(g, x)),
    "rows_lifted_elsewhere": lambda g, x: g.Concat(
        *(g.Unsqueeze(g.Gather(x, i, axis=2), [1]) for i in range(3)), axis=2
    ),
    "rows_of_assumed_rank": lambda g, x: g.stack(
        [typed(g, "Gather", [y, g.constant(i)], ROWS) for y in [declared(g, x)] for i in range(3)]
    ),
    "rows_of_no_gather": lambda g, x: g.stack([x, -x, g.Abs(x)]),
    "rows_of_three_tensors": lambda g, x: g.stack([g.Gather(y, 0, axis=2) for y in (x, -x, g.Abs(x))], 2),
    "split_with_gap": lambda g, x: [g.slice(x, 2, 0, 1), g.slice(x, 2, 2)],
    "split_with_step": lambda g, x: [g.slice(x, 2, 0, 2, 2), g.slice(x, 2, 2)],
    "split_with_empty_piece": lambda g, x: [g.slice(x, 2, *ends) for ends in ((0, 2), (2, 2), (2, 4))],
    "split_of_dynamic_size": lambda g, x: [g.slice(x, 1, 0, 2), g.slice(x, 1, 2)],
    "split_on_two_axes": lambda g, x: [g.Slice(x, [0, 0], [1, 2], [1, 2]), g.slice(x, 2, 2)],
    "split_of_sizes": lambda g, x: [
        g.slice(y := g.Concat(runtime(g, [1, 2]), g.constant([3]), axis=0), 0, 0, 1),
        g.slice(y, 0, 1),
    ],
    "split_of_a_huge_weight": lambda g, x: [w := unread(g, 2**24), g.slice(w, 0, 0, 5), g.slice(w, 0, 5)],
    "split_by_custom_op": lambda g, x: [
        custom(g, "Slice", x, *map(g.vector, ([0], [2], [2]))),
        g.slice(x, 2, 2),
    ],
}

TABLES = {
    "arithmetic": ((4, 4), ARITHMETIC),
    "formulas": ((4, 4), FORMULAS),
    "attention": ((4, 4), ATTENTION),
    "dense": ((4, 4), DENSE),
    "convolutions": (STILL, CONVOLUTIONS),
    "layout": (TOKENS, LAYOUT),
}


@pytest.mark.parametrize(
    ("shape", "function"),
    [
        pytest.param(shape, function, id=f"{family}-{name}")
        for family, (shape, table) in TABLES.items()
        for name, function in table.items()
    ],
)
def test_near_miss(shape, function):
    assert_unchanged(function, shape)
