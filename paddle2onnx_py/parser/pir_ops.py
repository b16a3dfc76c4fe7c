"""What the PIR reader must know of particular ops."""

from typing import NamedTuple

ONEDNN = "onednn_op"
_OWN_DIALECTS = ("0", "1", "2", ONEDNN)  # the numbers are builtin, pd_op and control flow

IGNORED_ATTRS = frozenset(
    {"chunk_id", "op_callstack", "op_device", "op_dist_attr", "op_namescope", "op_role", "origin_id"}
    | {"persistable", "place", "stop_gradient"}
)

# The operand that an op's first result overwrites, where that is not "the first, if the name ends in _".
_OVERWRITTEN_OPERAND = {
    "array_pop": 0,
    "assign_out_": 1,
    "where_": 1,
    "add_n_": None,
    "share_data_": None,
    # These overwrite only running statistics or random state, which inference does not read back.
    "batch_norm_": None,
    "sync_batch_norm_": None,
    "fused_batch_norm_act_": None,
    "rnn_": None,
    "quantize_linear_": None,
    "dequantize_linear_": None,
    "moving_average_abs_max_scale_": None,
    "fake_quantize_range_abs_max_": None,
    "fake_quantize_moving_average_abs_max_": None,
    "fake_quantize_dequantize_moving_average_abs_max_": None,
}

# Side results of a forward op, which the mapper of its gradient computes again.
RECOMPUTED_OPERANDS = {
    "layer_norm_grad": (3, 4),
    "segment_pool_grad": (3,),
    "send_u_recv_grad": (4,),
    "send_ue_recv_grad": (5,),
}

# What these ops did up to Paddle 3.0.
_BEFORE_VERSION_2: dict[str, dict[str, float]] = {
    "round": {"half_away": True},
    **{op_type: {"tolerance": 1e-8} for op_type in ("equal", "equal_all", "not_equal")},
    **{op_type: {"by_comparison": True} for op_type in ("maximum", "minimum")},
    **{op_type: {"ties_to_y": True} for op_type in ("maximum_grad", "minimum_grad")},
    **{op_type: {"shares_ties": False} for op_type in ("max_grad", "min_grad")},
}


class OpKind(NamedTuple):
    type: str
    saved_type: str
    overwritten: int | None  # the operand whose storage the first result takes
    implied: dict[str, float]  # attributes that follow from the file's version
    is_custom: bool


def kind_of(tag: str, version: int) -> OpKind:
    """Describe a tag such as "1.relu_", whose number is the dialect's."""
    dialect, saved_type = tag.split(".", 1)
    op_type = _current_type(saved_type, version)
    overwritten = _OVERWRITTEN_OPERAND.get(saved_type, 0 if saved_type.endswith("_") else None)
    implied = _implied_attributes(op_type, version)
    return OpKind(op_type, saved_type, overwritten, implied, is_custom=dialect not in _OWN_DIALECTS)


def _current_type(saved_type: str, version: int) -> str:
    if saved_type == "rms_norm" and version < 4:  # version 4 gave the name to a simpler op
        return "fused_rms_norm_quant"
    return saved_type.removesuffix("_")


def _implied_attributes(op_type: str, version: int) -> dict[str, float]:
    if version >= 4 and op_type.endswith("_interp"):
        return {"double_scale": True}  # the output size is computed in float64
    return _BEFORE_VERSION_2.get(op_type, {}) if version < 2 else {}
