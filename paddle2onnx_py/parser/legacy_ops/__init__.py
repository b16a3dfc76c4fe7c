"""Translate the ops of a legacy ProgramDesc to PIR ops, so that each mapper is written once.

`rows` has the notation, and the other modules a table each. Nothing is dropped unless it is known to
have no effect: other attributes reach the mapper, and other slots make the op unsupported.
"""

import re
from typing import Any

from paddle2onnx_py.ir.program import Op
from paddle2onnx_py.parser.legacy_ops import (
    detection,
    fused,
    gradients,
    linalg,
    math,
    nn,
    quantize,
    sequence,
    tensor,
)
from paddle2onnx_py.parser.legacy_ops.rows import LegacyOp, Rule, is_tensor

__all__ = ["IGNORED_ATTRS", "RULES", "SCALE_SUFFIX", "LegacyOp", "translate"]

RULES: dict[str, Rule] = (
    math.RULES | tensor.RULES | nn.RULES | linalg.RULES | detection.RULES | quantize.RULES
) | (sequence.RULES | fused.RULES | gradients.RULES)

SCALE_SUFFIX = "_quant_scale"  # of the attribute that holds the scales of a compressed weight

# Attributes that never change a result.
IGNORED_ATTRS = frozenset({
    # The framework's records.
    "op_callstack", "op_device", "op_namescope", "op_role", "op_role_var", "stop_gradient", "struct_name",
    "@ENABLE_CACHE_RUNTIME_CONTEXT@", "@ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@",
    # The choice of device and kernel.
    "exhaustive_search", "force_cpu", "mkldnn_data_type", "place_type", "use_addto", "use_cudnn",
    "use_mkldnn", "use_onednn", "use_quantizer", "workspace_size_MB", "x_data_format", "y_data_format",
    # Notes that calibration leaves for deployment tools.
    "activation_bits", "out_threshold", "quantization_type", "skip_quant", "weight_bits", "with_quant_attr",
    "quantize_weight_bits", "support_int8",
})  # fmt: skip

_CALIBRATED_RANGE = re.compile(r"[A-Za-z]+\d+_threshold")  # of one slot's tensor, as in Filter0_threshold

# What oneDNN and the fusion passes can fold into an op, at the values that say they did not.
_UNFUSED: dict[str, Any] = {
    "Scale_in": 1.0, "Scale_in_eltwise": 1.0, "Scale_out": 1.0, "Scale_weights": [1.0],
    "Scale_x": 1.0, "Scale_y": 1.0, "scale_out": 1.0, "scale_x": 1.0, "scale_y": [1.0],
    "force_fp32_output": False, "fuse_activation": "", "fuse_alpha": 0.0, "fuse_beta": 0.0,
    "fuse_brelu": False, "fuse_brelu_threshold": 6.0, "fuse_relu": False, "fuse_with_relu": False,
    "fuse_relu_before_depthwise_conv": False, "fuse_residual_connection": False,
    "fused_reshape_Out": [], "fused_reshape_X": [], "fused_reshape_Y": [],
    "fused_transpose_Out": [], "fused_transpose_X": [], "fused_transpose_Y": [],
}  # fmt: skip


def translate(op: LegacyOp) -> list[Op]:
    """The ops that define `op`'s outputs. An op without a rule, such as a custom one, stays as it is."""
    rule = RULES.get(op.type)
    if rule is None:
        return [_custom_op(op)]
    attrs = {name: value for name, value in op.attrs.items() if not _has_no_effect(name, value)}
    if "is_test" in attrs:
        attrs["is_test"] = bool(attrs["is_test"])
    rest = LegacyOp(op.type, dict(op.inputs), dict(op.outputs), attrs, op.version)
    rest.outputs.pop("XShape", None)  # only gradients read it
    ops = fused.translate_fused(rest, rule) if fused.is_fused(rest) else rule(rest)
    unparsed = [f"input {slot}" for slot in rest.inputs] + [f"output {slot}" for slot in rest.outputs]
    ops[0].unparsed += (*unparsed, *_remove_tensor_attrs(ops))
    return ops


def _has_no_effect(name: str, value: Any) -> bool:
    if name in _UNFUSED:
        return bool(value == _UNFUSED[name])
    if name.endswith(SCALE_SUFFIX):  # the reader has given them to the weight
        return isinstance(value, list)
    return name in IGNORED_ATTRS or (name.endswith("_threshold") and bool(_CALIBRATED_RANGE.fullmatch(name)))


def _remove_tensor_attrs(ops: list[Op]) -> list[str]:
    """Remove and describe the run-time attributes that did not become operands."""
    found = [(op, name) for op in ops for name, value in op.attrs.items() if is_tensor(value)]
    for op, name in found:
        del op.attrs[name]
    return [f"a tensor as attribute {name}" for _, name in found]


def _custom_op(op: LegacyOp) -> Op:
    custom = Op(
        op.type,
        [values[0] if len(values) == 1 else values for values in op.inputs.values()],
        [values[0] if len(values) == 1 else values for values in op.outputs.values()],
        {name: value for name, value in op.attrs.items() if name not in IGNORED_ATTRS},
        is_custom=True,
    )
    custom.unparsed = tuple(_remove_tensor_attrs([custom]))
    return custom
