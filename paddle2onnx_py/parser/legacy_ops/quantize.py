"""Legacy quantization ops."""

from paddle2onnx_py.ir.program import Op
from paddle2onnx_py.parser.legacy_ops.rows import IGNORED, LegacyOp, Row, Rule, same_name

_ROUNDING = {"bit_length": 8, "round_type": 1}


def _linear(op: LegacyOp) -> list[Op]:
    """Before Paddle 3, the integer range follows from the bit length."""
    limit = 2.0 ** (op.attrs.get("bit_length", 8) - 1)
    return Row(
        op.type,
        "X Scale ZeroPoint InAccum InState",
        "Y OutState OutAccum OutScale",
        quant_axis=0,
        bit_length=8,
        qmin=int(-limit),
        qmax=int(limit) - 1,
        round_type=0,
        is_test=True,
        only_observer=False,
        moving_rate=IGNORED,
    )(op)


def _with_stored_scale(row: Rule) -> Rule:
    """In test mode OutScale is not written. Frozen programs still read it, being the variable InScale too."""

    def rule(op: LegacyOp) -> list[Op]:
        stored, written = op.inputs.get("InScale"), op.outputs.get("OutScale")
        if op.attrs.get("is_test") and stored and written and stored[0].saved_as == written[0].saved_as:
            del op.outputs["OutScale"]
            return [*row(op), Op("assign", [stored[0]], [written[0]])]
        return row(op)

    return rule


_CALIBRATED = same_name(
    "fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max",
    "X InScale InAccum InState",
    "Out OutScale OutState OutAccum",
    moving_rate=0.9,
    is_test=False,
    **_ROUNDING,
) | same_name(
    "fake_quantize_range_abs_max",
    "X InScale Iter",
    "Out OutScale OutScales",
    window_size=10000,
    is_test=False,
    **_ROUNDING,
)

RULES: dict[str, Rule] = {
    "quantize_linear": _linear,
    "dequantize_linear": _linear,
    "weight_only_linear": Row("weight_only_linear", "x weight bias weight_scale", "out"),
    **same_name("fake_quantize_abs_max fake_quantize_dequantize_abs_max", "X", "Out OutScale", **_ROUNDING),
    **same_name(
        "fake_channel_wise_quantize_abs_max fake_channel_wise_quantize_dequantize_abs_max",
        "X",
        "Out OutScale",
        quant_axis=0,
        **_ROUNDING,
    ),
    **{name: _with_stored_scale(row) for name, row in _CALIBRATED.items()},
    **same_name("fake_dequantize_max_abs dequantize_abs_max", "X Scale"),
    **same_name(
        "fake_channel_wise_dequantize_max_abs", "X Scales*", quant_bits=[8], quant_axis=0, x_num_col_dims=1
    ),
    **same_name(
        "moving_average_abs_max_scale",
        "X InAccum InState",
        "Out OutScale OutState OutAccum",
        moving_rate=0.9,
        is_test=False,
    ),
}
