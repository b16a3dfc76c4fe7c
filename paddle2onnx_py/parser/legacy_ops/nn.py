"""Legacy network layers: convolution, pooling, norms, resizing, padding, embeddings and RNNs."""

import numpy as np

from paddle2onnx_py.ir.dtypes import INT32
from paddle2onnx_py.ir.program import Op, Var, constant
from paddle2onnx_py.parser.legacy_ops.rows import (
    IGNORED,
    DropIf,
    From,
    LegacyOp,
    Row,
    Rule,
    append_op,
    layout,
    prepend_op,
    same_name,
)

_CHANNELS_FIRST = {2: "NCHW", 3: "NCDHW"}
_DATA_LAYOUT = From("data_layout", "NCHW")
_FUSED_NORM_INPUTS = "x bias residual norm_weight norm_bias"
# How a parameter server shards and updates an embedding table.
TABLE_SHARDING = (
    "entry",
    "entry_config",
    "epmap",
    "grad_inplace",
    "height_sections",
    "is_distributed",
    "remote_prefetch",
    "slot",
    "table_class",
    "table_names",
    "trainer_id",
)


def _conv(type: str, rank: int, inputs: str = "Input Filter", /, **attrs: object) -> Row:
    return Row(
        type,
        inputs,
        "Output",
        strides=[1] * rank,
        paddings=[0] * rank,
        dilations=[1] * rank,
        groups=1,
        padding_algorithm="EXPLICIT",
        data_format=layout(default=_CHANNELS_FIRST[rank]),
        **attrs,
    )


def _conv_transpose(type: str, rank: int, inputs: str) -> Row:
    return _conv(type, rank, inputs, output_padding=[], output_size=[])


def _pool(type: str, rank: int, inputs: str) -> Rule:
    row = Row(
        type,
        inputs,
        kernel_size=From("ksize"),
        strides=[1] * rank,
        paddings=[0] * rank,
        ceil_mode=False,
        exclusive=True,
        global_pooling=False,
        adaptive=False,
        padding_algorithm="EXPLICIT",
        data_format=layout(default=_CHANNELS_FIRST[rank]),
    )

    def rule(op: LegacyOp) -> list[Op]:
        if op.attrs.get("global_pooling") and op.attrs.get("ksize") == [-1] * rank:
            op.attrs["ksize"] = [1] * rank
        return row(op)

    return rule


def _max_pool_with_index(type: str) -> Row:
    flags = {"global_pooling": False, "adaptive": False, "ceil_mode": False}
    return Row(type, "X", "Out Mask", kernel_size=From("ksize"), **flags)


_BATCH_NORM = Row(
    "batch_norm",
    "X Mean Variance Scale Bias",
    "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace",
    is_test=False,
    momentum=0.9,
    epsilon=1e-5,
    data_format=_DATA_LAYOUT,
    use_global_stats=False,
    trainable_statistics=False,
)


def _activated_batch_norm(op: LegacyOp) -> list[Op]:
    op.attrs.pop("use_sync_bn", None)
    alpha = op.attrs.pop("alpha", 0.1)
    activations = {"": None, "identity": None, "leaky_relu": "negative_slope", "elu": "alpha"}
    if op.attrs.get("activation", "") not in activations:
        return _BATCH_NORM(op)
    activation = op.attrs.pop("activation", "")
    parameter = activations[activation]
    return append_op(_BATCH_NORM(op), activation, **{parameter: alpha}) if parameter else _BATCH_NORM(op)


def _interp(method: str) -> Row:
    return Row(
        f"{method}_interp",
        "X OutSize SizeTensor* Scale",
        data_format=_DATA_LAYOUT,
        out_d=0,
        out_h=0,
        out_w=0,
        scale=[],
        interp_method=method,
        align_corners=True,
        align_mode=1,
    )


def _interp_v1(method: str, rank: int) -> Rule:
    # Not in PIR: `first_version`. These ops take their sampling step from the sizes, never from the scale.
    def rule(op: LegacyOp) -> list[Op]:
        scale = op.attrs.get("scale", 0.0)
        op.attrs |= {"scale": [scale] * rank if scale > 0 else [], "first_version": True}
        return _interp(method)(op)

    return rule


def _pad2d(op: LegacyOp) -> list[Op]:
    """pad3d with a depth of one. Paddings go from (top, bottom, left, right) to the last axis first."""
    channels_last = op.attrs.pop("data_format", "NCHW") == "NHWC"
    depth = [1 if channels_last else 2]
    ops = [prepend_op(op, "X", "unsqueeze", constant(depth))]
    if "Paddings" in op.inputs:
        ops.append(prepend_op(op, "Paddings", "gather", constant([2, 3, 0, 1]), constant(0)))
        whole, no_depth = Var(""), Var("", INT32, (2,), data=np.zeros(2, INT32))
        ops.append(Op("concat", [[*op.inputs["Paddings"], no_depth], constant(0)], [whole]))
        op.inputs["Paddings"] = [whole]
    else:
        top, bottom, left, right = op.attrs["paddings"]
        op.attrs["paddings"] = [left, right, top, bottom, 0, 0]
    mode = From("mode", "constant", lambda name: "replicate" if name == "edge" else name)
    data_format = "NDHWC" if channels_last else "NCDHW"
    ops += Row("pad3d", "X Paddings|@paddings", mode=mode, pad_value=0.0, data_format=data_format)(op)
    return append_op(ops, "squeeze", constant(depth))


def _pad_constant_like(op: LegacyOp) -> list[Op]:
    """Y, written into the first corner of a constant tensor of X's shape."""
    (small,) = op.inputs.pop("Y")
    rank, ends = len(small.shape or ()), Var("")
    filled = Row("full_like", "X @pad_value", pad_value=0.0, dtype=small.dtype)(op)
    return append_op(
        [Op("shape64", [small], [ends]), *filled],
        "set_value_with_tensor",
        small,
        constant([0] * rank),
        ends,
        constant([1] * rank),
        axes=list(range(rank)),
        decrease_axes=[],
        none_axes=[],
    )


def _dropout(op: LegacyOp) -> list[Op]:
    if "Mask" not in op.outputs:  # with nowhere to put a mask, the kernel draws none
        op.attrs["is_test"] = True
    return Row(
        "dropout",
        "X Seed @dropout_prob",
        "Out Mask",
        dropout_prob=0.5,
        is_test=False,
        seed=0,
        fix_seed=False,
        mode=From("dropout_implementation", "downgrade_in_infer"),
    )(op)


_EMBEDDING = Row(
    "embedding",
    "Ids W",
    padding_idx=-1,
    sparse=From("is_sparse", False),
    **dict.fromkeys(TABLE_SHARDING, IGNORED),
)

RULES: dict[str, Rule] = {
    # Convolution
    "conv2d": _conv("conv2d", 2),
    "conv3d": _conv("conv3d", 3),
    "depthwise_conv2d": _conv("depthwise_conv2d", 2),
    "conv2d_transpose": _conv_transpose("conv2d_transpose", 2, "Input Filter @output_size"),
    "conv3d_transpose": _conv_transpose("conv3d_transpose", 3, "Input Filter"),
    "depthwise_conv2d_transpose": _conv_transpose(
        "depthwise_conv2d_transpose", 2, "Input Filter @output_size"
    ),
    # Pooling
    "pool2d": _pool("pool2d", 2, "X @kernel_size"),
    "pool3d": _pool("pool3d", 3, "X"),
    "max_pool2d_with_index": _max_pool_with_index("max_pool2d_with_index"),
    "max_pool3d_with_index": _max_pool_with_index("max_pool3d_with_index"),
    "lp_pool2d": Row("lp_pool2d", "x KernelSizeTensor|KernelSizeTensorList*|@kernel_size", "out"),
    **same_name("fractional_max_pool2d fractional_max_pool3d", "x", "out mask"),
    "unpool": Row(
        "unpool",
        "X Indices @output_size",
        padding=From("paddings", [0, 0]),
        output_size=[0, 0],
        data_format="NCHW",
        unpooling_type=DropIf("max"),
    ),
    "unpool3d": Row("unpool3d", "X Indices", unpooling_type=DropIf("max")),
    # Normalization
    "affine_channel": Row("affine_channel", "X Scale Bias", data_layout="AnyLayout"),
    "batch_norm": _BATCH_NORM,
    "sync_batch_norm": _BATCH_NORM,
    "inplace_abn": _activated_batch_norm,
    "group_norm": Row(
        "group_norm", "X Scale Bias", "Y Mean Variance", epsilon=1e-5, data_format=_DATA_LAYOUT
    ),
    "instance_norm": Row("instance_norm", "X Scale Bias", "Y SavedMean SavedVariance", epsilon=1e-5),
    "layer_norm": Row("layer_norm", "X Scale Bias", "Y Mean Variance", epsilon=1e-5, begin_norm_axis=1),
    "lrn": Row("lrn", "X", "Out MidOut", n=5, k=2.0, alpha=1e-4, beta=0.75, data_format=layout()),
    "norm": Row("norm", "X", "Out Norm", epsilon=1e-10, is_test=False),
    "spectral_norm": Row("spectral_norm", "Weight U V"),
    # Resizing and sampling
    "nearest_interp_v2": _interp("nearest"),
    "linear_interp_v2": _interp("linear"),
    "bilinear_interp_v2": _interp("bilinear"),
    "bicubic_interp_v2": _interp("bicubic"),
    "trilinear_interp_v2": _interp("trilinear"),
    "nearest_interp": _interp_v1("nearest", 2),
    "linear_interp": _interp_v1("linear", 1),
    "bilinear_interp": _interp_v1("bilinear", 2),
    "bicubic_interp": _interp_v1("bicubic", 2),
    "trilinear_interp": _interp_v1("trilinear", 3),
    "affine_grid": Row("affine_grid", "Theta OutputShape|@output_shape", "Output", align_corners=True),
    # Not in PIR: `half_away`. Paddle 2 rounds a point midway between pixels away from zero.
    "grid_sampler": Row(
        "grid_sample",
        "X Grid",
        "Output",
        mode="bilinear",
        padding_mode="zeros",
        align_corners=True,
        half_away=True,
    ),
    # Moving pixels between axes
    **same_name("channel_shuffle pixel_shuffle pixel_unshuffle temporal_shift", data_format="NCHW"),
    **same_name("fold unfold", "X", "Y"),
    "shuffle_channel": Row("channel_shuffle", groups=From("group", 1), data_format="NCHW"),
    # Padding
    "pad": Row("pad", "X @pad_value", pad_value=0.0),
    "pad2d": _pad2d,
    "pad3d": Row(
        "pad3d", "X Paddings|@paddings", mode="constant", pad_value=From("value", 0.0), data_format="NCDHW"
    ),
    "pad_constant_like": _pad_constant_like,
    # Other layers
    "add_position_encoding": Row("add_position_encoding"),
    "dropout": _dropout,
    "lookup_table": lambda op: [prepend_op(op, "Ids", "squeeze", constant([-1])), *_EMBEDDING(op)],
    "lookup_table_v2": _EMBEDDING,
    "rnn": Row(
        "rnn", "Input PreState* WeightList* SequenceLength -", "Out DropoutState State* Reserve", seed=0
    ),
    "gru_unit": Row("gru_unit", "Input HiddenPrev Weight Bias", "Gate ResetHiddenPrev Hidden"),
    # Fused layers
    "fused_bias_residual_layernorm": Row(
        "fused_bias_residual_layernorm", _FUSED_NORM_INPUTS, "out residual_out mean variance"
    ),
    "rms_norm": Row("fused_rms_norm_quant", _FUSED_NORM_INPUTS, "out residual_out"),
    "fused_dropout_add": Row("fused_dropout_add", "x y seed_tensor", "out seed_offset"),
    "fused_rotary_position_embedding": Row(
        "fused_rotary_position_embedding", "q k v sin cos position_ids", "out_q out_k out_v"
    ),
    "flash_attn": Row(
        "flash_attn", "q k v fixed_seed_offset attn_mask", "out softmax softmax_lse seed_offset"
    ),
}
