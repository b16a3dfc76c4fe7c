"""Arithmetic on two or more tensors."""

import functools

from paddle2onnx_py import Helper, Value, mapper
from paddle2onnx_py.dtypes import BOOL, DType

from .operand_pairs import paired


@mapper("add")
def add(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = paired(g, x, y, axis)
    return g.Or(x, y) if x.dtype == BOOL else x + y


@mapper("add_n")
def add_n(g: Helper, inputs: list[Value]) -> Value:
    return functools.reduce(g.Add, inputs)


@mapper("subtract")
def subtract(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    return g.Sub(*paired(g, x, y, axis))


@mapper("multiply")
def multiply(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    x, y = paired(g, x, y, axis)
    return g.And(x, y) if x.dtype == BOOL else x * y


@mapper("divide")
def divide(g: Helper, x: Value, y: Value, *, axis: int = -1) -> Value:
    return g.Div(*paired(g, x, y, axis))


@mapper("cast")
def cast(g: Helper, x: Value, *, dtype: DType) -> Value:
    return g.cast(x, dtype)


@mapper("scale")
def scale(g: Helper, x: Value, factor: Value, *, bias: float = 0.0, bias_after_scale: bool = True) -> Value:
    factor = g.cast(g.scalar(factor), x.dtype)
    if bias and not bias_after_scale:
        x = x + bias
    if not factor.is_constant or factor.array() != 1:
        x = x * factor
    return x + bias if bias and bias_after_scale else x
