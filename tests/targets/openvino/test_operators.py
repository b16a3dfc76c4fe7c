"""The ops that OpenVINO rejects or gets wrong, and those that are refused."""

import numpy as np
import pytest

from paddle2onnx_py import UnsupportedError
from paddle2onnx_py.ir.dtypes import FLOAT32, INT32, UINT8
from tests.lowering.test_opsets import floats, ints, op
from tests.targets.openvino.graphs import build, find, op_types, rewritten


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(
    ("op_type", "reference"), [("Div", lambda x, y: (x - np.fmod(x, y)) // y), ("Mod", np.mod)]
)
def test_integers_are_divided_exactly(op_type, reference, dtype):
    largest = np.iinfo(dtype).max
    x = np.concatenate([ints(500, low=-largest, high=largest), [0, 6, -6, largest]]).astype(dtype)
    y = np.concatenate([ints(250, low=1, high=9), ints(250, low=-largest, high=-1), [3, 3, 3, 1]]).astype(
        dtype
    )
    assert "Round" in op_types(rewritten(op(op_type), x, y, expected=[reference(x, y)]))


@pytest.mark.parametrize(
    ("function", "kept"),
    [
        (lambda g, x: g.dim(x, 0) / 2, "Div"),
        (lambda g, x: g.ReduceSum(g.cast(g.Greater(x, 0), INT32)), "ReduceSum"),
        (op("MatMul", ints(3, 2)), "MatMul"),
    ],
    ids=["a size", "a count", "two columns"],
)
def test_other_integer_ops_stay(function, kept):
    assert op_types(rewritten(function, ints(5, 3)))[-1] == kept


@pytest.mark.parametrize(
    "function",
    [op("ReduceSum", [1]), op("ReduceProd", [1], keepdims=0), op("Size"), op("MatMul", ints(3, 1))],
    ids=["sum", "product", "size", "dot product"],
)
def test_integers_are_reduced_in_integers(function):
    assert not {"MatMul", "ReduceProd", "ReduceSum", "Size"} & set(op_types(rewritten(function, ints(5, 3))))


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(("axis", "count"), [(0, 1), (0, 4), (1, 5), (1, 9)])
def test_top_k_orders_ties_by_keys_that_have_none(axis, count, largest):
    function = op("TopK", [count], outputs=2, axis=axis, largest=largest)
    graph = rewritten(function, ints(7, 9, low=0, high=3, dtype="float32"))
    first = find(graph, "TopK")
    assert first.outputs[1] not in graph.outputs
    assert op_types(graph).count("TopK") == (3 if count == 9 else 4)


def test_top_k_stays_if_only_its_values_are_used():
    assert op_types(rewritten(lambda g, x: g.emit_many("TopK", 2, x, [2])[0], floats(2, 5))) == ["TopK"]


@pytest.mark.parametrize("delta", [2, -2])
@pytest.mark.parametrize("limit", [5, -5])
def test_a_range_has_its_limit_clamped(limit, delta):
    arrays = np.array(limit), np.array(delta)
    assert "Where" in op_types(rewritten(lambda g, end, step: g.Range(0, end, step), *arrays))
    constant_step = rewritten(lambda g, end: g.Range(0, end, delta), arrays[0])
    assert op_types(constant_step) == ["Max" if delta > 0 else "Min", "Range"]


def test_a_range_up_to_a_size_stays():
    assert "Max" not in op_types(rewritten(lambda g, x: g.arange(g.dim(x, 0)), floats(3)))


@pytest.mark.parametrize(("shape", "is_expanded"), [((5, 3), True), ((1, 5, 3), True), ((4, 2, 5, 3), False)])
def test_an_input_is_broadcast_against_a_stack_of_weights(shape, is_expanded):
    assert ("Expand" in op_types(rewritten(op("MatMul", floats(2, 3, 4)), floats(*shape)))) == is_expanded


@pytest.mark.parametrize("width", [2, 4])
def test_the_data_are_trimmed_to_the_indices(width):
    graph = rewritten(op("GatherElements"), floats(3, 4), ints(5, width, low=0, high=3))
    assert ("Gather" in op_types(graph)) == (width < 4)


def test_a_reshape_shows_its_static_sizes():
    def function(g, x, shape):
        return g.refine_shape(g.Reshape(x, g.Reshape(shape, [2])), [None, 4])

    assert find(rewritten(function, floats(8), np.array([2, 4])), "Concat").inputs[1].array() == [4]


def test_boxes_show_their_four_coordinates():
    def function(g, boxes, scores):
        return g.NonMaxSuppression(g.Abs(boxes), scores, [3], [0.5])

    reshape = find(rewritten(function, floats(1, 5, 4), floats(1, 2, 5)), "Reshape")
    assert reshape.inputs[1].array().tolist() == [0, 0, 4]


@pytest.mark.parametrize(
    ("op_type", "dtype", "is_native"),
    [
        ("RandomUniformLike", "float32", True),
        ("RandomUniformLike", "float64", False),
        ("RandomNormalLike", "float32", False),
    ],
)
def test_only_uniform_float32_numbers_come_from_the_runtime(op_type, dtype, is_native):
    assert (op_type in op_types(build(op(op_type), [floats(3, dtype=dtype)]))) == is_native


REFUSED = {
    "rank of its result": (lambda g, x: g.Squeeze(x), [floats(1, 3)]),
    "size of its filter": (lambda g, x, w: g.Conv(x, w), [floats(1, 2, 4, 4), floats(3, 2, 1, 1)]),
    "more than 32 bits": (lambda g, x: x + 2**40, [ints(3)]),
    "shifts unsigned": (op("BitShift", 1, direction="RIGHT"), [ints(3, low=0, dtype="uint32")]),
    "no kernel for Det": (op("Det"), [floats(2, 3, 3)]),
    "DFT in float64": (op("DFT"), [floats(1, 4, 2, dtype="float64")]),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_refusal_gives_its_reason(reason):
    with pytest.raises(UnsupportedError, match=reason):
        build(*REFUSED[reason])


def test_a_large_bound_and_a_narrow_shift_are_not_refused():
    rewritten(
        lambda g, x: [g.Min(x, 2**40), g.BitShift(g.cast(x, UINT8), 1, direction="RIGHT")], ints(3, low=0)
    )


@pytest.mark.parametrize("is_size", [True, False])
def test_a_ratio_of_sizes_is_divided_in_two_steps(is_size):
    def function(g, x):
        return g.Div(61.0, g.cast(g.dim(x, 0), FLOAT32) if is_size else x)

    assert ("Round" in op_types(rewritten(function, floats(122)))) == is_size


@pytest.mark.parametrize("op_type", ["Greater", "GreaterOrEqual"])
def test_floats_are_compared_with_less(op_type):
    x = np.array([0, 1, 2, np.nan], "float32")
    assert op_types(rewritten(op(op_type), x, np.ones_like(x))) == [op_type.replace("Greater", "Less")]
