"""The derivatives of elementwise ops on two tensors, and of matrix products."""

from collections.abc import Callable
from typing import Any

from paddle2onnx_py import Helper, Value, mapper
from paddle2onnx_py.helper.sizes import reshape_to

from ..common.broadcasting import align_operands
from ..linalg.matmul import matmul
from ..math.reduce import reduce_as

Pair = tuple[Value, Value]

# The gradients of both operands, before broadcasting is undone.
_RULES: dict[str, Callable[[Helper, Value, Value, Value], Pair]] = {
    "add": lambda g, x, y, grad: (grad, grad),
    "atan2": lambda g, x, y, grad: (grad * y / (norm := x * x + y * y), -grad * x / norm),
    "elementwise_pow": lambda g, x, y, grad: (
        g.Where(g.Equal(y, 0), 0, grad * y * g.Pow(x, y - 1)),
        g.Where(g.Equal(x, 0), 0, grad * g.Log(x) * g.Pow(x, y)),
    ),
    "multiply": lambda g, x, y, grad: (grad * y, grad * x),
    "subtract": lambda g, x, y, grad: (grad, -grad),
}


def sum_to(g: Helper, grad: Value, x: Value, aligned: Value | None = None) -> Value:
    """Undo the broadcasting of `x`, which may first have been `aligned` to an axis."""
    summed = g.cast(reduce_as(g, grad, aligned or x), x.dtype)
    return summed if aligned in (None, x) else reshape_to(g, summed, g.dims(x))


def _both(g: Helper, x: Value, y: Value, axis: int, rule: Callable[[Value, Value], Pair]) -> Pair:
    first, second = align_operands(g, x, y, axis)
    dx, dy = rule(first, second)
    return sum_to(g, dx, x, first), sum_to(g, dy, y, second)


@mapper(*(f"{name}_grad" for name in _RULES))
def binary_grad(g: Helper, x: Value, y: Value, grad: Value, *, axis: int = -1) -> Pair:
    return _both(g, x, y, axis, lambda a, b: _RULES[g.op.type.removesuffix("_grad")](g, a, b, grad))


@mapper("divide_grad")
def divide_grad(g: Helper, x: Value, y: Value, quotient: Value, grad: Value, *, axis: int = -1) -> Pair:
    return _both(g, x, y, axis, lambda a, b: (grad / b, -grad / b * quotient))


@mapper("maximum_grad", "minimum_grad")
def extreme_grad(
    g: Helper, x: Value, y: Value, grad: Value, *, axis: int = -1, ties_to_y: bool = False
) -> Pair:
    """Equal operands share the gradient from Paddle 3.1 on."""

    def rule(a: Value, b: Value) -> Pair:
        share = g.cast(g.Less(b, a) if g.op.type == "maximum_grad" else g.Less(a, b), grad.dtype)
        share = share if ties_to_y else g.Where(g.Equal(a, b), 0.5, share)
        return grad * share, grad * (1 - share)

    return _both(g, x, y, axis, rule)


@mapper("where_grad")
def where_grad(g: Helper, condition: Value, x: Value, y: Value, grad: Value) -> Pair:
    return sum_to(g, g.Where(condition, grad, 0), x), sum_to(g, g.Where(condition, 0, grad), y)


def _add(*terms: Value | None) -> Value | None:
    """An absent gradient is zero."""
    present = list(filter(None, terms))
    return sum(present[1:], present[0]) if present else None


def _zeros(g: Helper, like: Value) -> Value:
    return g.full(g.dims(like), 0, like.dtype)


def _aligned(g: Helper, x: Value | None, like: Value, axis: int) -> Value | None:
    return x and align_operands(g, like, x, axis if x.rank < like.rank else -1)[1]


@mapper("add_double_grad", "subtract_double_grad")
def add_double_grad(
    g: Helper, y: Value, grad: Value, ddx: Value | None, ddy: Value | None, *, axis: int = -1
) -> Value:
    ddx, ddy = (_aligned(g, part, grad, axis) for part in (ddx, ddy))
    total = _add(ddx, -ddy if ddy and g.op.type == "subtract_double_grad" else ddy)
    return g.Expand(total, g.dims(grad)) if total else _zeros(g, grad)


@mapper("multiply_double_grad")
def multiply_double_grad(
    g: Helper, x: Value, y: Value, grad: Value, ddx: Value | None, ddy: Value | None, *, axis: int = -1
) -> tuple[Value | None, ...]:
    (a, b), (da, db) = align_operands(g, x, y, axis), (_aligned(g, part, grad, axis) for part in (ddx, ddy))
    dx, dy = (
        sum_to(g, grad * db, x, a) if db else _zeros(g, x),
        sum_to(g, grad * da, y, b) if da else _zeros(g, y),
    )
    return dx, dy, _add(da and da * b, db and a * db)


@mapper("divide_double_grad")
def divide_double_grad(
    g: Helper,
    y: Value,
    quotient: Value,
    grad: Value | None,
    dx: Value | None,
    ddx: Value | None,
    ddy: Value | None,
    *,
    axis: int = -1,
) -> tuple[Value | None, ...]:
    """It gives the gradients of `y`, of the quotient and of `grad`."""
    b, da, db = (_aligned(g, part, quotient, axis) for part in (y, ddx, ddy))
    dx, result = g.Div(grad, b) if grad else dx, g.Div(_add(da, db and -quotient * db), b)
    result = g.Expand(result, g.dims(quotient))
    return dx and sum_to(g, -dx * result, y, b), dx and (-dx * db if db else _zeros(g, quotient)), result


@mapper("matmul_grad", "bmm_grad")
def matmul_grad(
    g: Helper, x: Value, y: Value, grad: Value, *, transpose_x: bool = False, transpose_y: bool = False
) -> Pair:
    """A vector is a row on the left and a column on the right, and is never transposed."""
    a, b, transpose_x, transpose_y = x, y, transpose_x and x.rank > 1, transpose_y and y.rank > 1
    if y.rank == 1:
        b, grad = g.Unsqueeze(y, [1]), g.Unsqueeze(grad, [grad.rank])
    if x.rank == 1:
        a, grad = g.Unsqueeze(x, [0]), g.Unsqueeze(grad, [grad.rank - 1])
    da, db = matmul(g, grad, b, transpose_y=not transpose_y), matmul(g, a, grad, transpose_x=not transpose_x)
    da, db = g.move_axis(da, -1, -2) if transpose_x else da, g.move_axis(db, -1, -2) if transpose_y else db
    return sum_to(g, da, x, a), sum_to(g, db, y, b)


@mapper("matmul_double_grad")
def matmul_double_grad(
    g: Helper, x: Value, y: Value, grad: Value, ddx: Value | None, ddy: Value | None, **transposes: Any
) -> tuple[Value | None, ...]:
    dx = matmul_grad(g, x, ddy, grad, **transposes)[0] if ddy else _zeros(g, x)
    dy = matmul_grad(g, ddx, y, grad, **transposes)[1] if ddx else _zeros(g, y)
    return dx, dy, _add(ddx and matmul(g, ddx, y, **transposes), ddy and matmul(g, x, ddy, **transposes))


@mapper("dot_grad")
def dot_grad(g: Helper, x: Value, y: Value, grad: Value) -> Pair:
    column = g.Reshape(grad, [-1, 1][2 - x.rank :])
    return column * y, column * x
