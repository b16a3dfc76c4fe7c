"""Functions of one tensor, element by element."""

import math

import numpy as np

from paddle2onnx_py import Complex, Helper, Trait, Value, mapper
from paddle2onnx_py.helper import shape_values
from paddle2onnx_py.helper.complex import part_dtype
from paddle2onnx_py.ir.dtypes import BFLOAT16, BOOL, FLOAT32, DType, is_float
from paddle2onnx_py.ir.program import Op

from ..common.rounding import round_half_away


def to_float(g: Helper, x: Value) -> Value:
    """Paddle computes a real function of integers in float32."""
    return x if is_float(x.dtype) else g.cast(x, FLOAT32)


def _register_float_function(op_type: str) -> None:
    @mapper(op_type.lower())
    def function(g: Helper, x: Value) -> Value:
        return g.emit(op_type, to_float(g, x))


for _op_type in ("Exp", "Log", "Sqrt", "Reciprocal", "Erf"):
    _register_float_function(_op_type)
for _op_type in ("Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"):
    _register_float_function(_op_type)
    _register_float_function(f"A{_op_type.lower()}")


def _cast_traits(op: Op) -> Trait:
    rounds = not is_float(op.attrs.get("dtype", FLOAT32))
    return Trait.DISCONTINUOUS if rounds else Trait.NONE


@mapper("cast", traits=_cast_traits)
def cast(g: Helper, x: Value, *, dtype: DType, truncates: bool = False) -> Value | Complex:
    if truncates and dtype == BFLOAT16 and x.dtype not in (BFLOAT16, BOOL):
        return _truncate_to_bfloat16(g, g.cast(x, FLOAT32))
    return Complex.of(g, g.cast(x, part_dtype(dtype))) if dtype.kind == "c" else g.cast(x, dtype)


def _truncate_to_bfloat16(g: Helper, x: Value) -> Value:
    """Cast rounds to nearest. Where it rounded away from zero, subtract a little over half a unit."""
    largest, half_step, smallest = (2 - 2**-7) * 2.0**127, 2.0**-8, 2.0**-133
    nearest = g.cast(g.cast(g.Clip(x, -largest, largest), BFLOAT16), FLOAT32)
    size = g.Abs(nearest)
    toward_zero = nearest - g.Sign(x) * g.Max(size * half_step, smallest)
    truncated = g.Where(g.Greater(size, g.Abs(x)), toward_zero, nearest)
    return g.cast(g.Where(g.Less(g.Abs(x), math.inf), truncated, x), BFLOAT16)


@mapper("abs")
def abs_(g: Helper, x: Value) -> Value:
    return x if is_nonnegative(x) else g.Abs(x)


@mapper("sign", traits=Trait.DISCONTINUOUS)
def sign(g: Helper, x: Value) -> Value:
    return g.Sign(x)


@mapper("square")
def square(g: Helper, x: Value) -> Value:
    return x * x


@mapper("rsqrt")
def rsqrt(g: Helper, x: Value) -> Value:
    return g.Reciprocal(g.Sqrt(to_float(g, x)))


@mapper("log2")
def log2(g: Helper, x: Value) -> Value:
    return g.Log(to_float(g, x)) / math.log(2)


@mapper("log10")
def log10(g: Helper, x: Value) -> Value:
    return g.Log(to_float(g, x)) / math.log(10)


@mapper("log1p")
def log1p(g: Helper, x: Value) -> Value:
    """log(1 + x), corrected to first order for the digits of x that the sum drops."""
    x = to_float(g, x)
    total = x + 1
    kept, plain_log = total - 1, g.Log(total)
    return g.Where(g.Equal(kept, x), plain_log, plain_log + (x - kept) / total)


@mapper("expm1")
def expm1(g: Helper, x: Value) -> Value:
    x = to_float(g, x)
    return g.Tanh(x * 0.5) * (g.Exp(x) + 1)  # equals exp(x) - 1, and nothing cancels


@mapper("logit")
def logit(g: Helper, x: Value, *, eps: float = 1e-6) -> Value:
    if eps:
        x = g.Clip(x, eps, max(eps, 1 - eps))
    return g.Log(x / (1 - x))


@mapper("floor", traits=Trait.DISCONTINUOUS)
def floor(g: Helper, x: Value) -> Value:
    return g.Floor(x) if is_float(x.dtype) else x


@mapper("ceil", traits=Trait.DISCONTINUOUS)
def ceil(g: Helper, x: Value) -> Value:
    return g.Ceil(x) if is_float(x.dtype) else x


@mapper("trunc", traits=Trait.DISCONTINUOUS)
def trunc(g: Helper, x: Value) -> Value:
    return g.Sign(x) * g.Floor(g.Abs(x)) if is_float(x.dtype) else x


@mapper("round", "rint", traits=Trait.DISCONTINUOUS)
def round_(g: Helper, x: Value, *, decimals: int = 0, half_away: bool = False) -> Value:
    if not is_float(x.dtype):
        return x
    if decimals > 0:
        return round_(g, x * 10.0**decimals, half_away=half_away) / 10.0**decimals
    if decimals < 0:
        return round_(g, x / 10.0**-decimals, half_away=half_away) * 10.0**-decimals
    return round_half_away(g, x) if half_away else g.Round(x)


@mapper("clip")
def clip(g: Helper, x: Value, low: Value, high: Value) -> Value:
    return g.Clip(x, _cast_bound(g, low, x.dtype), _cast_bound(g, high, x.dtype))


def _cast_bound(g: Helper, bound: Value, dtype: DType) -> Value:
    if is_float(dtype) or not bound.is_constant:
        return g.cast(g.scalar(bound), dtype)
    limits = np.iinfo(dtype)  # "no bound" is saved as a float that integers cannot hold
    return g.constant(int(min(max(bound.array().item(), limits.min), limits.max)), dtype)


def is_nonnegative(x: Value) -> bool:
    """Whether it is known, by its dtype or because it holds sizes, to have no negative element."""
    return x.dtype.kind == "u" or x.dtype == BOOL or all(map(shape_values.is_size, x.shape_values or [None]))
