"""Softmax and its variants."""

from paddle2onnx_py.graph import Value
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.registry import mapper

_LOGIT_RANGE = 64  # Paddle raises a logit that is further than this below the largest


def _over_axis(g: Helper, op_type: str, x: Value, axis: int) -> Value:
    if x.shape == ():
        return g.scalar(g.emit(op_type, g.flatten(x), axis=-1))
    return g.emit(op_type, x, axis=axis)


@mapper("softmax", ignore=["data_format"])
def softmax(g: Helper, x: Value, *, axis: int = -1) -> Value:
    return _over_axis(g, "Softmax", x, axis)


@mapper("log_softmax")
def log_softmax(g: Helper, x: Value, *, axis: int = -1) -> Value:
    y = _over_axis(g, "LogSoftmax", x, axis)
    return y if x.shape == () else g.Max(y, g.ReduceMax(y, [axis]) - _LOGIT_RANGE)


@mapper("fused_softmax_mask")
def masked_softmax(g: Helper, x: Value, mask: Value) -> Value:
    return g.Softmax(x + g.cast(mask, x.dtype), axis=-1)


def hide_future(g: Helper, scores: Value) -> Value:
    """Mask the keys that come after each query. The last query goes with the last key."""
    queries, keys = g.dim(scores, -2), g.dim(scores, -1)
    is_future = g.Less(g.Unsqueeze(g.arange(queries) + (keys - queries), [1]), g.arange(keys))
    return g.Where(is_future, float("-inf"), scores)


@mapper("fused_softmax_mask_upper_triangle")
def causal_softmax(g: Helper, x: Value) -> Value:
    return g.Softmax(hide_future(g, x), axis=-1)
