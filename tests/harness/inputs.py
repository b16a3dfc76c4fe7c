"""What a test model is fed. Every model runs twice, on different values and dynamic sizes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

RUNS = (0, 1)


class Axis(NamedTuple):
    """A dynamic axis, and its size in each run. Inputs that use the same one agree in size."""

    first: int
    second: int


N, M, H, W = Axis(3, 2), Axis(4, 5), Axis(8, 11), Axis(9, 6)


@dataclass(frozen=True)
class Input:
    dtype: str
    shape: list[int]  # as declared to Paddle: -1 is dynamic
    draw: Callable[[np.random.RandomState, int], np.ndarray]  # the contents in a run
    lengths: tuple[tuple[int, ...], ...] = ()  # in each run, of the sequences of an input with a LoD


def floats(*shape, low=-2.0, high=2.0, dtype="float32"):
    return _random(shape, dtype, lambda random, size: random.uniform(low, high, size))


def ints(*shape, low=0, high=10, dtype="int64"):
    """Integers from `low` up to, but not including, `high`."""
    return _random(shape, dtype, lambda random, size: random.randint(low, high, size, "int64"))


def bools(*shape):
    return ints(*shape, high=2, dtype="bool")


def array(first, second=None, *, dtype=None):
    """Given contents, with others for the second run if wanted; axes on which the two differ are dynamic.

    Python floats are taken as float32.
    """
    if dtype is None:
        dtype = np.asarray(first).dtype.name
        if dtype == "float64" and not isinstance(first, np.ndarray):
            dtype = "float32"
    runs = [np.array(contents, dtype, order="C") for contents in (first, first if second is None else second)]
    shape = [a if a == b else -1 for a, b in zip(runs[0].shape, runs[1].shape, strict=True)]
    return Input(dtype, shape, lambda random, run: runs[run])


def sequences(make, *shape, lengths=((3, 1, 4), (2, 5)), **options):
    """The rows of several sequences, as `floats` or `ints` makes them. Only the legacy format has a LoD."""
    return replace(make(Axis(*map(sum, lengths)), *shape, **options), lengths=lengths)


def _random(shape, dtype, sample):
    def draw(random, run):
        return np.asarray(
            sample(random, [dim[run] if isinstance(dim, Axis) else dim for dim in shape]), dtype
        )

    return Input(dtype, [-1 if isinstance(dim, Axis) else dim for dim in shape], draw)
