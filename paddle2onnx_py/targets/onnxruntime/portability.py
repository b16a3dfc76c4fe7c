"""Forms that are as exact and as fast in ONNX Runtime, and that more runtimes load."""

import math

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.dtypes import FLOAT32, FLOAT64
from paddle2onnx_py.ir.graph import Value
from paddle2onnx_py.rewriter import Rules, since
from paddle2onnx_py.rewriter.matching import operands, producer
from paddle2onnx_py.targets.onnxruntime.optimizer import barrier

rules = Rules()


@rules.replaces("IsNaN", since(12))
def is_nan(g: Helper, x: Value) -> Value | None:
    """MNN has no IsNaN, and its Equal finds NaN equal to itself."""
    return g.Not(g.GreaterOrEqual(x, -math.inf)) if x.dtype == FLOAT32 else None


@rules.replaces("Where")
def swap_instead_of_negating(g: Helper, condition: Value, x: Value, y: Value) -> Value | None:
    negation = producer(condition, "Not")
    return (
        g.Where(operands(negation)[0], y, x)
        if negation and producer(negation.inputs[0], "GreaterOrEqual")
        else None
    )


def _before_transpose(x: Value) -> Value | None:
    """The matrices of which `x` holds the transposes."""
    node = producer(x, "Transpose")
    is_swap = node and list(node.attrs.get("perm", ())) == [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    return node.inputs[0] if node and is_swap else None


@rules.replaces("MatMul", since(11))
def multiply_without_transpose(g: Helper, x: Value, y: Value) -> Value | None:
    """Releases up to 1.23 fuse a Transpose and a MatMul into an op that has no float64 kernel."""
    if x.dtype != FLOAT64 or x.shape is None or y.shape is None:
        return None
    left, right = _before_transpose(x), _before_transpose(y)
    if x.rank == y.rank == 2 and (left or right):
        return g.Gemm(left or x, right or y, transA=int(left is not None), transB=int(right is not None))
    if not left and not right:
        return None
    a = (_transpose_vectors(g, left) or barrier(g, x)) if left else x
    b = (_transpose_vectors(g, right) or barrier(g, y)) if right else y
    return g.MatMul(a, b)


def _transpose_vectors(g: Helper, x: Value) -> Value | None:
    """Turn rows into columns, or columns into rows, which moves no element."""
    if 1 not in x.dims[-2:]:
        return None
    *_, rows, columns = x.dims
    if isinstance(rows, int) and isinstance(columns, int) and rows and columns:
        return g.Reshape(x, [*[0] * (x.rank - 2), columns, rows])
    old, new = (-1, -2) if x.dims[-1] == 1 else (-2, -1)
    return g.Unsqueeze(g.Squeeze(x, [old]), [new])
