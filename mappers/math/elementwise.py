"""Arithmetic on two or more tensors, element by element."""

import functools
import math

import numpy as np

from paddle2onnx_py import Helper, Trait, Value, mapper
from paddle2onnx_py.helper.guards import may_be_nan, shows_negative_zero
from paddle2onnx_py.ir.dtypes import BOOL, FLOAT64, is_float, is_integer

from ..common.broadcasting import align_operands
from .unary import is_nonnegative, trunc

_LARGEST_EXACT_POWER = 3  # runtimes may compute higher powers of integers in floats


@mapper("add")
def add(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = align_operands(g, x, y, axis)
    return g.Or(x, y) if x.dtype == BOOL else x + y


@mapper("add_n")
def add_n(g: Helper, inputs: list[Value]) -> Value:
    return functools.reduce(g.Add, inputs)


@mapper("subtract")
def subtract(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    return g.Sub(*align_operands(g, x, y, axis))


@mapper("multiply")
def multiply(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = align_operands(g, x, y, axis)
    return g.And(x, y) if x.dtype == BOOL else x * y


@mapper("scale")
def scale(g: Helper, x: Value, factor: Value, *, bias: float = 0.0, bias_after_scale: bool = True) -> Value:
    """The factor and the bias take the dtype of x first, so for integers they lose their fractions."""
    factor, shift = g.cast(g.scalar(factor), x.dtype), g.constant(bias, x.dtype)
    if not bias_after_scale:
        x = _add_bias(g, x, shift)
    if not factor.is_constant or factor.array() != 1:
        x = multiply(g, x, factor)
    return _add_bias(g, x, shift) if bias_after_scale else x


def _add_bias(g: Helper, x: Value, bias: Value) -> Value:
    """Even a bias of 0 turns -0 into 0. That takes a Sum, since optimizers remove an Add of 0."""
    if bias.array():
        return add(g, x, bias)
    return g.Sum(x, bias) if shows_negative_zero(g, x) else x


@mapper("divide")
def divide(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = align_operands(g, x, y, axis)
    return _cast_as_declared(g, x) / _cast_as_declared(g, y)


@mapper("trunc_divide", traits=Trait.DISCONTINUOUS)
def trunc_divide(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    return trunc(g, g.Div(*align_operands(g, x, y, axis)))


@mapper("floor_divide", traits=Trait.DISCONTINUOUS)
def floor_divide(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = align_operands(g, x, y, axis)
    if is_float(x.dtype):
        # floor(x / y) is one too high where the quotient rounds up to a whole number.
        modulo = g.Mod(x, y, fmod=1)
        quotient = g.Round((x - modulo) / y) - g.cast(_has_opposite_sign(g, modulo, y), x.dtype)
        return g.Where(g.Equal(y, 0), x / y, quotient)
    quotient = x / y
    if is_nonnegative(x) and is_nonnegative(y):
        return quotient
    if y.is_constant and all(n > 0 and n.bit_count() == 1 for n in y.array().ravel().tolist()):
        return (x - g.Mod(x, y)) / y  # with any other divisor, the difference could overflow
    rounded_up = g.Less(x, quotient * y) if is_nonnegative(y) else _has_opposite_sign(g, x - quotient * y, y)
    return quotient - g.cast(rounded_up, x.dtype)


@mapper("remainder", traits=Trait.DISCONTINUOUS)
def remainder(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    """It has the sign of y. ONNX's Mod gives that only for integers."""
    x, y = align_operands(g, x, y, axis)
    if not is_float(x.dtype):
        return g.Mod(x, y)
    modulo = g.Mod(x, y, fmod=1)
    return g.Where(_has_opposite_sign(g, modulo, y), modulo + y, modulo)


@mapper("pow")
def pow_(g: Helper, x: Value, *, y: float = 1.0) -> Value:
    x = _cast_as_declared(g, x)
    if is_integer(x.dtype) and y > _LARGEST_EXACT_POWER:
        return _power_by_squaring(x, int(y))
    return x if y == 1 else g.Pow(x, g.constant(y, x.dtype))


def _power_by_squaring(x: Value, exponent: int) -> Value:
    result = x
    for bit in f"{exponent:b}"[1:]:
        result = result * result * x if bit == "1" else result * result
    return result


@mapper("elementwise_pow")
def elementwise_pow(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = align_operands(g, x, y, axis)
    if is_float(x.dtype) or is_nonnegative(y):
        return g.Pow(x, y)
    return g.Where(g.And(g.Equal(x, 0), g.Less(y, 0)), 0, g.Pow(x, y))


@mapper("maximum")
def maximum(g: Helper, x: Value, y: Value, *, axis: int = -1, by_comparison: bool = False) -> Value:
    return _max_or_min(g, "Max", "Greater", x, y, axis, by_comparison)


@mapper("minimum")
def minimum(g: Helper, x: Value, y: Value, *, axis: int = -1, by_comparison: bool = False) -> Value:
    return _max_or_min(g, "Min", "Less", x, y, axis, by_comparison)


def _max_or_min(
    g: Helper, op_type: str, comparison: str, x: Value, y: Value, axis: int, by_comparison: bool
) -> Value:
    """Up to Paddle 3.0, a NaN in the first operand is ignored. The operand of higher rank is first."""
    pair = align_operands(g, x, y, axis)
    is_swapped = x.shape is not None and y.shape is not None and x.rank < y.rank
    first, second = reversed(pair) if is_swapped else pair
    if by_comparison and may_be_nan(g, first):
        return g.Where(g.emit(comparison, first, second), first, second)
    return g.emit(op_type, *pair)


@mapper("fmax")
def fmax(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = align_operands(g, x, y, axis)
    return g.Where(g.Or(g.Greater(x, y), g.IsNaN(y)), x, y) if is_float(x.dtype) else g.Max(x, y)


@mapper("fmin")
def fmin(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = align_operands(g, x, y, axis)
    return g.Where(g.Or(g.Less(x, y), g.IsNaN(y)), x, y) if is_float(x.dtype) else g.Min(x, y)


@mapper("heaviside", traits=Trait.DISCONTINUOUS)
def heaviside(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = align_operands(g, x, y, axis)
    return g.Where(g.Equal(x, 0), y, g.cast(g.Greater(x, 0), x.dtype))


@mapper("lerp")
def lerp(g: Helper, x: Value, y: Value, weight: Value) -> Value:
    return x + g.cast(weight, x.dtype) * (y - x)


@mapper("copysign")
def copysign(g: Helper, x: Value, y: Value) -> Value:
    x, y = align_operands(g, x, y)
    if x.dtype == BOOL or x.dtype.kind == "u":
        return g.Expand(x, g.dims(y))
    return g.Abs(x) * (1 - g.cast(_has_sign_bit(g, y), x.dtype) * 2)


@mapper("atan2")
def atan2(g: Helper, y: Value, x: Value) -> Value:
    y, x = align_operands(g, y, x)
    if not is_float(x.dtype):
        y, x = g.cast(y, FLOAT64), g.cast(x, FLOAT64)
    abs_y, abs_x = g.Abs(y), g.Abs(x)
    # 0 / 0 counts as 0, and inf / inf as 1.
    slope = g.Where(g.Equal(abs_y, abs_x), g.Sign(abs_x), abs_y / abs_x)
    angle = g.Atan(slope)
    return copysign(g, g.Where(_has_sign_bit(g, x), math.pi - angle, angle), y)


@mapper("nextafter")
def nextafter(g: Helper, x: Value, y: Value) -> Value:
    """ONNX cannot read a float's bits, but a step of just over half a unit rounds to the neighbor.

    Rump, Zimmermann, Boldo and Melquiond, "Computing predecessor and successor in rounding to nearest".
    """
    x, y = align_operands(g, x, y)
    if not is_float(x.dtype):
        x, y = g.cast(x, FLOAT64), g.cast(y, FLOAT64)
    limits = np.finfo(x.dtype)
    eps, size, direction = float(limits.eps), g.Abs(x), g.Sign(y - x)
    gain = g.Where(g.Less(size, 1), g.constant(2 / eps, x.dtype), 1)  # keeps the step from underflowing
    stepped = (x * gain + direction * (size * gain * (eps / 2 * (1 + eps)))) / gain
    evenly_spaced = g.Less(size, 2 * float(limits.tiny))
    stepped = g.Where(evenly_spaced, x + direction * float(limits.smallest_subnormal), stepped)
    stepped = g.Where(g.Equal(size, math.inf), direction * -float(limits.max), stepped)
    return g.Where(g.Equal(x, y), y, stepped)


def _cast_as_declared(g: Helper, x: Value) -> Value:
    """Whether integers give a float result depends on the version of Paddle, so the program decides."""
    declared = getattr(g.op.outputs[0], "dtype", None)
    return g.cast(x, declared) if not is_float(x.dtype) and declared is not None and is_float(declared) else x


def _has_opposite_sign(g: Helper, x: Value, y: Value) -> Value:
    """Whether the signs are opposite, with neither 0."""
    return g.Less(x * g.Sign(y), 0)


def _has_sign_bit(g: Helper, x: Value) -> Value:
    return g.Less(x + g.Reciprocal(x) if is_float(x.dtype) else x, 0)  # the reciprocal tells -0 from 0
