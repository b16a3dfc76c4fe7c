"""Restate as plain ops what Paddle Inference has fused in a model that it optimized and saved."""

from collections.abc import Callable
from typing import Any

from paddle2onnx_py.ir.program import Op, Operand, Var, constant
from paddle2onnx_py.parser.legacy_ops import linalg, math, nn, sequence, tensor
from paddle2onnx_py.parser.legacy_ops.rows import LegacyOp, Row, Rule, append_op, prepend_op, without

# From oneDNN's name and its two parameters to an op, its further operands, and its attributes.
_ACTIVATIONS: dict[str, Callable[[float, float], tuple[str, list[Operand], dict[str, Any]]]] = {
    "abs": lambda a, b: ("abs", [], {}),
    "clip": lambda a, b: ("clip", [constant(a), constant(b)], {}),
    "gelu": lambda a, b: ("gelu", [], {}),
    "gelu_erf": lambda a, b: ("gelu", [], {}),
    "gelu_tanh": lambda a, b: ("gelu", [], {"approximate": True}),
    "hard_sigmoid": lambda a, b: ("hardsigmoid", [], {"slope": a, "offset": b}),
    "hard_swish": lambda a, b: ("hardswish", [], {}),
    "identity": lambda a, b: ("assign", [], {}),
    "leaky_relu": lambda a, b: ("leaky_relu", [], {"negative_slope": a}),
    "mish": lambda a, b: ("mish", [], {}),
    "relu": lambda a, b: ("relu", [], {}),
    "relu6": lambda a, b: ("clip", [constant(0.0), constant(b or a or 6.0)], {}),
    "sigmoid": lambda a, b: ("sigmoid", [], {}),
    "sqrt": lambda a, b: ("sqrt", [], {}),
    "tanh": lambda a, b: ("tanh", [], {}),
    "swish": lambda a, b: ("swish", [], {} if a in (0, 1) else {"beta": a}),
}
_EPILOGUES = {
    "fused_reshape_Out": "reshape",
    "fused_reshape2_shape": "reshape",
    "fused_unsqueeze2_axes": "unsqueeze",
}


def translate_fused(op: LegacyOp, rule: Rule) -> list[Op]:
    """Apply the rule, with the steps that attributes and slots have added before and after the op."""
    take, before = op.attrs.pop, []
    if take("fuse_relu_before_depthwise_conv", False):
        before.append(prepend_op(op, "Input", "relu"))
    if axes := take("fused_squeeze2_axes", None):
        before.append(prepend_op(op, "X", "squeeze", constant(axes)))
    for slot in "XY":
        if shape := take(f"fused_reshape_{slot}", None):
            before.append(prepend_op(op, slot, "reshape", constant(shape)))
        if perm := take(f"fused_transpose_{slot}", None):
            before.append(prepend_op(op, slot, "transpose", perm=perm))
    bias = op.inputs.pop("Bias", None) if _is_convolution(op) else None
    bias_axis = -1 if op.attrs.get("data_format", "").endswith("C") else 1
    # A convolution has the slot even when this flag is off.
    residual = op.inputs.pop("ResidualData", None)
    adds_residual = take("fuse_residual_connection", False) or op.type in _ALWAYS_ADD_RESIDUAL
    activation, scale = _take_activation(op), take("fused_output_scale", 1.0)
    perm, epilogues = (
        take("fused_transpose_Out", None),
        [(x, take(name, None)) for name, x in _EPILOGUES.items()],
    )

    ops = before + rule(op)
    if bias:
        ops.insert(0, Op("reshape", [bias[0], constant([-1])], [flat := Var("")]))
        ops = append_op(ops, "add", flat, axis=bias_axis)
    if residual and adds_residual:
        ops = append_op(ops, "add", residual[0])
    if activation:
        ops = append_op(ops, activation[0], *activation[1], **activation[2])
    if scale != 1:
        ops = append_op(ops, "scale", constant(scale), bias=0.0, bias_after_scale=True)
    if perm:
        ops = append_op(ops, "transpose", perm=perm)
    for op_type, numbers in epilogues:
        ops = append_op(ops, op_type, constant(numbers)) if numbers else ops
    return ops


def is_fused(op: LegacyOp) -> bool:
    has_slots = "ResidualData" in op.inputs or (_is_convolution(op) and "Bias" in op.inputs)
    return has_slots or op.type in _CUDNN_CONVOLUTIONS or any(name.startswith("fuse") for name in op.attrs)


def _is_convolution(op: LegacyOp) -> bool:
    return "conv2d" in op.type or "conv3d" in op.type


def _take_activation(op: LegacyOp) -> tuple[str, list[Operand], dict[str, Any]] | None:
    """One that is not known stays among the attributes, and so the op is refused."""
    take = op.attrs.pop
    alpha, beta, limit = take("fuse_alpha", 0.0), take("fuse_beta", 0.0), take("fuse_brelu_threshold", 6.0)
    if take("fuse_brelu", False):
        return _ACTIVATIONS["clip"](0.0, limit)
    if take("fuse_relu", False) or take("fuse_with_relu", False):
        op.attrs.setdefault("fuse_activation", "relu")
    key = "activation" if op.type in _CUDNN_CONVOLUTIONS else "fuse_activation"
    return _ACTIVATIONS[take(key)](alpha, beta) if op.attrs.get(key) in _ACTIVATIONS else None


def _matmul(op: LegacyOp) -> list[Op]:
    """It may still have the attributes of the op that it replaced."""
    for old, new in (("alpha", "matmul_alpha"), ("transpose_X", "trans_x"), ("transpose_Y", "trans_y")):
        op.attrs[old] = op.attrs.pop(new, op.attrs.get(old, old == "alpha"))
    op.attrs.pop("Scale_in_eltwise", None)  # 0 here means that nothing is quantized
    return linalg.RULES["matmul"](op)


def _cudnn_convolution(op: LegacyOp) -> list[Op]:
    if not op.attrs.get("split_channels"):
        op.attrs.pop("split_channels", None)
    ops = nn.RULES["conv2d"](op)
    ops[0].unparsed = ("the layout of its filters",) * (ops[0].attrs["data_format"] != "NCHW")
    return ops


def _transpose(op: LegacyOp) -> list[Op]:
    for name, neutral in (("scale", 1), ("shift", 0), ("output_data_type", ""), ("output_data_type", "fp32")):
        if op.attrs.get(name) == neutral:
            del op.attrs[name]
    return tensor.RULES["transpose2"](op)


def _seqconv_eltadd_relu(op: LegacyOp) -> list[Op]:
    return append_op(append_op(sequence.SEQUENCE_CONV(op), "add", op.inputs.pop("Bias")[0]), "relu")


def _step(ops: list[Op], op_type: str, /, *operands: Operand, **attrs: Any) -> Var:
    ops.append(Op(op_type, list(operands), [result := Var("")], attrs))
    return result


def _ending_in_out(build: Callable[[LegacyOp, list[Op]], object]) -> Rule:
    """A rule from a function that adds steps, of which the last gives the output."""

    def rule(op: LegacyOp) -> list[Op]:
        ops: list[Op] = []
        build(op, ops)
        ops[-1].outputs[0] = op.outputs.pop("Out")[0]
        return ops

    return rule


@_ending_in_out
def _repeated_fc_relu(op: LegacyOp, ops: list[Op]) -> None:
    (x,) = op.inputs.pop("X")
    for weight, bias in zip(op.inputs.pop("W"), op.inputs.pop("Bias"), strict=True):
        x = _step(ops, "fc", x, weight, bias, activation_type="relu")


@_ending_in_out
def _squared_mat_sub(op: LegacyOp, ops: list[Op]) -> None:
    x, y = op.inputs.pop("X") + op.inputs.pop("Y")
    of_squares = _step(ops, "matmul", _step(ops, "square", x), _step(ops, "square", y))
    difference = _step(ops, "subtract", _step(ops, "square", _step(ops, "matmul", x, y)), of_squares)
    _step(ops, "scale", difference, constant(op.attrs.get("scalar", 1.0)), bias=0.0, bias_after_scale=True)


@_ending_in_out
def _transpose_flatten_concat(op: LegacyOp, ops: list[Op]) -> None:
    axis, parts = op.attrs["flatten_axis"], []
    for x in op.inputs.pop("X"):
        x = _step(
            ops,
            "flatten",
            _step(ops, "transpose", x, perm=op.attrs["trans_axis"]),
            start_axis=axis,
            stop_axis=-1,
        )
        parts.append(
            _step(ops, "flatten", x, start_axis=0, stop_axis=axis - 1)
            if axis
            else _step(ops, "unsqueeze", x, constant([0]))
        )
    _step(ops, "concat", parts, constant(op.attrs["concat_axis"]))


@_ending_in_out
def _seqpool_concat(op: LegacyOp, ops: list[Op]) -> None:
    parts = [
        _step(ops, "sequence_pool", x, pooltype=op.attrs.get("pooltype", "SUM")) for x in op.inputs.pop("X")
    ]
    if op.inputs.pop("CVM", None):  # this kernel ignores `use_cvm`
        parts = [_step(ops, "cvm", x, use_cvm=True) for x in parts]
    _step(ops, "concat", parts, constant(op.attrs.get("axis", 1)))


@_ending_in_out
def _seqexpand_concat_fc(op: LegacyOp, ops: list[Op]) -> None:
    first, *others = op.inputs.pop("X")
    x = _step(
        ops, "concat", [first, *(_step(ops, "sequence_expand_as", x, first) for x in others)], constant(1)
    )
    x = _step(ops, "fc", x, op.inputs.pop("FCWeight")[0], next(iter(op.inputs.pop("FCBias", ())), None))
    activation = op.attrs.get("fc_activation", "identity")
    _step(ops, "assign" if activation == "identity" else activation, x)


@_ending_in_out
def _embedding_seq_pool(op: LegacyOp, ops: list[Op]) -> None:
    ids = _step(ops, "squeeze", op.inputs.pop("Ids")[0], constant([-1]))
    rows = _step(ops, "embedding", ids, op.inputs.pop("W")[0], padding_idx=op.attrs.get("padding_idx", -1))
    pooled = _step(ops, "sequence_pool", rows, pooltype=op.attrs.get("combiner", "sum").upper())
    _step(ops, "flatten", pooled, start_axis=1, stop_axis=-1)


_CUDNN_CONVOLUTIONS = ("conv2d_fusion", "fused_conv2d_add_act")
_ALWAYS_ADD_RESIDUAL = ("fc", "fused_matmul", "matmul", "matmul_v2", *_CUDNN_CONVOLUTIONS)

RULES: dict[str, Rule] = {
    # oneDNN
    **{f"fused_{name}": nn.RULES[name] for name in ("conv2d", "conv3d")},
    **{
        f"fused_elementwise_{name}": math.RULES[f"elementwise_{name}"]
        for name in ("add", "sub", "mul", "div")
    },
    "conv2d_transpose_bias": nn.RULES["conv2d_transpose"],
    "fused_matmul": _matmul,
    "fused_softplus": math.RULES["softplus"],
    "fused_transpose": _transpose,
    # Any CPU
    "fused_embedding_seq_pool": _embedding_seq_pool,
    "fusion_repeated_fc_relu": without("ReluOut", _repeated_fc_relu),
    "fusion_seqconv_eltadd_relu": without("ColMat", _seqconv_eltadd_relu),
    "fusion_seqexpand_concat_fc": without("FCOut", _seqexpand_concat_fc),
    "fusion_seqpool_concat": _seqpool_concat,
    "fusion_seqpool_cvm_concat": _seqpool_concat,
    "fusion_squared_mat_sub": without("SquaredX SquaredXY SquaredY", _squared_mat_sub),
    "self_dp_attention": Row("self_dp_attention"),
    # GPUs
    **dict.fromkeys(_CUDNN_CONVOLUTIONS, _cudnn_convolution),
    "fusion_transpose_flatten_concat": _transpose_flatten_concat,
    "fused_embedding_eltwise_layernorm": Row("fused_embedding_eltwise_layernorm", "Ids* Embs* Bias Scale"),
    "fused_fc_elementwise_layernorm": Row(
        "fused_fc_elementwise_layernorm", "X W Y Bias0 Scale Bias1", "Out Mean Variance"
    ),
    "multihead_matmul": Row("multihead_matmul", "Input W Bias BiasQK"),
    "skip_layernorm": Row("skip_layernorm", "X Y Scale Bias"),
}
