"""A Squeeze moves before a Pad only if the axes that it drops are not padded."""

import pytest

from tests.passes.graphs import assert_unchanged, optimized_ops
from tests.passes.patterns import ROWS, runtime, typed


def squeezed_pad(g, x, pads=(0, 0, 1, 0, 0, 2), pad_axes=None, axes=(1,), shape=("n", 1, 7)):
    """`x` has the shape of `ROWS` with an axis of size 1 between."""
    pads, axes = (g.vector(list(each)) if isinstance(each, tuple) else each for each in (pads, axes))
    y = typed(g, "Pad", [x, pads, *([None, g.vector(pad_axes)] if pad_axes else [])], shape)
    return typed(g, "Squeeze", [y, axes], ("n", 7))


def test_the_squeeze_cancels_an_unsqueeze_before_the_pad():
    assert optimized_ops(lambda g, x: squeezed_pad(g, g.Unsqueeze(x, [1])), ROWS) == {"Pad": 1}


NEAR_MISSES = {
    "padded_before": lambda g, x: squeezed_pad(g, x, (0, 1, 1, 0, 0, 2)),
    "padded_after": lambda g, x: squeezed_pad(g, x, (0, 0, 1, 0, 1, 2)),
    "pad_names_its_axes": lambda g, x: squeezed_pad(g, x, pad_axes=[0, 2, 1]),
    "pads_at_run_time": lambda g, x: squeezed_pad(g, x, runtime(g, [[0, 0, 1, 0, 0, 2]])),
    "axes_at_run_time": lambda g, x: squeezed_pad(g, x, axes=runtime(g, [1])),
    "unknown_rank": lambda g, x: squeezed_pad(g, x, shape=None),
}


@pytest.mark.parametrize("function", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_near_miss(function):
    assert_unchanged(function, ("n", "h", 4))
