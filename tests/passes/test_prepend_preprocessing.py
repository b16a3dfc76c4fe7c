"""A graph that takes pixels gives the same answers, and its first convolution takes what it can."""

import numpy as np
import pytest

from paddle2onnx_py import passes
from paddle2onnx_py.passes.prepend_preprocessing import prepend_preprocessing
from paddle2onnx_py.preprocessing.preparation import Preparation
from paddle2onnx_py.preprocessing.steps import Normalize, to_bgr
from tests.passes.graphs import ALL_FUSIONS, assert_equal_results, build, op_counts, session, weights

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 3), np.uint8)
NORMALIZE = Normalize(scale=1 / 255, mean=[0.2, 0.5, 0.7], std=[0.2, 0.3, 0.4])


def conv(g, x, pad=0, group=1):
    return g.Conv(x, weights(6, 3 // group, 3, 3), pads=[pad] * 4, group=group)


GRAPHS = {  # each with the nodes that are left to normalize the pixels, and whether a Gather swaps them
    "convolution": (conv, {}, False),
    "padded": (lambda g, x: conv(g, x, pad=1), {"Add": 1}, False),
    "groups": (lambda g, x: conv(g, x, group=3), None, True),
    "filters_from_the_image": (lambda g, x: g.Conv(x, x), None, True),
    "read_twice": (lambda g, x: [conv(g, x), g.Abs(x)], None, True),
    "returned": (lambda g, x: [conv(g, x), x], None, True),
    "no_convolution": (lambda g, x: g.Max(x, weights(3, 1, 1)), None, True),
}


@pytest.mark.parametrize("is_bgr", [False, True])
@pytest.mark.parametrize(("function", "left", "has_gather"), GRAPHS.values(), ids=GRAPHS)
def test_pixels_give_the_same_answers(function, left, has_gather, is_bgr):
    preparation = Preparation("x0", 1, [*[to_bgr] * is_bgr, NORMALIZE])
    plain, graph = (build(function, (2, 3, 5, 6), optimize=False) for _ in range(2))
    prepend_preprocessing(graph, 0, preparation)
    passes.optimize(graph, ALL_FUSIONS)
    counts = op_counts(graph)
    assert ("Gather" in counts) == (has_gather and is_bgr)
    assert left is None or counts == {"Cast": 1, "Transpose": 1, "Conv": 1, **left}
    wanted = session(plain).run(None, {"x0": preparation.to_input(PIXELS)})
    assert_equal_results(session(graph).run(None, {"x0": PIXELS}), wanted)
