"""The ops of a PIR program that Paddle Inference has optimized for oneDNN.

The fused ones are those of the legacy format, with other names for some attributes.
"""

import re
from typing import Any

from paddle2onnx_py.ir.program import Op, variables
from paddle2onnx_py.parser import legacy_ops
from paddle2onnx_py.parser.legacy_ops.rows import append_op

_PADDLE_3 = 3_000_000
_LAST_WORD = re.compile(r"(?<=^fused_reshape_)\w+|(?<=^fused_transpose_)\w+")  # a slot's name
_SLOTS = {
    **dict.fromkeys(["fused_conv2d", "fused_conv3d"], "Input Filter Bias ResidualData Output"),
    **{f"fused_elementwise_{name}": "X Y Out" for name in ("add", "div", "mul", "sub")},
    "fc": "Input W Bias Out",
    "fused_matmul": "X Y ResidualData Out",
    "fused_softplus": "X Out",
    "fused_transpose": "X Out",
}
_KERNEL_CHOICES = ("force_fp32_output", "mkldnn_data_type", "onednn_data_type", "use_quantizer")
_QUANTIZATION = ("scale_in", "scale_in_eltwise", "scale_out", "scale_weights", "scale_x", "scale_y")


def restate(op: Op) -> list[Op]:
    """Plain ops that compute the same. The scale of a quantized op stays, and so the op is refused."""
    op.attrs = {name: value for name, value in op.attrs.items() if not _is_neutral(op.type, name, value)}
    if op.type in _SLOTS:
        *slots, result = _SLOTS[op.type].split()
        inputs = {slot: list(variables([x])) for slot, x in zip(slots, op.inputs, strict=False) if x}
        attrs = {_LAST_WORD.sub(lambda word: word[0].title(), name): x for name, x in op.attrs.items()}
        outputs = {result: list(variables(op.outputs[:1]))}
        return legacy_ops.translate(legacy_ops.LegacyOp(op.type, inputs, outputs, attrs, _PADDLE_3))
    return append_op([op], "relu") if op.attrs.pop("fuse_with_relu", False) else [op]


def _is_neutral(op_type: str, name: str, value: Any) -> bool:
    if name in _QUANTIZATION:
        return value in (0, 1, [1], (1,))
    if name == "data_format":
        return bool(value == "AnyLayout")
    if name == "is_test":
        return op_type != "batch_norm"
    return name in _KERNEL_CHOICES or (op_type, name, value) == ("swish", "beta", 1)
