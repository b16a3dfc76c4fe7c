"""Forms that keep ONNX Runtime away from kernels that are several times slower than plain ops."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.dtypes import FLOAT32
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.rewriter import Rewriter, Rules

rules = Rules()


@rules.on("Add")
def avoid_skip_layer_norm(g: Rewriter, node: Node, x: Value, y: Value) -> Value | None:
    """The optimizer would fuse it with the norm into SkipLayerNormalization, which is not vectorized."""
    is_residual = x.dtype == FLOAT32 and all(len(z.shape or ()) == 3 and not z.is_constant for z in (x, y))
    users = g.uses[node.outputs[0]] if is_residual else []
    return g.Sum(x, y) if any(user and user.op_type == "LayerNormalization" for user in users) else None


@rules.replaces("Softmax")
def softmax_over_channels(g: Helper, x: Value, *, axis: int = -1) -> Value | None:
    """The kernel would transpose the whole feature map twice."""
    if (
        x.dtype != FLOAT32
        or len(x.shape or ()) < 4
        or axis != 1
        or not isinstance(x.dims[1], int)
        or not x.dims[1]
    ):
        return None
    powers = g.Exp(x - g.ReduceMax(x, [1]))
    return powers / g.ReduceSum(powers, [1])
