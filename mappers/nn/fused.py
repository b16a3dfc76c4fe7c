"""The fused layers of transformers that Paddle Inference has optimized."""

from paddle2onnx_py import Helper, Value, mapper

from ..linalg.matmul import fc
from .normalization import layer_norm

_NOT_QUANTIZED = {"enable_int8": False}


@mapper(
    "multihead_matmul",
    only={
        "transpose_Q": False,
        "transpose_K": True,
        "transpose_V": False,
        "transpose_q": False,
        "transpose_k": True,
        "transpose_v": False,
        **_NOT_QUANTIZED,
    },
)
def multihead_matmul(
    g: Helper,
    x: Value,
    weight: Value,
    bias: Value,
    mask: Value | None,
    *,
    alpha: float = 1.0,
    head_number: int = 1,
) -> Value:
    """`weight` is [input, 3, output], for the queries, the keys and the values."""
    projected = g.MatMul(x, g.Flatten(weight, axis=1)) + g.flatten(bias)
    size = g.dim(projected, 2) / (3 * head_number)
    heads = _attend(g, g.Reshape(projected, [0, 0, 3, head_number, size]), alpha, mask)
    return g.Reshape(heads, [0, 0, size * head_number])


@mapper("self_dp_attention", ignore=["head_number"])
def self_dp_attention(g: Helper, x: Value, *, alpha: float = 1.0) -> Value:
    return _attend(g, x, alpha, None)


def _attend(g: Helper, packed: Value, scale: float, mask: Value | None) -> Value:
    """From [batch, length, 3, heads, size] to [batch, length, heads, size]."""
    queries, keys, values = (g.move_axis(g.Gather(packed, i, axis=2), 1, 2) for i in range(3))
    scores = g.MatMul(queries, g.move_axis(keys, 2, 3)) * scale
    return g.move_axis(g.MatMul(g.Softmax(scores + mask if mask else scores, axis=-1), values), 1, 2)


@mapper("skip_layernorm", ignore=["begin_norm_axis"], only=_NOT_QUANTIZED)
def skip_layernorm(
    g: Helper, x: Value, y: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5
) -> Value:
    return layer_norm(g, x + y, scale, bias, epsilon=epsilon, begin_norm_axis=x.rank - 1)


@mapper("fused_embedding_eltwise_layernorm", only=_NOT_QUANTIZED)
def embedding_layernorm(
    g: Helper, ids: list[Value], tables: list[Value], bias: Value, scale: Value, *, epsilon: float = 1e-5
) -> Value:
    first, *others = (g.Gather(table, g.Flatten(x, axis=1)) for x, table in zip(ids, tables, strict=True))
    return layer_norm(g, sum(others, first), scale, bias, epsilon=epsilon, begin_norm_axis=2)


@mapper("fused_fc_elementwise_layernorm")
def fc_add_layernorm(
    g: Helper,
    x: Value,
    weight: Value,
    residual: Value,
    fc_bias: Value | None,
    scale: Value | None,
    bias: Value | None,
    *,
    x_num_col_dims: int = 1,
    activation_type: str = "",
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> Value:
    y = fc(g, x, weight, fc_bias, in_num_col_dims=x_num_col_dims, activation_type=activation_type)
    return layer_norm(g, y + residual, scale, bias, epsilon=epsilon, begin_norm_axis=begin_norm_axis)
