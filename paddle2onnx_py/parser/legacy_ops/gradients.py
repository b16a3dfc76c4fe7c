"""The legacy ops that compute first and second derivatives, in PIR's order of operands."""

from paddle2onnx_py.ir.program import Op
from paddle2onnx_py.parser.legacy_ops.nn import TABLE_SHARDING
from paddle2onnx_py.parser.legacy_ops.rows import IGNORED, DropIf, From, LegacyOp, Row, Rule, without

_OF_INPUT = """abs acos acosh asin asinh atan atanh celu cos cosh erf gelu log log10 log1p log2 logsigmoid sin
    sinh softplus softsign square tan tanh_shrink"""
_OF_RESULT = "exp expm1 log_softmax reciprocal relu rsqrt selu sigmoid softmax sqrt tanh"
_BINARY = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "pow": "elementwise_pow",
    "max": "maximum",
    "min": "minimum",
}
_XY, _BOUNDS = "X@GRAD Y@GRAD", "Min|@min Max|@max"
_STARTS, _ENDS = "StartsTensor|StartsTensorList*|@starts", "EndsTensor|EndsTensorList*|@ends"
_TRANSPOSES = {"transpose_x": From("trans_x", False), "transpose_y": From("trans_y", False)}
# Paddle 2 renamed the slots of second derivatives several times.
_DX, _DDX, _DDY = "DX|grad_x", "DDX|grad_x@GRAD", "DDY|grad_y@GRAD"
_DOUT, _DDOUT = "DOut|grad_out|fwd_grad_out", "DDOut|grad_out@GRAD|fwd_grad_out@GRAD"
_NEW_DX, _NEW_DY, _NEW_DOUT = "DX|X@GRAD", "DY|Y@GRAD", "DOut|DOutNew|Out@GRAD"


def _grad(op_type: str, inputs: str, outputs: str = "X@GRAD", /, **attrs: object) -> Row:
    """`G` stands for the gradient of the result."""
    slots = " ".join("Out@GRAD" if slot == "G" else slot for slot in inputs.split())
    return Row(f"{op_type}_grad", slots, outputs, **attrs)


def _reduction(op_type: str, inputs: str, **attrs: object) -> Rule:
    row = _grad(
        op_type,
        inputs,
        keepdim=From("keep_dim", False),
        axis=From("dim"),
        in_dtype=IGNORED,
        out_dtype=IGNORED,
        **attrs,
    )

    def rule(op: LegacyOp) -> list[Op]:
        op.attrs["dim"] = [] if op.attrs.pop("reduce_all", False) else op.attrs.get("dim", [0])
        return row(op)

    return rule


def _second(op_type: str, inputs: str, outputs: str, /, **attrs: object) -> dict[str, Rule]:
    row = Row(f"{op_type}_double_grad", inputs, outputs, **attrs)
    return {f"{op_type}_grad_grad": row, f"{op_type}_double_grad": row}


_RESHAPED = _grad(
    "reshape", "X|XShape G", **dict.fromkeys(["axes", "shape", "start_axis", "stop_axis"], IGNORED)
)
_SIZES = "Shape ShapeTensor AxesTensor AxesTensorList expand_shapes_tensor"
_EDGES, _SLOPE = "Src_index Dst_index Out - G", From("alpha", 0.02)

RULES: dict[str, Rule] = {
    # Elementwise
    **{f"{name}_grad": _grad(name, "X G") for name in _OF_INPUT.split()},
    **{f"{name}_grad": _grad(name, "Out G", data_format=IGNORED) for name in _OF_RESULT.split()},
    **{f"{name}_grad": _grad(name, "X Out G") for name in ("elu", "logsumexp", "p_norm", "silu")},
    **{f"elementwise_{old}_grad": _grad(new, "X Y G", _XY, axis=DropIf(-1)) for old, new in _BINARY.items()},
    **{
        f"elementwise_{old}_grad": _grad(_BINARY[old], "X Y G", _XY, ties_to_y=True) for old in ("max", "min")
    },
    "atan2_grad": _grad("atan2", "X1 X2 G", "X1@GRAD X2@GRAD"),
    "brelu_grad": _grad("hardtanh", "X G"),
    "clip_grad": _grad("clip", f"X G {_BOUNDS}"),
    "elementwise_div_grad": _grad("divide", "X Y Out G", _XY),
    "hard_sigmoid_grad": _grad("hardsigmoid", "Out G"),
    "hard_swish_grad": _grad(
        "hardswish", "X G", threshold=DropIf(6.0), scale=DropIf(6.0), offset=DropIf(3.0)
    ),
    "leaky_relu_grad": _grad("leaky_relu", "X G", negative_slope=_SLOPE),
    "mish_grad": _grad("mish", "X G", threshold=IGNORED),
    "pow_grad": _grad("pow", "X G", y=From("factor", 1.0)),
    "relu6_grad": _grad("relu6", "Out G", threshold=DropIf(6.0)),
    "swish_grad": _grad("swish", "X G", beta=DropIf(1.0)),
    "where_grad": _grad("where", "Condition X Y G", _XY),
    # Products, reductions and norms
    **{f"{name}_grad": _grad(name, "X Y G", _XY) for name in ("bmm", "dot")},
    "matmul_v2_grad": _grad("matmul", "X Y G", _XY, **_TRANSPOSES),
    **{f"reduce_{name}_grad": _reduction(name, "X G @axis") for name in ("mean", "sum")},
    **{
        f"reduce_{name}_grad": _reduction(name, "X Out G @axis", shares_ties=False) for name in ("max", "min")
    },
    "reduce_prod_grad": _reduction("prod", "X Out G @axis"),
    **{f"reduce_{name}_grad": _reduction(name, "X Out G") for name in ("amax", "amin")},
    "cumsum_grad": _grad("cumsum", "X G @axis"),
    "layer_norm_grad": without(
        "Mean Variance", _grad("layer_norm", "X Scale Bias - - Y@GRAD", "X@GRAD Scale@GRAD Bias@GRAD")
    ),
    # Moving data
    **{
        f"{name}_grad": without(_SIZES, _RESHAPED)
        for name in ("flatten_contiguous_range", "reshape2", "squeeze2", "unsqueeze2")
    },
    "concat_grad": _grad("concat", "X* G AxisTensor|@axis", "X@GRAD*"),
    "expand_as_v2_grad": without("Y", _grad("expand_as", "X G")),
    "expand_v2_grad": without(_SIZES, _grad("expand", "X G", shape=IGNORED)),
    "gather_grad": _grad("gather", "X Index G Axis|@axis", overwrite=IGNORED),
    "gather_nd_grad": _grad("gather_nd", "X Index G"),
    "index_add_grad": _grad("index_add", "Index AddValue G", "X@GRAD AddValue@GRAD"),
    "index_select_grad": _grad("index_select", "X Index G", axis=From("dim", 0)),
    "lookup_table_v2_grad": _grad(
        "embedding", "Ids W G", "W@GRAD", is_sparse=DropIf(False), **dict.fromkeys(TABLE_SHARDING, IGNORED)
    ),
    "pad_grad": _grad("pad", "- G", pad_value=IGNORED),
    "roll_grad": _grad("roll", "X G ShiftsTensor|@shifts"),
    "scatter_grad": _grad("scatter", "Ids Updates G", "X@GRAD Updates@GRAD"),
    "scatter_nd_add_grad": _grad("scatter_nd_add", "Index Updates G", "X@GRAD Updates@GRAD"),
    "slice_grad": _grad("slice", f"Input G {_STARTS} {_ENDS}", "Input@GRAD"),
    "stack_grad": without("X", _grad("stack", "- Y@GRAD", "X@GRAD*")),
    "strided_slice_grad": _grad(
        "strided_slice",
        f"Input G {_STARTS} {_ENDS} StridesTensor|StridesTensorList*|@strides",
        "Input@GRAD",
        infer_flags=IGNORED,
        decrease_axis=IGNORED,
        old_bounds=True,
    ),
    "take_along_axis_grad": _grad(
        "take_along_axis", "Input Index Result@GRAD", "Input@GRAD", axis=From("Axis")
    ),
    "tile_grad": _grad("tile", "X G RepeatTimes|repeat_times_tensor*|@repeat_times"),
    "transpose2_grad": without("XShape", _grad("transpose", "G", perm=From("axis"), data_format=IGNORED)),
    "unstack_grad": _grad("unstack", "Y@GRAD*", num=IGNORED),
    # Graphs
    "graph_send_recv_grad": without(
        "Dst_count Out_size", _grad("send_u_recv", f"X {_EDGES}", out_size=IGNORED)
    ),
    "graph_send_ue_recv_grad": without(
        "Dst_count Out_size", _grad("send_ue_recv", f"X Y {_EDGES}", _XY, out_size=IGNORED)
    ),
    "graph_send_uv_grad": _grad("send_uv", "x y src_index dst_index out@GRAD", "x@GRAD y@GRAD"),
    "segment_pool_grad": without("SummedIds", _grad("segment_pool", "X SegmentIds Out - G")),
}
for _name in ("celu", "cos", "elu", "log", "sin", "softplus", "square"):
    RULES |= _second(_name, f"X {_DOUT} {_DDX}", f"{_NEW_DX} {_DDOUT}")
for _name, _middle in (("rsqrt", _DX), ("sigmoid", _DOUT), ("sqrt", _DX), ("tanh", _DOUT)):
    RULES |= _second(_name, f"Out {_middle} {_DDX}", f"{_NEW_DOUT} {_DDOUT}")
RULES |= _second("abs", f"X|x {_DDX}", _DDOUT) | _second("relu", f"Out {_DDX}", _DDOUT)
RULES |= _second("clip", f"X {_DDX} {_BOUNDS}", _DDOUT)
RULES |= _second("leaky_relu", f"X {_DDX}", _DDOUT, negative_slope=_SLOPE)
RULES |= _second("pow", f"X {_DOUT} {_DDX}", f"{_NEW_DX} {_DDOUT}", y=From("factor", 1.0))
_BILINEAR = f"X Y {_DOUT} {_DDX} {_DDY}", f"{_NEW_DX} {_NEW_DY} {_DDOUT}"
RULES |= {
    "elementwise_add_grad_grad": Row("add_double_grad", f"Y {_DOUT} {_DDX} {_DDY}", _DDOUT),
    "elementwise_sub_grad_grad": Row("subtract_double_grad", f"Y {_DOUT} {_DDX} {_DDY}", _DDOUT),
    "elementwise_mul_grad_grad": Row("multiply_double_grad", *_BILINEAR),
    "elementwise_div_grad_grad": Row(
        "divide_double_grad", f"Y Out Out@GRAD {_DX} {_DDX} {_DDY}", f"{_NEW_DY} DOut {_DDOUT}"
    ),
    "matmul_v2_grad_grad": Row("matmul_double_grad", *_BILINEAR, **_TRANSPOSES),
    "reshape2_grad_grad": without(
        _SIZES, Row("reshape_double_grad", f"{_DOUT} {_DDX}", _DDOUT, shape=IGNORED)
    ),
}
