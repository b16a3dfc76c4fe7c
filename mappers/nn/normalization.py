"""Normalization layers."""

from onnx import TensorProto

from paddle2onnx_py import Helper, Trait, Value, mapper
from paddle2onnx_py.helper.sizes import align_to_axis
from paddle2onnx_py.ir.dtypes import FLOAT64

from ..common.layout import channels_first, in_layout


def _channel_parameters(g: Helper, x: Value, scale: Value | None, bias: Value | None) -> tuple[Value, Value]:
    """The scale and the bias in the dtype of `x`, with ones and zeros for those that are absent."""
    scale, bias = scale or g.full(g.dim(x, 1), 1, x.dtype), bias or g.full(g.dim(x, 1), 0, x.dtype)
    return g.cast(scale, x.dtype), g.cast(bias, x.dtype)


def _trailing_parameter(g: Helper, parameter: Value | None, x: Value, axis: int) -> Value:
    """A parameter that Paddle may store flat, or else ones, shaped like the axes from `axis` on."""
    if parameter is not None and parameter.rank != x.rank - axis:
        parameter = g.Reshape(parameter, g.dims(x, axis))
    return g.full(g.dims(x, axis), 1, x.dtype) if parameter is None else g.cast(parameter, x.dtype)


@mapper("batch_norm", "sync_batch_norm", traits=Trait.CHANNEL_WEIGHTS)
def batch_norm(
    g: Helper,
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> tuple[Value, Value, Value]:
    wide, used = g.cast(channels_first(g, x, data_format), mean.dtype), [mean, variance]
    if not (use_global_stats or (is_test and not trainable_statistics)):
        axes = [0, *range(2, x.rank)]
        batch_mean = g.ReduceMean(wide, axes)
        centered = wide - batch_mean
        used = [g.Squeeze(moment, axes) for moment in (batch_mean, g.ReduceMean(centered * centered, axes))]
        mean = mean * momentum + used[0] * (1 - momentum)
        variance = variance * momentum + used[1] * (1 - momentum)
    scale, bias = scale or g.full(g.dims(mean), 1, mean.dtype), bias or g.full(g.dims(mean), 0, mean.dtype)
    y = g.BatchNormalization(wide, scale, bias, *used, epsilon=epsilon)
    return in_layout(g, g.cast(y, x.dtype), data_format), mean, variance


@mapper("instance_norm", traits=Trait.CHANNEL_WEIGHTS)
def instance_norm(
    g: Helper, x: Value, scale: Value | None, bias: Value | None, *, epsilon: float = 1e-5
) -> Value:
    if x.rank == 2:
        return g.Squeeze(instance_norm(g, g.Unsqueeze(x, [2]), scale, bias, epsilon=epsilon), [2])
    return g.InstanceNormalization(x, *_channel_parameters(g, x, scale, bias), epsilon=epsilon)


@mapper("group_norm", traits=Trait.CHANNEL_WEIGHTS)
def group_norm(
    g: Helper,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    groups: int,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
) -> Value:
    x = channels_first(g, x, data_format)
    scale, bias = _channel_parameters(g, x, scale, bias)
    stash_type = TensorProto.DOUBLE if x.dtype == FLOAT64 else None
    y = g.GroupNormalization(x, scale, bias, num_groups=groups, epsilon=epsilon, stash_type=stash_type)
    return in_layout(g, y, data_format)


@mapper("layer_norm", traits=Trait.TRAILING_WEIGHTS)
def layer_norm(
    g: Helper,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> Value:
    axis = g.axis(x, begin_norm_axis)
    scale, bias = _trailing_parameter(g, scale, x, axis), bias and _trailing_parameter(g, bias, x, axis)
    return g.LayerNormalization(x, scale, bias, axis=axis - x.rank, epsilon=epsilon)


def _rms_norm(g: Helper, x: Value, scale: Value | None, axis: int, epsilon: float) -> Value:
    return g.RMSNormalization(x, _trailing_parameter(g, scale, x, axis), axis=axis - x.rank, epsilon=epsilon)


@mapper("rms_norm", traits=Trait.TRAILING_WEIGHTS)
def rms_norm(
    g: Helper, x: Value, scale: Value | None, *, normalized_shape: list[int], epsilon: float = 1e-5
) -> Value:
    return _rms_norm(g, x, scale, x.rank - len(normalized_shape), epsilon)


_QUANTIZATION = ["quant_round_type", "quant_max_bound", "quant_min_bound"]  # unused without a quant_scale


@mapper("fused_rms_norm_quant", ignore=_QUANTIZATION, only={"quant_scale": -1}, traits=Trait.TRAILING_WEIGHTS)
def fused_rms_norm(
    g: Helper,
    x: Value,
    bias: Value | None,
    residual: Value | None,
    norm_weight: Value,
    norm_bias: Value | None,
    *,
    epsilon: float,
    begin_norm_axis: int,
) -> tuple[Value, Value | None]:
    axis = g.axis(x, begin_norm_axis)
    if residual is not None:
        x = x + residual if bias is None else x + residual + bias
    y = _rms_norm(g, x, norm_weight, axis, epsilon)
    return y if norm_bias is None else y + _trailing_parameter(g, norm_bias, x, axis), residual and x


@mapper(
    "fused_bias_residual_layernorm",
    ignore=_QUANTIZATION,
    only={"quant_scale": -1},
    traits=Trait.TRAILING_WEIGHTS,
)
def fused_layer_norm(
    g: Helper,
    x: Value,
    bias: Value | None,
    residual: Value | None,
    norm_weight: Value | None,
    norm_bias: Value | None,
    *,
    epsilon: float,
    residual_alpha: float,
    begin_norm_axis: int,
) -> tuple[Value, Value | None]:
    only_adds = norm_weight is None and norm_bias is None
    if residual is not None:
        x += residual if residual_alpha == 1 else residual * residual_alpha
    if bias is not None and (only_adds or residual is not None):
        x += bias
    if only_adds:
        return x, None
    y = layer_norm(g, x, norm_weight, norm_bias, epsilon=epsilon, begin_norm_axis=begin_norm_axis)
    return y, residual and x


@mapper("norm")
def l2_normalize(g: Helper, x: Value, *, axis: int, epsilon: float = 1e-10) -> tuple[Value, Value]:
    length = g.Sqrt(g.ReduceSumSquare(x, [axis]) + epsilon)
    return x / length, length


@mapper("lrn")
def lrn(
    g: Helper,
    x: Value,
    *,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: str = "NCHW",
) -> Value:
    y = g.LRN(channels_first(g, x, data_format), size=n, bias=k, alpha=alpha * n, beta=beta)
    return in_layout(g, y, data_format)


@mapper("affine_channel", traits=Trait.CHANNEL_WEIGHTS)
def affine_channel(
    g: Helper, x: Value, scale: Value, bias: Value, *, data_layout: str = "AnyLayout"
) -> Value:
    axis = 1 if data_layout.upper() == "NCHW" else -1
    scale, bias = (align_to_axis(g, g.cast(vector, x.dtype), axis, x.rank) for vector in (scale, bias))
    return x * scale + bias


@mapper("spectral_norm")
def spectral_norm(
    g: Helper, weight: Value, u: Value, v: Value, *, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Value:
    def normalize(vector: Value) -> Value:
        return vector / (g.ReduceL2(vector) + eps)

    matrix = g.Flatten(g.move_axis(weight, dim, 0), axis=1)
    u, v = g.flatten(u), g.flatten(v)
    for _ in range(power_iters):
        v = normalize(g.MatMul(u, matrix))
        u = normalize(g.MatMul(matrix, v))
    return weight / g.ReduceSum(u * g.MatMul(matrix, v))
