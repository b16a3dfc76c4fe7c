"""Activation functions."""

from paddle2onnx_py import Helper, Trait, UnsupportedError, Value, mapper
from paddle2onnx_py.helper.guards import may_be_nan, shows_rounding

from ..math.reduce import extreme

# Beyond this, softplus(x) and x differ by less than a part in 1e10.
_LINEAR_SOFTPLUS = 20.0


@mapper("relu")
def relu(g: Helper, x: Value) -> Value:
    """Paddle's is 0 for NaN, and ONNX's Relu is NaN."""
    return g.Relu(g.Where(g.IsNaN(x), 0, x) if may_be_nan(g, x) else x)


@mapper("relu6")
def relu6(g: Helper, x: Value) -> Value:
    return g.Clip(x, 0, 6)


@mapper("hardtanh")
def hardtanh(g: Helper, x: Value, *, t_min: float = 0.0, t_max: float = 24.0) -> Value:
    return g.Clip(x, t_min, t_max)


@mapper("leaky_relu")
def leaky_relu(g: Helper, x: Value, *, negative_slope: float = 0.02) -> Value:
    return g.LeakyRelu(x, alpha=negative_slope)


@mapper("prelu")
def prelu(g: Helper, x: Value, alpha: Value, *, data_format: str = "NCHW", mode: str = "all") -> Value:
    if mode == "all":
        slope = g.flatten(alpha) if x.rank else g.scalar(alpha)
    elif mode == "channel":
        trailing = x.rank - 2 if data_format.startswith("NC") else 0
        slope = g.Reshape(alpha, [-1, *[1] * trailing])
    elif mode == "element":
        slope = alpha if alpha.rank >= x.rank - 1 else g.Reshape(alpha, g.dims(x, 1))
    else:
        raise UnsupportedError(f"there is no mode {mode!r}")
    return g.PRelu(x, slope)


@mapper("thresholded_relu", traits=Trait.DISCONTINUOUS)
def thresholded_relu(g: Helper, x: Value, *, threshold: float = 1.0, value: float = 0.0) -> Value:
    return g.Where(g.LessOrEqual(x, threshold), value, x)


@mapper("elu")
def elu(g: Helper, x: Value, *, alpha: float = 1.0) -> Value:
    return g.Elu(x, alpha=alpha)


@mapper("celu")
def celu(g: Helper, x: Value, *, alpha: float = 1.0) -> Value:
    return g.Elu(x) if alpha == 1 else g.Celu(x, alpha=alpha)


@mapper("selu")
def selu(
    g: Helper, x: Value, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772
) -> Value:
    return g.Selu(x, alpha=alpha, gamma=scale)


@mapper("gelu")
def gelu(g: Helper, x: Value, *, approximate: bool = False) -> Value:
    return g.Gelu(x, approximate="tanh" if approximate else None)


@mapper("sigmoid")
def sigmoid(g: Helper, x: Value) -> Value:
    return g.Sigmoid(x)


@mapper("logsigmoid")
def logsigmoid(g: Helper, x: Value) -> Value:
    y = -g.Softplus(-x)
    return g.Min(x, 0) - _plain_softplus(g, -g.Abs(x)) if shows_rounding(g, y) else y


@mapper("hardsigmoid")
def hardsigmoid(g: Helper, x: Value, *, slope: float = 0.2, offset: float = 0.5) -> Value:
    return g.HardSigmoid(x, alpha=slope, beta=offset)


@mapper("silu", "swish")
def silu(g: Helper, x: Value) -> Value:
    return x * g.Sigmoid(x)


@mapper("swiglu")
def swiglu(g: Helper, x: Value, y: Value | None) -> Value:
    if y is None:
        x, y = g.emit_many("Split", 2, x, axis=-1, num_outputs=2)
    return silu(g, x) * y


@mapper("hardswish")
def hardswish(g: Helper, x: Value) -> Value:
    return g.HardSwish(x)


@mapper("softplus")
def softplus(g: Helper, x: Value, *, beta: float = 1.0, threshold: float = 20.0) -> Value:
    scaled = x if beta == 1 else x * beta
    smooth = g.Softplus(scaled)
    if needs_rounding := shows_rounding(g, smooth):
        smooth = _plain_softplus(g, scaled)
    smooth = smooth if beta == 1 else smooth / beta
    if threshold >= _LINEAR_SOFTPLUS and not needs_rounding:
        return smooth
    return g.Where(g.Greater(scaled, threshold), x, smooth)


def bounded_softplus(g: Helper, x: Value) -> Value:
    """For an operand whose exponential does not overflow."""
    y = g.Softplus(x)
    return _plain_softplus(g, x) if shows_rounding(g, y) else y


def _plain_softplus(g: Helper, x: Value) -> Value:
    """Paddle's formula, which rounds to 0 below about -17 in float32. Softplus keeps the tiny numbers."""
    return g.Log(g.Exp(x) + 1)


@mapper("soft_relu")
def soft_relu(g: Helper, x: Value, *, threshold: float = 40.0) -> Value:
    return bounded_softplus(g, g.Clip(x, -threshold, threshold))


@mapper("mish")
def mish(g: Helper, x: Value, *, lambda_: float = _LINEAR_SOFTPLUS) -> Value:
    if lambda_ >= _LINEAR_SOFTPLUS and not shows_rounding(g, y := g.Mish(x)):
        return y
    return x * g.Tanh(softplus(g, x, threshold=lambda_))


@mapper("softsign")
def softsign(g: Helper, x: Value) -> Value:
    return g.Softsign(x)


@mapper("stanh")
def stanh(g: Helper, x: Value, *, scale_a: float = 0.67, scale_b: float = 1.7159) -> Value:
    return g.Tanh(x * scale_a) * scale_b


@mapper("tanh_shrink")
def tanh_shrink(g: Helper, x: Value) -> Value:
    return x - g.Tanh(x)


@mapper("hardshrink", traits=Trait.DISCONTINUOUS)
def hardshrink(g: Helper, x: Value, *, threshold: float = 0.5, inclusive: bool = False) -> Value:
    return g.Where(g.emit("LessOrEqual" if inclusive else "Less", g.Abs(x), threshold), 0, x)


@mapper("softshrink")
def softshrink(g: Helper, x: Value, *, threshold: float = 0.5) -> Value:
    return x - g.Clip(x, -threshold, threshold)


@mapper("maxout")
def maxout(g: Helper, x: Value, *, groups: int, axis: int = 1) -> Value:
    axis = g.axis(x, axis)
    shape = [g.dims(x, 0, axis), g.dim(x, axis) / groups, groups, g.dims(x, axis + 1)]
    return extreme(g, "ReduceMax", g.Reshape(x, shape, allowzero=1), [axis + 1])
