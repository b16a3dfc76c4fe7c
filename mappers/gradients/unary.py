"""The derivatives of functions of one tensor. Each formula reads the operand `x` or the result `y`."""

import math
from collections.abc import Callable
from typing import Any

from paddle2onnx_py import Helper, Value, mapper

Formula = Callable[..., Any]


def _step(g: Helper, x: Value, at: Any = 0) -> Value:
    return g.cast(g.Less(at, x), x.dtype)


def _between(g: Helper, x: Value, low: Any, high: Any) -> Value:
    return g.cast(g.And(g.Less(low, x), g.Less(x, high)), x.dtype)


def _gelu(g: Helper, x: Value, approximate: bool = False) -> Value:
    if not approximate:
        return 0.5 + 0.5 * g.Erf(x * math.sqrt(0.5)) + x * g.Exp(x * x * -0.5) / math.sqrt(2 * math.pi)
    gain, cubic = math.sqrt(2 / math.pi), 0.044715
    gate = g.Tanh(x * (1 + cubic * x * x) * gain)
    return 0.5 * (1 + gate + x * (1 - gate * gate) * (1 + 3 * cubic * x * x) * gain)


def _mish(g: Helper, x: Value, **threshold: float) -> Value:
    return (gate := g.Tanh(g.Softplus(x))) + x * (1 - gate * gate) * g.Sigmoid(x)


def _silu(g: Helper, x: Value) -> Value:
    return (gate := g.Sigmoid(x)) * (1 + x * (1 - gate))


def _softplus(g: Helper, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    return g.Where(g.Less(threshold, x * beta), 1, g.Sigmoid(x * beta))


def _elu(g: Helper, x: Value, alpha: float = 1) -> Value:
    return g.Where(g.Less(0, x), 1, alpha * g.Exp(x))


def _power(g: Helper, x: Value, exponent: float, factor: float) -> Value:
    return g.Pow(x, exponent) * factor if factor else g.full(g.dims(x), 0, x.dtype)


_FIRST: dict[str, Formula] = {
    "abs": lambda g, x: g.Sign(x),
    "acos": lambda g, x: -1 / g.Sqrt(1 - x * x),
    "acosh": lambda g, x: 1 / g.Sqrt(x * x - 1),
    "asin": lambda g, x: 1 / g.Sqrt(1 - x * x),
    "asinh": lambda g, x: 1 / g.Sqrt(x * x + 1),
    "atan": lambda g, x: 1 / (1 + x * x),
    "atanh": lambda g, x: 1 / (1 - x * x),
    "celu": lambda g, x, alpha=1: g.Where(g.Less(0, x), 1, g.Exp(x / alpha)),
    "cos": lambda g, x: -g.Sin(x),
    "cosh": lambda g, x: g.Sinh(x),
    "erf": lambda g, x: g.Exp(-x * x) * (2 / math.sqrt(math.pi)),
    "exp": lambda g, y: y,
    "expm1": lambda g, y: y + 1,
    "gelu": _gelu,
    "hardsigmoid": lambda g, y, slope=0.2, offset=0.5: _between(g, y, 0, 1) * slope,
    "hardswish": lambda g, x: g.Where(g.Less(x, 3), _step(g, x, -3) * (x / 3 + 0.5), 1),
    "hardtanh": lambda g, x, t_min, t_max: _between(g, x, t_min, t_max),
    "leaky_relu": lambda g, x, negative_slope: g.Where(g.Less(0, x), 1, g.constant(negative_slope, x.dtype)),
    "log": lambda g, x: 1 / x,
    "log10": lambda g, x: 1 / (x * math.log(10)),
    "log1p": lambda g, x: 1 / (x + 1),
    "log2": lambda g, x: 1 / (x * math.log(2)),
    "logsigmoid": lambda g, x: g.Sigmoid(-x),
    "mish": _mish,
    "pow": lambda g, x, y: _power(g, x, y - 1, y),
    "reciprocal": lambda g, y: -y * y,
    "relu": _step,
    "relu6": lambda g, y: _between(g, y, 0, 6),
    "rsqrt": lambda g, y: -0.5 * y * y * y,
    "selu": lambda g, y, scale, alpha: g.Where(g.Less(0, y), scale, y + scale * alpha),
    "sigmoid": lambda g, y: y * (1 - y),
    "sin": lambda g, x: g.Cos(x),
    "sinh": lambda g, x: g.Cosh(x),
    "softplus": _softplus,
    "softsign": lambda g, x: 1 / ((size := 1 + g.Abs(x)) * size),
    "sqrt": lambda g, y: 0.5 / y,
    "square": lambda g, x: 2 * x,
    "swish": _silu,
    "tan": lambda g, x: 1 / (g.Cos(x) * g.Cos(x)),
    "tanh": lambda g, y: 1 - y * y,
    "tanh_shrink": lambda g, x: g.Tanh(x) * g.Tanh(x),
}
_WITH_BOTH: dict[str, Formula] = {"elu": _elu, "silu": _silu}  # these ops get `x` and then `y`
# The derivative of the first formula. Those of the square roots are over that formula, since their ops get
# the first gradient in place of `grad`.
_SECOND: dict[str, Formula] = {
    "celu": lambda g, x, alpha=1: g.Where(g.Less(0, x), 0, g.Exp(x / alpha) / alpha),
    "cos": lambda g, x: -g.Cos(x),
    "elu": lambda g, x, alpha=1: g.Where(g.Less(0, x), 0, alpha * g.Exp(x)),
    "log": lambda g, x: -1 / (x * x),
    "pow": lambda g, x, y: _power(g, x, y - 2, y * (y - 1)),
    "rsqrt": lambda g, y: 3 / y,
    "sigmoid": lambda g, y: 1 - 2 * y,
    "sin": lambda g, x: -g.Sin(x),
    "softplus": lambda g, x, beta=1, threshold=20: (
        (gate := _softplus(g, x, beta, threshold)) * (1 - gate) * beta
    ),
    "sqrt": lambda g, y: -1 / y,
    "square": lambda g, x: 2,
    "tanh": lambda g, y: -2 * y,
}


def _derivative(g: Helper, x: Value, attrs: dict[str, Any], table: dict[str, Formula]) -> Any:
    """A formula fails on an attribute that it does not know, and the op is then refused."""
    name = g.op.type.removesuffix("_grad").removesuffix("_double")
    return table[name](g, x, **{key: value for key, value in attrs.items() if key != "is_test"})


@mapper(*(f"{name}_grad" for name in _FIRST), "abs_double_grad", "leaky_relu_double_grad", "relu_double_grad")
def unary_grad(g: Helper, x: Value, grad: Value, **attrs: Any) -> Value:
    return g.Mul(grad, _derivative(g, x, attrs, _FIRST))


@mapper(*(f"{name}_grad" for name in _WITH_BOTH))
def activation_grad(g: Helper, x: Value, y: Value, grad: Value, **attrs: Any) -> Value:
    return g.Mul(grad, _derivative(g, x, attrs, _WITH_BOTH))


@mapper(*(f"{name}_double_grad" for name in _SECOND))
def unary_double_grad(
    g: Helper, x: Value, grad: Value | None, ddx: Value, **attrs: Any
) -> tuple[Value | None, Value]:
    dx = grad and grad * ddx * _derivative(g, x, attrs, _SECOND)
    return dx, ddx * _derivative(g, x, attrs, _FIRST | _WITH_BOTH)


@mapper("clip_grad", "clip_double_grad")
def clip_grad(g: Helper, x: Value, grad: Value, low: Value, high: Value) -> Value:
    return grad * _between(g, x, *(g.scalar(g.cast(bound, x.dtype)) for bound in (low, high)))


@mapper("softmax_grad")
def softmax_grad(g: Helper, y: Value, grad: Value, *, axis: int = -1) -> Value:
    return y * (grad - g.ReduceSum(grad * y, [g.axis(y, axis)]))


@mapper("log_softmax_grad")
def log_softmax_grad(g: Helper, y: Value, grad: Value, *, axis: int = -1) -> Value:
    return grad - g.Exp(y) * g.ReduceSum(grad, [g.axis(y, axis)])
