"""Random numbers. From opset 22 on, Dropout is the only random op that ONNX Runtime can run."""

import math
from typing import Any

from paddle2onnx_py.dtypes import BOOL, FLOAT32, FLOAT64, INT32, DType
from paddle2onnx_py.graph import Value
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.opsets.rules import always, decomposes, decomposes_each, since

_BITS = 24  # what a float32 in [0, 1) can hold


@decomposes("Bernoulli", always)
def bernoulli(g: Helper, p: Value, *, dtype: DType | None = None, seed: float | None = None) -> Value:
    """At every opset, since the function that ONNX defines it by draws a 1 with probability 1 - p."""
    chance = p if p.dtype == FLOAT64 else g.cast(p, FLOAT32)
    return g.cast(g.Less(g.RandomUniformLike(chance, seed=seed), chance), p.dtype if dtype is None else dtype)


def _uniform(g: Helper, shape: Value, seed: float | None) -> Value:
    """float32 numbers in [0, 1), each bit of which is one toss of a Dropout's mask."""
    blank = g.full([shape, _BITS], 0, FLOAT32)
    results = [Value(FLOAT32, blank.shape), Value(BOOL, blank.shape)]
    attrs: dict[str, Any] = {} if seed is None else {"seed": int(seed)}
    _, bits = g.append("Dropout", [blank, g.constant(0.5), g.constant(True)], results, **attrs)
    return g.ReduceSum(
        g.cast(bits, FLOAT32) * [2.0**-place for place in range(_BITS, 0, -1)], [-1], keepdims=0
    )


@decomposes_each("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", when=since(22))
def draw_by_dropout(op_type: str, g: Helper, like: Value | None = None, **attrs: Any) -> Value:
    shape, seed = g.dims(like) if like else g.vector(attrs["shape"]), attrs.get("seed")
    dtype = attrs.get("dtype", like.dtype if like else FLOAT32)
    fine = FLOAT64 if dtype == FLOAT64 else FLOAT32
    if "Uniform" in op_type:
        low, high = attrs.get("low", 0.0), attrs.get("high", 1.0)
        return g.cast(g.cast(_uniform(g, shape, seed), fine) * (high - low) + low, dtype)
    pair = _uniform(g, g.vector([2, shape]), seed)  # for the Box-Muller transform
    normal = g.Sqrt(g.Log(1 - g.Gather(pair, 0)) * -2) * g.Sin(g.Gather(pair, 1) * math.tau)
    return g.cast(g.cast(normal, fine) * attrs.get("scale", 1.0) + attrs.get("mean", 0.0), dtype)


@decomposes("Multinomial", since(22))
def multinomial(
    g: Helper, logits: Value, *, dtype: DType = INT32, sample_size: int = 1, seed: float | None = None
) -> Value:
    bounds = g.Unsqueeze(g.CumSum(g.Softmax(g.cast(logits, FLOAT32)), 1), [1])
    draws = _uniform(g, g.vector([g.dim(logits, 0), sample_size, 1]), seed) * g.slice(bounds, 2, -1)
    return g.ReduceSum(g.cast(g.LessOrEqual(g.slice(bounds, 2, 0, -1), draws), dtype), [2], keepdims=0)
