"""The rknn target writes only what its compiler has, or else refuses."""

from pathlib import Path

import numpy as np
import pytest

from paddle2onnx_py import UnsupportedError, convert
from paddle2onnx_py.helper import Step
from tests.lowering.test_opsets import floats, ints, op
from tests.targets.fixed_shapes import build, lowered, op_types, weights

X = floats(1, 4, 6, 8)
MODELS = Path(__file__).parents[2] / "models" / "pir"


def quantized_conv(g, x):
    scale, zero = np.float32(0.05), np.int8(0)
    weight = g.DequantizeLinear(np.arange(16, dtype="int8").reshape(4, 4, 1, 1), scale, zero)
    return g.Conv(g.DequantizeLinear(g.QuantizeLinear(x, scale, zero), scale, zero), weight)


# A function of X, an op that it must then have, and one that it must not.
FORMS = {
    "or": (lambda g, x: g.Or(g.Less(x, 0), g.Greater(x, 1)), "And", "Or"),
    "squares": (op("ReduceSumSquare", [1]), "ReduceSum", "ReduceSumSquare"),
    "einsum": (lambda g, x: g.Einsum(x, x, equation="nchw,ncgw->nchg"), "MatMul", "Einsum"),
    "triangle": (op("Trilu"), "Where", "Trilu"),
    "cubic": (op("Resize", None, None, [1, 4, 9, 11], mode="cubic"), "Gather", "Resize"),
    "linear": (op("Resize", None, None, [1, 4, 9, 11], mode="linear"), "Resize", "Gather"),
    "negative pads": (op("Pad", [0, 0, -1, 2, 0, 0, 1, -3]), "Slice", "Gather"),
    "plain pads": (op("Pad", [0, 0, 1, 2, 0, 0, 1, 3]), "Pad", "Slice"),
    "quantized": (quantized_conv, "Round", "DequantizeLinear"),
    "large fill": (lambda g, x: x + g.full([40, 4, 6, 8], 2, x.dtype), "Add", "ConstantOfShape"),
    "constant output": (lambda g, x: [g.constant([3, 4]), g.Relu(x)], "Clip", "Identity"),
}


@pytest.mark.parametrize(("function", "present", "absent"), FORMS.values(), ids=FORMS)
def test_the_form_is_one_that_the_compiler_has(function, present, absent):
    found = op_types(lowered("rknn", function, X))
    assert present in found and absent not in found


def repeat(g, x):
    return g.Concat(x, -x, x, x, axis=0)


def padded_pool(size):
    return op("MaxPool", kernel_shape=[size, size], pads=[size // 2] * 4, strides=[1, 2])


def attend(g, x, keys, values):
    return g.MatMul(g.Softmax(g.MatMul(x, keys) * 0.5, axis=-1), values)


def mask_scores(g, x):
    return g.Where(g.cast(g.Relu(x), np.dtype(bool)), x, np.float32(-9))


def scale_queries(first):
    return lambda g, x: g.Softmax(g.MatMul(g.Transpose(first(x), perm=[0, 1, 3, 2]) * 0.3, x), axis=-1)


def join_strided_slices(shape, step):
    def function(g, x):
        x = g.Reshape(x, shape)
        return g.Concat(*(g.Slice(x, [i], [i + 2 * step], [-1], [step]) for i in (0, 1)), axis=1)

    return function


COMPUTED_ZERO = "Reshape Slice Clip Reshape"

# A function of X, and its ops.
OPTIMIZER_FAULTS = {
    "large window": (padded_pool(7), "Gather Gather MaxPool"),
    "small window": (padded_pool(5), "MaxPool"),
    "repeated reshape": (lambda g, x: repeat(g, g.flatten(x)), "Reshape Mul Max Max Concat"),
    "repeated input": (repeat, "Mul Concat"),
    "six axes": (lambda g, x: g.Unsqueeze(x, [0, 2]) * weights(6, 1), "Unsqueeze Reshape Mul Reshape"),
    "four axes": (lambda g, x: x * weights(6, 1), "Mul"),
    "square matrix": (lambda g, x: g.MatMul(weights(9, 6), g.MatMul(weights(6, 6), x)), "MatMul"),
    "low rank": (lambda g, x: g.MatMul(weights(9, 2), g.MatMul(weights(2, 6), x)), "MatMul MatMul"),
    "constant values": (
        lambda g, x: attend(g, x, g.Reshape(x, [1, 4, 8, 6]), weights(1, 4, 6, 8)),
        f"Reshape MatMul Mul Softmax {COMPUTED_ZERO} Add MatMul",
    ),
    "constant keys": (
        lambda g, x: attend(g, x, weights(1, 4, 8, 6), x),
        f"{COMPUTED_ZERO} Add MatMul Mul Softmax MatMul",
    ),
    "plain weights": (lambda g, x: attend(g, x, weights(8, 6), weights(6, 8)), "MatMul Mul Softmax MatMul"),
    "cast mask": (lambda g, x: g.Softmax(mask_scores(g, x), axis=-1), "Relu Equal Where Softmax"),
    "mask without softmax": (mask_scores, "Relu Cast Where"),
    "constant base": (lambda g, x: g.Pow(np.float32(3), x), "Mul Exp"),
    "base of zero": (lambda g, x: g.Pow(np.float32(0), g.Abs(x)), "Abs Pow"),
    "strided slices": (join_strided_slices([1, 2, 2, 6, 8], 2), "Reshape Slice Slice Max Concat"),
    "adjacent elements": (join_strided_slices([1, 2, 2, 6, 8], 1), "Reshape Slice Slice Concat"),
    "slices of four axes": (join_strided_slices([1, 2, 12, 8], 2), "Reshape Slice Slice Concat"),
    "queries scaled twice": (
        scale_queries(lambda x: x * weights(6, 8)),
        "Mul Transpose Mul Max MatMul Softmax",
    ),
    "queries scaled once": (scale_queries(lambda x: x * x), "Mul Transpose Mul MatMul Softmax"),
    "no softmax": (lambda g, x: g.MatMul(x, weights(1, 4, 8, 6)), "MatMul"),
}


@pytest.mark.parametrize(("function", "ops"), OPTIMIZER_FAULTS.values(), ids=OPTIMIZER_FAULTS)
def test_a_fault_is_avoided_only_where_it_occurs(function, ops):
    assert op_types(lowered("rknn", function, X)) == ops.split()


def conv(g, x, groups):
    return g.Conv(x, weights(4, 4 // groups, 1, 1), group=groups)


def shuffle(g, x, perm=(0, 2, 1, 3)):
    return g.Transpose(g.Reshape(x, [1, 2, 2, 48]), perm=perm)


def batch_norm(g, x):
    return g.BatchNormalization(x, *[abs(weights(4))] * 4)


def filters(g, x):
    return g.Reshape(x, [4, 4, 3, 4])


ONE_ROW = [0, 0, 1, 0, 0, 0, 0, 0]

# A function of X, and whether it needs a copy.
CONVOLUTIONS = {
    "shuffled groups": (lambda g, x: shuffle(g, conv(g, x, 2)), True),
    "shuffled after a batch norm": (lambda g, x: shuffle(g, batch_norm(g, conv(g, x, 2))), True),
    "shuffled after a Relu": (lambda g, x: shuffle(g, g.Relu(conv(g, x, 2))), False),
    "one shuffled group": (lambda g, x: shuffle(g, conv(g, x, 1)), False),
    "channels last": (lambda g, x: shuffle(g, conv(g, x, 2), (0, 3, 1, 2)), False),
    "gathered groups": (lambda g, x: g.Gather(conv(g, x, 2), [3, 0], axis=-3), True),
    "one gathered group": (lambda g, x: g.Gather(conv(g, x, 1), [3, 0], axis=1), False),
    "one channel": (lambda g, x: g.Gather(conv(g, x, 1), np.array(3), axis=1), True),
    "gathered rows": (lambda g, x: g.Gather(conv(g, x, 2), [3, 0], axis=2), False),
    "norm before computed weights": (lambda g, x: g.Conv(batch_norm(g, x), filters(g, x)), True),
    "norm after computed weights": (lambda g, x: batch_norm(g, g.Conv(x, filters(g, x))), True),
    "zero padding": (lambda g, x: conv(g, g.Transpose(g.Pad(x, ONE_ROW), perm=[0, 1, 3, 2]), 1), True),
    "edge padding": (lambda g, x: conv(g, g.Pad(x, ONE_ROW, mode="edge"), 1), False),
    "padding with ones": (lambda g, x: conv(g, g.Pad(x, ONE_ROW, np.float32(1)), 1), False),
    "computed weights alone": (lambda g, x: g.Conv(x, filters(g, x)), False),
    "norms around constant weights": (lambda g, x: batch_norm(g, conv(g, batch_norm(g, x), 1)), False),
}


@pytest.mark.parametrize(("function", "is_copied"), CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_a_copy_stops_a_wrong_fold_into_a_conv(function, is_copied):
    assert op_types(lowered("rknn", function, X)).count("Max") == is_copied


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("op_type", "number", "batch", "is_expanded"),
    [("Mul", 1, 2, True), ("Add", 0, 2, True), ("Mul", 3, 2, False), ("Mul", 1, 1, False)],
)
def test_a_neutral_constant_that_broadcasts_becomes_an_expand(op_type, number, batch, is_expanded, order):
    constant = np.full((batch, 4, 1, 1), number, "float32")
    model = lowered("rknn", lambda g, x: g.emit(op_type, *[constant, x][::order]), X)
    assert ("Expand" in op_types(model)) == is_expanded


@pytest.mark.parametrize(("rows", "copies"), [(5, 1), (1, 0)])
def test_gathers_of_different_shapes_read_different_tensors(rows, copies):
    def function(g, x, first, second):
        return [g.Gather(x, first), g.Gather(x, second)]

    model = lowered("rknn", function, floats(9, 3), ints(1, 2, low=0, high=9), ints(rows, 2, low=0, high=9))
    assert op_types(model).count("Max") == copies


def test_every_input_is_read():
    model = lowered("rknn", lambda g, ids, x: g.Relu(x), ints(2, 3), X)
    assert {"x0", "x1"} <= {name for node in model.graph.node for name in node.input}
    assert op_types(lowered("rknn", op("Relu"), X)) == ["Relu"]


@pytest.mark.parametrize(("read", "is_joined"), [([0], 0), ([0, 1], 0), ([1], 1), ([0, 2], 1), ([2], 1)])
def test_a_recurrent_op_skips_no_output(read, is_joined):
    def lstm(g, x):
        results = g.emit_many("LSTM", 3, x, weights(1, 16, 5), weights(1, 16, 4), hidden_size=4)
        return [results[i] for i in read]

    model = lowered("rknn", lstm, floats(7, 2, 5))
    assert all(model.graph.node[0].output) and op_types(model).count("Concat") == is_joined


REFUSED = {
    "only in the simulator": (op("Atan"), "its compiler has no Atan"),
    "no such op": (op("NonZero"), "its compiler has no NonZero"),
    "dilation": (op("MaxPool", kernel_shape=[2, 2], dilations=[2, 2]), "MaxPool with dilation"),
    "sizes": (lambda g, x: g.slice(x, 3, g.ArgMax(g.flatten(x))), "sizes do not depend on the data"),
}


@pytest.mark.parametrize(("function", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_gives_the_reason(function, reason):
    with pytest.raises(UnsupportedError, match=reason):
        build("rknn", function, [X])


def test_a_loop_is_refused():
    def function(g, x):
        return g.loop(lambda i, y: Step([g.Tanh(y)]), [x], g.ArgMax(g.flatten(x), keepdims=0))

    with pytest.raises(UnsupportedError, match="it has no loops"):
        build("rknn", function, [X])


def test_dynamic_sizes_are_refused():
    with pytest.raises(UnsupportedError, match="--input-shape"):
        convert(MODELS / "classifier", target="rknn")
