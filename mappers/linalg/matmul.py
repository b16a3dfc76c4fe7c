"""Matrix products, and the fully connected layers made of them."""

from paddle2onnx_py import Helper, UnsupportedError, Value, mapper
from paddle2onnx_py.ir.dtypes import is_float


def _transpose_if(g: Helper, x: Value, transpose: bool) -> Value:
    return g.move_axis(x, -1, -2) if transpose and x.rank > 1 else x


@mapper("matmul", "bmm")
def matmul(g: Helper, x: Value, y: Value, *, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    x = g.cast(x, y.dtype) if is_float(x.dtype) and is_float(y.dtype) else x  # as Paddle 3 does
    return g.MatMul(_transpose_if(g, x, transpose_x), _transpose_if(g, y, transpose_y))


@mapper("matmul_with_flatten")
def matmul_with_flatten(
    g: Helper, x: Value, y: Value, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1
) -> Value:
    if (y.rank, y_num_col_dims) != (2, 1):
        product = g.MatMul(g.Flatten(x, axis=x_num_col_dims), g.Flatten(y, axis=y_num_col_dims))
        return g.Reshape(product, [g.dims(x, 0, x_num_col_dims), g.dims(y, y_num_col_dims)])
    if x.rank != x_num_col_dims + 1:
        x = g.Reshape(x, [*[0] * x_num_col_dims, g.dim(y, 0)])
    return g.MatMul(x, y)


@mapper("fc", "gemm_epilogue", only={"padding_weights": False})
def fc(
    g: Helper, x: Value, w: Value, bias: Value | None, *, in_num_col_dims: int = 1, activation_type: str = ""
) -> Value:
    if activation_type not in ("", "relu"):
        raise UnsupportedError(f"activation {activation_type!r} is not understood")
    y = matmul_with_flatten(g, x, w, x_num_col_dims=in_num_col_dims)
    if bias is not None:
        y += g.flatten(bias)
    return g.Relu(y) if activation_type else y


@mapper("linear_v2")
def linear(g: Helper, x: Value, weight: Value, bias: Value, *, transpose_weight: bool = False) -> Value:
    return matmul(g, x, weight, transpose_y=transpose_weight) + bias
