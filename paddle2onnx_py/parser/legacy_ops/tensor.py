"""Legacy ops that create, reshape, index, sort and scatter tensors."""

from typing import Any

from paddle2onnx_py.ir.dtypes import BFLOAT16, INT64
from paddle2onnx_py.ir.program import Op, Var, constant
from paddle2onnx_py.parser.legacy_ops.rows import (
    IGNORED,
    DropIf,
    From,
    LegacyOp,
    Row,
    Rule,
    append_op,
    declared_dtype,
    dtype,
    is_tensor,
    prepend_op,
    same_name,
)

_SHAPE = "ShapeTensor|ShapeTensorList*|@shape"
_STARTS = "StartsTensor|StartsTensorList*|@starts"
_ENDS = "EndsTensor|EndsTensorList*|@ends"
_TYPED_VALUES = ("bool_values", "int32_values", "int64_values", "fp16_values", "fp32_values", "fp64_values")


def _merge_str_value(attrs: dict[str, Any]) -> None:
    """`value` is only a float32, so the exact text in `str_value` replaces it."""
    if text := attrs.pop("str_value", ""):
        attrs["value"] = float(text)


def _merge_typed_values(attrs: dict[str, Any]) -> None:
    """Old programs have a list for each element type, of which they fill one."""
    attrs.setdefault("values", [])
    for name in _TYPED_VALUES:
        if values := attrs.pop(name, None):
            attrs["values"] = attrs["values"] or values


def _fill_constant(op: LegacyOp) -> list[Op]:
    _merge_str_value(op.attrs)
    is_dynamic = op.inputs or is_tensor(op.attrs.get("shape"))
    op_type, inputs = ("full_with_tensor", f"ValueTensor|@value {_SHAPE}") if is_dynamic else ("full", "")
    return Row(op_type, inputs, value=0.0, shape=[], dtype=dtype(5))(op)


def _fill_batch_size_like(op: LegacyOp) -> list[Op]:
    _merge_str_value(op.attrs)
    row = Row("full_batch_size_like", "Input", value=0.0, input_dim_idx=0, output_dim_idx=0, dtype=dtype(5))
    return row(op)


def _assign_value(op: LegacyOp) -> list[Op]:
    _merge_typed_values(op.attrs)
    return Row("assign_value", "", dtype=dtype())(op)


def _eye(op: LegacyOp) -> list[Op]:
    if op.attrs.get("num_columns", -1) == -1:
        op.attrs["num_columns"] = op.attrs["num_rows"]
    return Row("eye", "@num_rows @num_columns", dtype=dtype(5))(op)


def _sequence(type: str, inputs: str) -> Rule:
    """Without a `dtype` attribute, the result has its operands' type, which is also the declared one."""

    def rule(op: LegacyOp) -> list[Op]:
        declared = declared_dtype(op)
        (sequence,) = Row(type, inputs, dtype=dtype())(op)
        sequence.attrs.setdefault("dtype", declared)
        return [sequence]

    return rule


def _shape(op: LegacyOp) -> list[Op]:
    return Row("shape64" if declared_dtype(op) == INT64 else "shape", "Input")(op)


def _flatten_to_matrix(op: LegacyOp) -> list[Op]:
    """The axes before `axis` become the rows, and the rest the columns."""
    axis = op.attrs.pop("axis", 1)
    if axis == 0:
        return Row("reshape", "X @shape", shape=[1, -1])(op)
    # A last axis of one changes nothing, and gives the columns an axis where they have none.
    has_columns = len(op.inputs["X"][0].shape or ()) > axis
    ops = [] if has_columns else [prepend_op(op, "X", "unsqueeze", constant([-1]))]
    ops += Row("flatten", start_axis=axis, stop_axis=-1)(op)
    return append_op(ops, "flatten", start_axis=0, stop_axis=axis - 1) if axis > 1 else ops


def _expand_as_v1(op: LegacyOp) -> list[Op]:
    """The first expand_as repeats whole axes of any size, where its successor only broadcasts."""
    own = Var("")
    shape_op = Op("shape64", [op.inputs["X"][0]], [own])
    target = prepend_op(op, "target_tensor", "shape64")
    repeats = prepend_op(op, "target_tensor", "floor_divide", own)
    return [shape_op, target, repeats, *Row("tile", "X target_tensor")(op)]


def _split(op: LegacyOp) -> list[Op]:
    if op.attrs.get("num", 0) > 0:
        return Row("split_with_num", "X AxisTensor|@axis", "Out*", axis=0, sections=IGNORED)(op)
    return Row("split", "X SectionsTensorList*|@sections AxisTensor|@axis", "Out*", axis=0, num=IGNORED)(op)


def _repeat_interleave(op: LegacyOp) -> list[Op]:
    axis = From("dim", 0)
    if "RepeatsTensor" in op.inputs:
        name = "repeat_interleave_with_tensor_index"
        return Row(name, "X RepeatsTensor", axis=axis, Repeats=IGNORED, output_size=-1)(op)
    return Row("repeat_interleave", repeats=From("Repeats"), axis=axis, output_size=-1)(op)


def _tril_triu(op: LegacyOp) -> list[Op]:
    return Row("tril" if op.attrs.pop("lower", False) else "triu", diagonal=0)(op)


def _strided_slice(op: LegacyOp) -> list[Op]:
    # Not in PIR: `old_bounds`, for how Paddle 2 reads the bounds of a slice with a negative step.
    dropped = op.attrs.pop("decrease_axis", [])
    if len(dropped) == len(op.inputs["Input"][0].shape or ()):
        dropped = dropped[1:]  # unlike slice, this op never gives a 0-d tensor
    inputs = f"Input {_STARTS} {_ENDS} StridesTensor|StridesTensorList*|@strides"
    ops = Row("strided_slice", inputs, infer_flags=IGNORED, old_bounds=op.is_paddle_2)(op)
    return append_op(ops, "squeeze", constant(dropped)) if dropped else ops


def _crop(op: LegacyOp) -> list[Op]:
    ops = [prepend_op(op, "Y", "shape64")] if "Y" in op.inputs else []
    return ops + Row("crop", "X Y|@shape Offsets|@offsets", offsets=[])(op)


def _set_value(op: LegacyOp) -> list[Op]:
    _merge_typed_values(op.attrs)
    bounds = "StartsTensorList*|@starts EndsTensorList*|@ends StepsTensorList*|@steps"
    attrs = {
        "steps": [1] * len(op.attrs["axes"]),
        "decrease_axes": [],
        "none_axes": [],
        "dtype": IGNORED,
        "old_bounds": op.is_paddle_2,
    }
    if "ValueTensor" in op.inputs:
        inputs = f"Input ValueTensor {bounds}"
        return Row("set_value_with_tensor", inputs, shape=IGNORED, values=IGNORED, **attrs)(op)
    return Row("set_value", f"Input {bounds}", shape=[], **attrs)(op)


def _cast(op: LegacyOp) -> list[Op]:
    (cast,) = Row("cast", dtype=dtype(name="out_dtype"), in_dtype=IGNORED)(op)
    if cast.attrs.get("dtype") == BFLOAT16 and op.is_paddle_2:
        cast.attrs["truncates"] = True  # not in PIR: Paddle 3 rounds
    return [cast]


def _put_along_axis(op: LegacyOp) -> list[Op]:
    return Row(
        "put_along_axis",
        "Input Index Value",
        "Result",
        axis=From("Axis"),
        reduce=From("Reduce", "assign"),
        include_self=From("Include_self", True),
        truncates=op.is_paddle_2,  # not in PIR: Paddle 2 truncates the mean of integers
    )(op)


def _unique(op: LegacyOp) -> list[Op]:
    # Not in PIR: `first_seen_order`, for the first form of the op, which does not sort and gives the inverse.
    if not op.attrs.get("is_sorted"):
        op.attrs |= {"first_seen_order": True, "return_inverse": True}
    flags = {"return_index": False, "return_inverse": False, "return_counts": False}
    return Row("unique", "X", "Out Indices Index Counts", axis=[], dtype=dtype(3), **flags)(op)


_ONE_HOT = Row("one_hot", "X depth_tensor|@depth", dtype=DropIf(5), allow_out_of_range=DropIf(False))
_RESHAPE = Row("reshape", "X ShapeTensor*|Shape|@shape", shape=[], inplace=IGNORED)
_SQUEEZE = Row("squeeze", "X @axes", axes=[])
_UNSQUEEZE = Row("unsqueeze", "X AxesTensor|AxesTensorList*|@axes", axes=[])
_TRANSPOSE = Row("transpose", perm=From("axis"), data_format=IGNORED)

RULES: dict[str, Rule] = {
    # Creation
    "assign_value": _assign_value,
    "check_numerics": Row("check_numerics", "tensor", "stats values"),
    "dirichlet": Row("dirichlet", "Alpha"),
    "top_p_sampling": Row("top_p_sampling", "x ps threshold topp_seed", "out ids topk_scores topk_ids"),
    "empty": Row("empty", _SHAPE, shape=[], dtype=dtype(5)),
    "eye": _eye,
    "fill_any": Row("fill", "X @value"),
    "fill_any_like": Row("full_like", "X @value", value=0.0, dtype=dtype(-1)),
    "fill_constant": _fill_constant,
    "fill_constant_batch_size_like": _fill_batch_size_like,
    "fill_zeros_like": Row("full_like", "X @value", value=0.0, dtype=dtype(-1)),
    "linspace": _sequence("linspace", "Start Stop Num"),
    "logspace": _sequence("logspace", "Start Stop Num Base"),
    "range": _sequence("arange", "Start End Step"),
    "meshgrid": Row("meshgrid", "X*", "Out*"),
    "one_hot": lambda op: [prepend_op(op, "X", "squeeze", constant([-1])), *_ONE_HOT(op)],
    "one_hot_v2": _ONE_HOT,
    "sequence_mask": Row(
        "sequence_mask", "X MaxLenTensor|@maxlen", "Y", maxlen=-1, out_dtype=dtype(3, "out_dtype")
    ),
    **same_name("tril_indices triu_indices", "", "out", dtype=dtype(3)),
    # Copies and queries
    "assert": Row("assert", "Cond Data*", ""),
    "assign": Row("assign"),
    "cast": _cast,
    "is_empty": Row("is_empty"),
    "memcpy": Row("assign", dst_place_type=IGNORED),
    "print": Row("print", "In"),
    "shape": _shape,
    "shape64": Row("shape64", "input", "out"),
    "rnn_memory_helper": Row("assign", dtype=IGNORED),
    "share_data": Row("assign"),
    "size": Row("numel", "Input"),
    "transfer_dtype": _cast,
    # Shapes
    "broadcast_tensors": Row("broadcast_tensors", "X*", "Out*"),
    "expand": Row("tile", "X ExpandTimes|expand_times_tensor*|@expand_times"),
    "expand_as": _expand_as_v1,
    "expand_as_v2": Row("expand_as", "X Y|target_tensor", target_shape=[]),
    "expand_v2": Row("expand", "X Shape|expand_shapes_tensor*|@shape"),
    "flatten": _flatten_to_matrix,
    "flatten2": _flatten_to_matrix,
    "flatten_contiguous_range": Row("flatten", start_axis=1, stop_axis=1),
    "reshape": _RESHAPE,
    "reshape2": _RESHAPE,
    "squeeze": _SQUEEZE,
    "squeeze2": _SQUEEZE,
    "tile": Row("tile", "X RepeatTimes|repeat_times_tensor*|@repeat_times"),
    "transpose": _TRANSPOSE,
    "transpose2": _TRANSPOSE,
    "unsqueeze": _UNSQUEEZE,
    "unsqueeze2": _UNSQUEEZE,
    # Joining, splitting and rearranging
    "concat": Row(
        "concat", "X* AxisTensor|@axis", axis=0, num=IGNORED, sections=IGNORED
    ),  # as split's gradient
    "flip": Row("flip"),
    "repeat_interleave": _repeat_interleave,
    "reverse": Row("flip"),
    "roll": Row("roll", "X ShiftsTensor|@shifts", axis=[]),
    "split": _split,
    "stack": Row("stack", "X*", "Y", axis=0),
    "unbind": Row("unbind", "X", "Out*", axis=0),
    "unstack": Row("unstack", "X", "Y*", axis=0, num=0),
    # Diagonals
    "diag": Row("diag", "Diagonal", offset=0, padding_value=0.0),
    "diag_v2": Row("diag", offset=0, padding_value=0.0),
    **same_name("diag_embed diagonal", "Input"),
    # Not in PIR: `sorts_axes`. Paddle 2 takes the two axes in ascending order.
    "trace": lambda op: Row("trace", "Input", sorts_axes=op.is_paddle_2)(op),
    "fill_diagonal": Row("fill_diagonal"),
    "fill_diagonal_tensor": Row("fill_diagonal_tensor", "X Y"),
    "tril_triu": _tril_triu,
    # Reading
    "as_strided": Row("as_strided", "input", "out"),
    "crop": _crop,
    "crop_tensor": Row("crop", "X Shape|ShapeTensor*|@shape Offsets|OffsetsTensor*|@offsets", offsets=[]),
    "gather": Row("gather", "X Index Axis|@axis", axis=0, overwrite=IGNORED),
    **same_name("gather_nd index_sample", "X Index"),
    "index_select": Row("index_select", "X Index", axis=From("dim", 0)),
    "masked_select": Row("masked_select", "X Mask", "Y"),
    "multiplex": Row("multiplex", "X* Ids"),
    "shard_index": Row("shard_index"),
    "slice": Row("slice", f"Input {_STARTS} {_ENDS}", infer_flags=[], decrease_axis=[]),
    "strided_slice": _strided_slice,
    "take_along_axis": Row("take_along_axis", "Input Index", "Result", axis=From("Axis")),
    "tensor_unfold": Row("tensor_unfold", "input", "out"),
    "where": Row("where", "Condition X Y"),
    # Writing
    "index_add": Row("index_add", "X Index AddValue"),
    "index_put": Row("index_put", "x indices* value", "out"),
    "masked_fill": Row("masked_fill", "x mask value", "out"),
    "put_along_axis": _put_along_axis,
    "scatter": Row("scatter", "X Ids Updates", overwrite=True),
    "scatter_nd_add": Row("scatter_nd_add", "X Index Updates"),
    "set_value": _set_value,
    # Sorting, searching and counting
    "argsort": Row("argsort", "X", "Out Indices", axis=-1, descending=False, stable=False),
    "bincount": Row("bincount", "X Weights @minlength", minlength=0),
    "histogram": Row("histogram", "X Weight", density=False),
    **same_name("kthvalue mode", "X", "Out Indices"),
    "searchsorted": Row("searchsorted", "SortedSequence Values"),
    "top_k": Row("topk", "X K|@k", "Out Indices", k=1, axis=-1, largest=True, sorted=True),
    "top_k_v2": Row("topk", "X K|@k", "Out Indices", k=1, axis=-1, largest=True, sorted=True),
    "unique": _unique,
    "unique_consecutive": Row("unique_consecutive", "X", "Out Index Counts", dtype=dtype(3)),
    "where_index": Row("nonzero", "Condition"),
    # Segments and graphs
    "graph_reindex": Row(
        "reindex_graph",
        "X Neighbors Count HashTable_Value HashTable_Index",
        "Reindex_Src Reindex_Dst Out_Nodes",
        flag_buffer_hashtable=IGNORED,
    ),
    "graph_send_recv": Row(
        "send_u_recv", "X Src_index Dst_index Out_size|@out_size", "Out Dst_count", out_size=[0]
    ),
    "graph_send_ue_recv": Row(
        "send_ue_recv", "X Y Src_index Dst_index Out_size|@out_size", "Out Dst_count", out_size=[0]
    ),
    "graph_send_uv": Row("send_uv", "x y src_index dst_index", "out"),
    "segment_pool": Row("segment_pool", "X SegmentIds", "Out SummedIds"),
}
