"""The notation of the legacy tables, and the rules that compose an op from several."""

import numpy as np
import paddle
import pytest

from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.ir.program import Var, variables
from paddle2onnx_py.parser.legacy_ops import LegacyOp, translate

PADDLE_2_6 = 2_006_002


def var(dtype="float32", shape=None):
    return Var("v", np.dtype(dtype), shape)


def restate(op_type, inputs="X", outputs="Out", version=PADDLE_2_6, **attrs):
    """Slots are given as a dict, or by name alone."""
    inputs, outputs = (
        {name: [var()] for name in slots.split()} if isinstance(slots, str) else slots
        for slots in (inputs, outputs)
    )
    return translate(LegacyOp(op_type, inputs, outputs, attrs, version))


def test_an_attribute_that_pir_made_an_operand_becomes_a_constant():
    (op,) = restate("clip", min=0.0, max=6.0)
    assert [(bound.data.item(), bound.dtype) for bound in op.inputs[1:]] == [(0, "float64"), (6, "float64")]
    assert op.attrs == {}
    (op,) = restate("squeeze2", outputs="Out XShape")
    assert (op.inputs[1].shape, op.inputs[1].dtype, op.unparsed) == ((0,), "int64", ())


def test_tensors_override_the_attribute_in_paddles_order():
    parts, whole = [var(), var()], var()
    (op,) = restate("reshape2", {"X": [var()], "Shape": [whole], "ShapeTensor": parts}, shape=[2, 3])
    assert (op.inputs[1], op.unparsed, op.attrs) == (parts, (), {})
    inputs = {"Input": [var()], "StartsTensor": [whole], "StartsTensorList": parts, "EndsTensorList": parts}
    (op,) = restate("slice", inputs, axes=[0, 1], starts=[], ends=[])
    assert op.inputs[1:] == [whole, parts]


def test_a_run_time_attribute_is_an_operand_or_unsupported():
    axes = [var("int64")]
    assert restate("reduce_sum", dim=axes)[0].inputs[1] == axes
    (op,) = restate("reduce_any", dim=axes)
    assert op.unparsed == ("a tensor as attribute axis",)


def test_fusion_attributes_are_dropped_only_without_an_effect():
    idle = {"fuse_relu": False, "Scale_weights": [1.0], "Filter0_threshold": [0.5], "use_cudnn": True}
    (op,) = restate("conv2d", "Input Filter", "Output", **idle)
    assert not idle.keys() & op.attrs.keys()
    ops = restate("conv2d", "Input Filter Bias", "Output", fuse_activation="relu")
    assert [op.type for op in ops] == ["reshape", "conv2d", "add", "relu"]
    (op,) = restate("conv2d", "Input Filter", "Output", fuse_activation="unknown", novel=1)
    assert (op.attrs["fuse_activation"], op.attrs["novel"]) == ("unknown", 1)


def test_slots_without_a_place_are_reported():
    (op,) = restate("relu", {"X": [var(), var()]}, "Out Extra")
    assert op.unparsed == ("input X", "output Extra")


def test_an_op_without_a_rule_stays_as_it_is():
    one, several, out = var(), [var(), var()], var()
    (op,) = restate("my_op", {"B": [one], "A": several}, {"Y": [out]}, scale_x=1.0, op_role=0)
    assert (op.type, op.inputs, op.outputs, op.attrs) == ("my_op", [one, several], [out], {"scale_x": 1.0})


def test_the_legacy_op_and_the_table_are_left_unchanged():
    legacy = LegacyOp("conv2d", {"Input": [var()], "Filter": [var()]}, {"Output": [var()]}, {}, 0)
    translate(legacy)[0].attrs["strides"].append(9)
    assert translate(legacy)[0].attrs["strides"] == [1, 1]
    assert (list(legacy.inputs), legacy.attrs) == (["Input", "Filter"], {})


def test_an_unknown_element_type_is_refused():
    with pytest.raises(UnsupportedError, match="element type 25"):
        restate("cast", in_dtype=5, out_dtype=25)


@pytest.mark.parametrize(
    ("op_type", "inputs", "saved", "expected"),
    [
        ("conv3d", "Input Filter", {"data_format": "AnyLayout"}, {"data_format": "NCDHW"}),
        ("pool2d", "X", {"ksize": [2, 2]}, {"exclusive": True, "padding_algorithm": "EXPLICIT"}),
        ("softmax", "X", {"is_test": 1}, {"axis": -1, "is_test": True}),
        ("dropout", "X", {"is_test": False}, {"is_test": True, "mode": "downgrade_in_infer"}),
        ("fill_constant", "", {"value": 0.0, "str_value": "-inf"}, {"value": -np.inf}),
        ("assign_value", "", {"dtype": 2, "int32_values": [4], "fp32_values": []}, {"values": [4]}),
        ("reduce_amax", "X", {"dim": [0], "reduce_all": True}, {"axis": [], "keepdim": False}),
        ("reduce_prod", "X", {"dim": [0], "reduce_all": True}, {"reduce_all": True}),
        ("arg_max", "X", {"axis": 1, "dtype": -1}, {"dtype": np.int64, "flatten": False}),
        ("elementwise_add", "X Y", {"axis": 1}, {"axis": 1}),
        ("nearest_interp", "X", {"scale": 2.0}, {"scale": [2.0, 2.0], "first_version": True}),
        ("bilinear_interp", "X", {"scale": 0.0}, {"scale": [], "interp_method": "bilinear"}),
        ("quantize_linear", "X Scale", {"bit_length": 4}, {"qmin": -8, "qmax": 7}),
        ("relu6", "X", {"threshold": 2.0}, {"threshold": 2.0}),
        ("unique", "X", {"dtype": 2}, {"first_seen_order": True}),
    ],
)
def test_old_forms_of_ops(op_type, inputs, saved, expected):
    (op,) = restate(op_type, inputs, **saved)
    assert {name: op.attrs[name] for name in expected} == expected


@pytest.mark.parametrize(("version", "half_away"), [(0, True), (3_000_000, True), (3_001_001, False)])
def test_ties_round_as_in_the_paddle_that_saved_them(version, half_away):
    assert restate("round", version=version)[0].attrs.get("half_away", False) is half_away


@pytest.mark.parametrize(
    ("op_type", "inputs", "declared", "expected"),
    [
        ("shape", "Input", "int32", "shape"),
        ("shape", "Input", "int64", "shape64"),
        ("elementwise_div", "X Y", "int64", "trunc_divide"),
        ("elementwise_div", "X Y", "float32", "divide"),
    ],
)
def test_the_declared_type_tells_versions_apart(op_type, inputs, declared, expected):
    assert restate(op_type, inputs, {"Out": [var(declared)]})[0].type == expected


def evaluate(ops, values):
    """Run PIR ops in Paddle. Each entry takes the operands, then the attributes by name."""
    kernels = paddle._C_ops
    cpu = paddle.CPUPlace()
    run = {
        "all": lambda x, axis, keepdim: kernels.all(x, axis, keepdim),
        "any": lambda x, axis, keepdim: kernels.any(x, axis, keepdim),
        "cast": lambda x, dtype: x.astype(dtype.name),
        "channel_shuffle": lambda x, groups, data_format: kernels.channel_shuffle(x, groups, data_format),
        "embedding": lambda x, w, padding_idx, sparse: kernels.embedding(x, w, padding_idx, sparse),
        "flatten": lambda x, start_axis, stop_axis: kernels.flatten(x, start_axis, stop_axis),
        "full_like": lambda x, value, dtype: kernels.full_like(x, value, x.dtype, cpu).astype(dtype.name),
        "matmul": lambda x, y, transpose_x, transpose_y: kernels.matmul(x, y, transpose_x, transpose_y),
        "matmul_with_flatten": lambda x, y, x_num_col_dims, y_num_col_dims: x.flatten(x_num_col_dims) @ y,
        "pad3d": lambda x, pads, mode, pad_value, data_format: kernels.pad3d(
            x, pads.tolist(), mode, pad_value, data_format
        ),
        "scale": lambda x, scale, bias, bias_after_scale: kernels.scale(x, scale, bias, bias_after_scale),
        "set_value_with_tensor": lambda *operands, axes, decrease_axes, none_axes: (
            kernels.set_value_with_tensor(*operands, axes, decrease_axes, none_axes)
        ),
        "strided_slice": lambda x, *bounds, axes, old_bounds: kernels.strided_slice(
            x, axes, *(b.tolist() for b in bounds)
        ),
        "reshape": lambda x, shape: kernels.reshape(x, shape.tolist()),
        "squeeze": lambda x, axes: kernels.squeeze(x, axes.tolist()),
        "unsqueeze": lambda x, axes: kernels.unsqueeze(x, axes.tolist()),
    }

    def look_up(operand):
        if isinstance(operand, list):
            return [look_up(part) for part in operand]
        return values[operand] if operand.data is None else paddle.to_tensor(operand.data)

    for op in ops:
        assert not op.unparsed
        kernel = run.get(op.type) or getattr(kernels, op.type)
        (result,) = variables(op.outputs)
        values[result] = kernel(*map(look_up, op.inputs), **op.attrs)
    return values[result].numpy()


def ramp(*shape):
    return np.arange(np.prod(shape), dtype="float32").reshape(shape) - 2


CUBE, IMAGE, TABLE = ramp(2, 3, 4), ramp(1, 2, 3, 4), ramp(4, 2)
STEP = {"axes": [0], "starts": [1], "ends": [2], "strides": [1], "decrease_axis": [0]}

COMPOSED = [
    ("flatten2", {"X": CUBE}, {"axis": 0}, CUBE.reshape(1, 24)),
    ("flatten2", {"X": CUBE}, {}, CUBE.reshape(2, 12)),
    ("flatten", {"X": CUBE}, {"axis": 2}, CUBE.reshape(6, 4)),
    ("flatten", {"X": CUBE}, {"axis": 3}, CUBE.reshape(24, 1)),
    ("expand_as", {"X": TABLE, "target_tensor": ramp(8, 6)}, {}, np.tile(TABLE, (2, 3))),
    ("crop", {"X": TABLE, "Y": ramp(2, 1)}, {"offsets": [1, 1]}, TABLE[1:3, 1:]),
    ("strided_slice", {"Input": TABLE}, STEP, TABLE[1]),
    ("strided_slice", {"Input": ramp(4)}, STEP, ramp(4)[1:2]),
    ("one_hot", {"X": np.array([[2], [0]])}, {"depth": 3}, np.eye(3, dtype="float32")[[2, 0]]),
    ("lookup_table", {"W": TABLE, "Ids": np.array([[3], [1]])}, {}, TABLE[[3, 1]]),
    ("isinf", {"X": np.float32([[1, np.inf]])}, {}, np.array([True])),
    ("isfinite", {"X": np.float32([[1, np.inf]])}, {}, np.array([False])),
    (
        "pow",
        {"X": TABLE.astype("float64"), "FactorTensor": np.float32([2])},
        {},
        TABLE.astype("float64") ** 2,
    ),
    ("elementwise_div", {"X": np.array([7, -7]), "Y": np.array([2, 2])}, {}, np.array([3, -3])),
    ("matmul", {"X": TABLE, "Y": TABLE}, {"transpose_Y": True, "alpha": 0.5}, TABLE @ TABLE.T / 2),
    (
        "matmul",
        {"X": ramp(3), "Y": ramp(2)},
        {"transpose_X": True, "transpose_Y": True},
        np.outer(ramp(3), ramp(2)),
    ),
    (
        "fc",
        {"Input": CUBE, "W": TABLE, "Bias": ramp(2)},
        {"in_num_col_dims": 2, "activation_type": "relu"},
        np.maximum(CUBE @ TABLE + ramp(2), 0),
    ),
    ("shuffle_channel", {"X": ramp(1, 6, 1, 1)}, {"group": 2}, ramp(1, 6, 1, 1)[:, [0, 3, 1, 4, 2, 5]]),
    (
        "pad2d",
        {"X": IMAGE},
        {"paddings": [1, 0, 2, 3], "mode": "edge"},
        np.pad(IMAGE, [(0, 0), (0, 0), (1, 0), (2, 3)], "edge"),
    ),
    (
        "pad2d",
        {"X": IMAGE, "Paddings": np.int32([1, 0, 2, 3])},
        {"paddings": [0] * 4, "pad_value": 7.0, "data_format": "NHWC"},
        np.pad(IMAGE, [(0, 0), (1, 0), (2, 3), (0, 0)], constant_values=7),
    ),
    (
        "pad_constant_like",
        {"X": ramp(5, 4), "Y": TABLE},
        {"pad_value": 7.0},
        np.pad(TABLE, [(0, 1), (0, 2)], constant_values=7),
    ),
]


@pytest.mark.parametrize(("op_type", "feeds", "attrs", "expected"), COMPOSED, ids=[c[0] for c in COMPOSED])
def test_a_composed_op_keeps_its_meaning(op_type, feeds, attrs, expected):
    inputs = {slot: [var(array.dtype, array.shape)] for slot, array in feeds.items()}
    out = var(expected.dtype)
    ops = restate(op_type, inputs, {"Out": [out]}, **attrs)
    assert ops[-1].outputs[0] is out
    actual = evaluate(ops, {inputs[slot][0]: paddle.to_tensor(array) for slot, array in feeds.items()})
    np.testing.assert_array_equal(actual, expected, strict=True)
