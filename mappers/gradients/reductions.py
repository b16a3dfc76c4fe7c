"""The derivatives of reductions, of layer normalization, and of messages on graphs."""

from collections.abc import Sequence
from typing import Any

from paddle2onnx_py import Helper, Value, Vector, mapper
from paddle2onnx_py.helper.sizes import reshape_to

from ..math.segments import align_messages, compute_messages, reduce_segments
from .binary import Pair, sum_to


class _Reduction:
    def __init__(self, g: Helper, x: Value, axes: Sequence[int], reduce_all: bool = False) -> None:
        self._g, self._x = g, x
        self.axes = sorted(
            {g.axis(x, axis) for axis in axes} if axes and not reduce_all and x.rank else range(x.rank)
        )

    def restore(self, reduced: Value) -> Value:
        """Give a result its reduced axes again, at size 1."""
        g, x = self._g, self._x
        shape = g.vector([1 if axis in self.axes else g.dim(x, axis) for axis in range(x.rank)])
        return g.cast(reshape_to(g, reduced, shape), x.dtype)

    def sum(self, x: Value) -> Value:
        return self._g.ReduceSum(x, self.axes) if self.axes else x


@mapper("sum_grad", "mean_grad", ignore=["keepdim"])
def sum_grad(g: Helper, x: Value, grad: Value, axes: list[int], *, reduce_all: bool = False) -> Value:
    reduction = _Reduction(g, x, axes, reduce_all)
    grad = reduction.restore(grad)
    if g.op.type == "mean_grad" and reduction.axes:
        grad /= g.cast(g.ReduceProd(g.Gather(g.dims(x), reduction.axes), keepdims=0), x.dtype)
    return g.refine_shape(g.Expand(grad, g.dims(x)), x.dims)


@mapper("max_grad", "min_grad", "amax_grad", "amin_grad", ignore=["keepdim"])
def extreme_grad(
    g: Helper,
    x: Value,
    y: Value,
    grad: Value,
    axes: list[int] | None,
    *,
    axis: Sequence[int] = (),
    reduce_all: bool = False,
    shares_ties: bool = True,
) -> Value:
    """Up to Paddle 3.0, each of several equal extremes got the whole gradient of `max` and `min`."""
    reduction = _Reduction(g, x, axes or axis, reduce_all)
    share = g.cast(g.Equal(x, reduction.restore(y)), x.dtype)
    return reduction.restore(grad) * (share / reduction.sum(share) if shares_ties else share)


@mapper("prod_grad", ignore=["keepdim"])
def prod_grad(
    g: Helper, x: Value, y: Value, grad: Value, axes: list[int], *, reduce_all: bool = False
) -> Value:
    return _Reduction(g, x, axes, reduce_all).restore(grad * y) / x


@mapper("logsumexp_grad", ignore=["keepdim"])
def logsumexp_grad(
    g: Helper, x: Value, y: Value, grad: Value, *, axis: Sequence[int] = (), reduce_all: bool = False
) -> Value:
    reduction = _Reduction(g, x, axis, reduce_all)
    return reduction.restore(grad) * g.Exp(x - reduction.restore(y))


@mapper("p_norm_grad", ignore=["epsilon", "keepdim"])
def p_norm_grad(
    g: Helper, x: Value, y: Value, grad: Value, *, porder: float = 2, axis: int = -1, asvector: bool = False
) -> Value:
    reduction = _Reduction(g, x, [axis], asvector)
    norm, size = reduction.restore(y), g.Abs(x)
    if abs(porder) == float("inf"):
        share = g.cast(g.Equal(size, norm), x.dtype)
    else:
        share = g.Where(g.Equal(x, 0), 0, g.Pow(size / norm, porder - 1) * bool(porder))
    return reduction.restore(grad) * g.Sign(x) * share


@mapper("cumsum_grad")
def cumsum_grad(
    g: Helper,
    x: Value,
    grad: Value,
    axis: int,
    *,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    summed = g.CumSum(grad, 0 if flatten else axis, exclusive=int(exclusive), reverse=int(not reverse))
    return reshape_to(g, summed, g.dims(x))


@mapper("layer_norm_grad")
def layer_norm_grad(
    g: Helper,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    mean: Any,
    variance: Any,
    grad: Value,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> tuple[Value | None, ...]:
    rows, grad = g.Flatten(x, axis=begin_norm_axis), g.Flatten(grad, axis=begin_norm_axis)
    centered = rows - g.ReduceMean(rows, [1])
    normal = centered / (spread := g.Sqrt(g.ReduceMean(centered * centered, [1]) + epsilon))
    scaled = grad * scale if scale else grad
    dx = (scaled - g.ReduceMean(scaled, [1]) - normal * g.ReduceMean(scaled * normal, [1])) / spread
    return reshape_to(g, dx, g.dims(x)), *(
        g.ReduceSum(part, [0], keepdims=0) for part in (grad * normal, grad)
    )


def _spread(
    g: Helper, messages: Value, ids: Value, pooled: Value | None, grad: Value, reduce_op: str
) -> Value:
    """The gradient of each message, from those of the nodes that pool them."""
    if reduce_op == "MEAN":
        ones = g.full([g.dim(messages, 0), *[1] * (grad.rank - 1)], 1, grad.dtype)
        grad /= g.Max(reduce_segments(g, ones, ids, g.dim(grad, 0), "SUM"), 1)
    spread = g.Gather(grad, ids)
    return (
        g.Where(g.Equal(messages, g.Gather(pooled, ids)), spread, 0)
        if reduce_op in ("MAX", "MIN")
        else spread
    )


def _message_grads(g: Helper, x: Value, y: Value, grad: Value, message_op: str) -> Pair:
    a, b = align_messages(g, x, y)
    da, db = (grad * b, grad * a) if message_op == "MUL" else (grad, grad)
    return sum_to(g, da, x, a), sum_to(g, db, y, b)


@mapper("segment_pool_grad")
def segment_pool_grad(
    g: Helper, x: Value, ids: Vector, y: Value, counts: Any, grad: Value, *, pooltype: str = "SUM"
) -> Value:
    return _spread(g, x, ids, y, grad, pooltype)


@mapper("send_u_recv_grad")
def send_u_recv_grad(
    g: Helper,
    x: Value,
    sources: Vector,
    targets: Vector,
    y: Value | None,
    counts: Any,
    grad: Value,
    *,
    reduce_op: str = "SUM",
) -> Value:
    spread = _spread(g, g.Gather(x, sources), targets, y, grad, reduce_op)
    return reduce_segments(g, spread, sources, g.dim(x, 0), "SUM")


@mapper("send_ue_recv_grad")
def send_ue_recv_grad(
    g: Helper,
    x: Value,
    edges: Value,
    sources: Vector,
    targets: Vector,
    y: Value | None,
    counts: Any,
    grad: Value,
    *,
    message_op: str = "ADD",
    reduce_op: str = "SUM",
) -> Pair:
    messages = compute_messages(g, sent := g.Gather(x, sources), edges, message_op)
    of_sent, of_edges = _message_grads(
        g, sent, edges, _spread(g, messages, targets, y, grad, reduce_op), message_op
    )
    return reduce_segments(g, of_sent, sources, g.dim(x, 0), "SUM"), of_edges


@mapper("send_uv_grad")
def send_uv_grad(
    g: Helper, x: Value, y: Value, sources: Vector, targets: Vector, grad: Value, *, message_op: str = "ADD"
) -> Pair:
    dx, dy = _message_grads(g, g.Gather(x, sources), g.Gather(y, targets), grad, message_op)
    return reduce_segments(g, dx, sources, g.dim(x, 0), "SUM"), reduce_segments(
        g, dy, targets, g.dim(y, 0), "SUM"
    )
