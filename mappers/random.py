"""Random ops. They draw from Paddle's distributions, but no runtime can repeat Paddle's numbers."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from paddle2onnx_py import Helper, Step, Trait, UnsupportedError, Value, Vector, mapper
from paddle2onnx_py.helper.selection import count_true, top_k
from paddle2onnx_py.ir.dtypes import FLOAT32, FLOAT64, INT64, DType
from paddle2onnx_py.ir.program import Op

from .math.reduce import all_, any_, reduce
from .math.special import erfinv
from .tensor.unique import searchsorted

_DIGIT_BASE = 2**16  # a float32 draw holds this many outcomes evenly, with bits to spare


def _sample(
    g: Helper, op_type: str, shape: Value, dtype: DType = FLOAT32, seed: int = 0, **parameters: float
) -> Value:
    """Numbers of 16 bits are drawn in float32 and then cast."""
    attrs = {"dtype": FLOAT64 if dtype == FLOAT64 else FLOAT32, "seed": seed or None, **parameters}
    if shape.is_constant and shape.shape_values:
        return g.cast(g.emit(op_type, shape=shape.shape_values, **attrs), dtype)
    return g.cast(g.emit(f"{op_type}Like", g.full(shape, 0, FLOAT32), **attrs), dtype)


def _sample_uniform(g: Helper, shape: Value, dtype: DType = FLOAT32) -> Value:
    """Uniform from 0 up to 1."""
    return _sample(g, "RandomUniform", shape, dtype)


def _sample_exponential(g: Helper, shape: Value, dtype: DType = FLOAT32) -> Value:
    """Exponential with mean 1, and never 0 or infinite."""
    return -g.Log(g.Clip(_sample_uniform(g, shape, dtype), 2.0**-64, 1 - 2.0**-24))


@mapper("uniform", traits=Trait.RANDOM)
def uniform(g: Helper, shape: Vector, low: Value, high: Value, *, dtype: DType, seed: int = 0) -> Value:
    if low.is_constant and high.is_constant:
        return _sample(
            g, "RandomUniform", shape, dtype, seed, low=low.array().item(), high=high.array().item()
        )
    low, high = g.cast(g.scalar(low), dtype), g.cast(g.scalar(high), dtype)
    return _sample(g, "RandomUniform", shape, dtype, seed) * (high - low) + low


@mapper("uniform_inplace", ignore=["diag_step", "diag_val"], only={"diag_num": 0}, traits=Trait.RANDOM)
def uniform_inplace(g: Helper, x: Value, *, min: float = -1.0, max: float = 1.0, seed: int = 0) -> Value:
    return _sample(g, "RandomUniform", g.dims(x), x.dtype, seed, low=min, high=max)


@mapper("gaussian", traits=Trait.RANDOM)
def gaussian(
    g: Helper, shape: Vector, *, dtype: DType, mean: float = 0.0, std: float = 1.0, seed: int = 0
) -> Value:
    return _sample(g, "RandomNormal", shape, dtype, seed, mean=mean, scale=std)


@mapper("gaussian_inplace", traits=Trait.RANDOM)
def gaussian_inplace(g: Helper, x: Value, *, mean: float = 0.0, std: float = 1.0, seed: int = 0) -> Value:
    return gaussian(g, g.dims(x), dtype=x.dtype, mean=mean, std=std, seed=seed)


@mapper("truncated_gaussian_random", traits=Trait.RANDOM)
def truncated_gaussian_random(
    g: Helper,
    *,
    shape: Sequence[int],
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    a: float | None = None,
    b: float | None = None,
    dtype: DType = FLOAT32,
) -> Value:
    if a is None or b is None:  # before Paddle 3
        a, b = mean - 2 * std, mean + 2 * std
    low, high = (math.erf((end - mean) / (std * math.sqrt(2))) for end in (a, b))
    drawn = _sample(g, "RandomUniform", g.vector(shape), seed=seed, low=low, high=high)
    return g.cast(g.Clip(erfinv(g, drawn) * (std * math.sqrt(2)) + mean, a, b), dtype)


@mapper("exponential", traits=Trait.RANDOM)
def exponential(g: Helper, x: Value, *, lam: float = 1.0) -> Value:
    return g.cast(_sample_exponential(g, g.dims(x)) / lam, x.dtype)


@mapper("randint", traits=Trait.RANDOM)
def randint(g: Helper, shape: Vector, *, low: int, high: int, dtype: DType = INT64) -> Value:
    """One draw has too few bits for a wide range, so a long number is put together from digits."""

    def digit(base: int) -> Value:
        return g.cast(_sample(g, "RandomUniform", shape, high=base), INT64)

    count = high - low
    if not 0 < count < 2**63:
        raise UnsupportedError(f"the range from {low} to {high} is empty or too wide")
    number = digit(_DIGIT_BASE)
    for _ in range(min(math.ceil(math.log(count, _DIGIT_BASE)), 3)):
        number = number * _DIGIT_BASE + digit(_DIGIT_BASE)
    return g.cast(g.Mod(number, count) + low, dtype)


@mapper("random", traits=Trait.RANDOM)
def random(g: Helper, x: Value, *, from_: int, to: int) -> Value:
    return randint(g, g.dims(x), low=from_, high=to, dtype=x.dtype)


@mapper("randperm", traits=Trait.RANDOM)
def randperm(g: Helper, *, n: int, dtype: DType = INT64) -> Value:
    return g.cast(g.emit_many("TopK", 2, _sample_uniform(g, g.vector([n]), FLOAT64), [n])[1], dtype)


@mapper("bernoulli", traits=Trait.RANDOM)
def bernoulli(g: Helper, x: Value) -> Value:
    return g.cast(g.Less(_sample_uniform(g, g.dims(x)), g.cast(x, FLOAT32)), x.dtype)


@mapper("multinomial", traits=Trait.RANDOM)
def multinomial(g: Helper, x: Value, num_samples: Vector, *, replacement: bool = False) -> Value:
    if replacement:  # by the inverse CDF, because ONNX's Multinomial needs a constant number of samples
        bounds = g.CumSum(g.cast(x, FLOAT64), -1)
        draws = _sample_uniform(g, g.vector([g.dims(x, 0, -1), num_samples]), FLOAT64) * g.slice(
            bounds, -1, -1
        )
        return searchsorted(g, bounds, draws, right=True)
    # The outcomes with the largest weight / Exp(1) are a sample without replacement.
    rates = g.cast(x, FLOAT64 if x.dtype == FLOAT64 else FLOAT32)
    return g.emit_many("TopK", 2, rates / _sample_exponential(g, g.dims(x), rates.dtype), num_samples)[1]


@mapper("top_p_sampling", ignore=["seed"], only={"k": 0, "mode": "truncated"}, traits=Trait.RANDOM)
def top_p_sampling(
    g: Helper, x: Value, top_p: Value, threshold: Value | None, seeds: Value | None
) -> tuple[Value, Value]:
    """Draws a point below `top_p` in the cumulative sum of the sorted probabilities."""
    ranked, ids = top_k(g, x)
    point = _sample_uniform(g, g.vector([g.dim(x, 0), 1])) * g.cast(g.Reshape(top_p, [-1, 1]), FLOAT32)
    rank = g.Min(count_true(g, g.Less(g.CumSum(g.cast(ranked, FLOAT32), 1), point)), g.dim(x, 1) - 1)
    if threshold:  # a token below it gives way to the last one that reaches it
        reaching = count_true(g, g.LessOrEqual(g.Reshape(threshold, [-1, 1]), ranked))
        rank = g.Min(rank, g.Max(reaching - 1, 0))
    chosen = g.Unsqueeze(rank, [1])
    return g.GatherElements(ranked, chosen, axis=1), g.GatherElements(ids, chosen, axis=1)


@mapper("gumbel_softmax", traits=Trait.RANDOM)
def gumbel_softmax(
    g: Helper, x: Value, *, temperature: float = 1.0, hard: bool = False, axis: int = -1
) -> Value:
    if not x.rank:
        return g.constant(1, x.dtype)
    logits = x - g.cast(g.Log(_sample_exponential(g, g.dims(x))), x.dtype)
    return g.Hardmax(logits, axis=axis) if hard else g.Softmax(logits / temperature, axis=axis)


def _rrelu_traits(op: Op) -> Trait:
    return Trait.NONE if op.attrs.get("is_test") else Trait.RANDOM


@mapper("rrelu", traits=_rrelu_traits)
def rrelu(g: Helper, x: Value, *, lower: float = 1 / 8, upper: float = 1 / 3, is_test: bool = False) -> Value:
    if is_test:
        return g.LeakyRelu(x, alpha=(lower + upper) / 2)
    return g.Where(
        g.Less(x, 0), x * _sample(g, "RandomUniform", g.dims(x), x.dtype, low=lower, high=upper), x
    )


@mapper("poisson", traits=Trait.RANDOM)
def poisson(g: Helper, x: Value) -> Value:
    """The number of arrivals, at a rate of 1, within a time of x."""
    return g.cast(_count_arrivals(g, g.cast(x, FLOAT64), lambda wait: wait), x.dtype)


@mapper("binomial", traits=Trait.RANDOM)
def binomial(g: Helper, count: Value, prob: Value) -> Value:
    """The number of successes within `count` trials: the gaps between them are geometric."""
    rate = g.Abs(g.Log(1 - g.cast(prob, FLOAT64)))
    return _count_arrivals(g, g.cast(count, FLOAT64), lambda wait: g.Floor(wait / rate) + 1)


def _count_arrivals(g: Helper, limit: Value, gap: Callable[[Value], Value]) -> Value:
    """How many gaps, each a function of an exponential wait, fit in the limit."""

    def wait(iteration: Value, left: Value, count: Value) -> Step:
        left = left - gap(_sample_exponential(g, shape, FLOAT64))
        fits = g.And(g.GreaterOrEqual(left, 0), g.Less(left, math.inf))
        return Step([left, count + g.cast(fits, INT64)], condition=any_(g, fits))

    shape = g.dims(limit)
    return g.loop(wait, [limit, g.full(shape, 0, INT64)])[1]


@mapper("standard_gamma", traits=Trait.RANDOM)
def standard_gamma(g: Helper, x: Value) -> Value:
    return g.cast(_sample_gamma(g, x), x.dtype)


@mapper("dirichlet", traits=Trait.RANDOM)
def dirichlet(g: Helper, alpha: Value) -> Value:
    shares = g.Max(_sample_gamma(g, alpha), np.finfo(FLOAT64).tiny)
    return g.cast(shares / reduce(g, "ReduceSum", shares, [-1], keepdim=True), alpha.dtype)


def _sample_gamma(g: Helper, alpha: Value) -> Value:
    """Marsaglia and Tsang's rejection method for alpha + 1, scaled down to alpha. In float64."""

    def propose(iteration: Value, kept: Value, done: Value) -> Step:
        normal = _sample(g, "RandomNormal", shape, FLOAT64)
        root = normal / g.Sqrt(center * 9) + 1
        cube = root * root * root
        log_odds = normal * normal / 2 + center * (1 - cube + g.Log(cube))  # NaN if cube < 0, which rejects
        accepted = g.Less(-_sample_exponential(g, shape, FLOAT64), log_odds)
        finished = g.Or(done, accepted)
        return Step([g.Where(done, kept, center * cube), finished], condition=g.Not(all_(g, finished)))

    alpha, shape = g.cast(alpha, FLOAT64), g.dims(alpha)
    center = alpha + 2 / 3
    is_invalid = g.Not(g.And(g.Greater(alpha, 0), g.Less(alpha, math.inf)))
    drawn = g.loop(propose, [alpha, is_invalid])[0]
    return drawn * g.Exp(-_sample_exponential(g, shape, FLOAT64) / alpha)
