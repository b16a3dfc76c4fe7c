"""Faults that only some inputs, or only a part of an output, can show. Most are caught without op names."""

import numpy as np
import paddle
import pytest
from onnx import helper
from paddle import nn
from paddle.nn import functional as F

from paddle2onnx_py import VerificationError, convert, verify
from paddle2onnx_py.verification.agreement import measure_agreement
from paddle2onnx_py.verification.compare import Tolerance
from tests.harness import H, N, W, floats, ints
from tests.verification.planting import (
    anonymize_nodes,
    append_to,
    constant,
    convert_to_file,
    node_of,
    retype,
    saved,
)


def set_attributes(op, op_type=None, **attrs):
    """None removes an attribute."""

    def plant(graph):
        node = node_of(graph, op, op_type)
        kept = [attr for attr in node.attribute if attr.name not in attrs]
        node.ClearField("attribute")
        node.attribute.extend(
            [*kept, *(helper.make_attribute(*x) for x in attrs.items() if x[1] is not None)]
        )

    return plant


def set_operand(op, position, value, op_type=None):
    def plant(graph):
        node_of(graph, op, op_type).input[position] = constant(graph, "planted", value)

    return plant


def scale_scores(factor):
    def plant(graph):
        factors = np.float32([1] * 4 + [factor] * 20)
        append_to(graph, node_of(graph, "concat_0"), "Mul", constant(graph, "planted", factors))

    return plant


def boxes_and_scores(x):
    return paddle.concat([F.sigmoid(x[..., :4]) * 640, F.sigmoid(paddle.tanh(x[..., 4:]) - 5)], -1)


def pooled_words():
    table = nn.Embedding(5000, 4)
    return lambda ids: (table(ids) * (ids != 0).astype("float32").unsqueeze(-1)).sum(1)


def same_conv():
    return nn.Conv2D(3, 2, 3, stride=2, padding="SAME")


def causal_softmax(x):
    size = paddle.shape(x)[1]
    return F.softmax(x @ x.transpose([0, 2, 1]) / 1e3 + paddle.triu(paddle.full([size, size], -np.inf), 1))


def add_to_result(op, value):
    def plant(graph):
        append_to(graph, node_of(graph, op), "Add", constant(graph, "planted", np.float32(value)))

    return plant


def keep_first_rows(count):
    def plant(graph):
        bounds = (constant(graph, f"planted_{n}", np.int64([n])) for n in (0, count))
        append_to(graph, node_of(graph, "tanh_0"), "Slice", *bounds)

    return plant


IMAGE = floats(N, 3, H, W)
FAULTS = {
    "scores_zeroed": (boxes_and_scores, floats(N, 50, 24), scale_scores(0)),
    "scores_scaled": (boxes_and_scores, floats(N, 50, 24), scale_scores(1.1)),
    "sigmoid_in_its_tail": (lambda x: F.sigmoid(x - 18), IMAGE, retype("sigmoid_0", "Exp")),
    "ceil_mode": (
        lambda x: F.max_pool2d(x, 2, ceil_mode=True),
        IMAGE,
        set_attributes("pool2d_0", "MaxPool", pads=None),
    ),
    "same_padding": (same_conv, IMAGE, set_attributes("conv2d_0", "Conv", auto_pad=None, pads=[0, 0, 1, 1])),
    "padding_mask": (pooled_words, ints(N, W), set_operand("not_equal_0", 1, np.int64(-1), "Equal")),
    "hardmax": (F.softmax, floats(N, 2, H, W), retype("softmax_0", "Hardmax")),
    "random_node": (paddle.tanh, IMAGE, retype("tanh_0", "RandomUniformLike")),
    "relu6": (F.relu6, IMAGE, set_operand("relu6_0", 2, np.float32(1e30))),
    "epsilon": (lambda: nn.LayerNorm(32), floats(N, 32), set_attributes("layer_norm_0", epsilon=1e-6)),
    "nan": (paddle.tanh, IMAGE, add_to_result("tanh_0", np.nan)),
    "infinity": (paddle.tanh, IMAGE, add_to_result("tanh_0", np.inf)),
    "infinite_mask": (causal_softmax, floats(N, W, 4), set_operand("triu_0", 1, np.int64(2), "Trilu")),
    "beside_infinity": (
        lambda x: paddle.clip(paddle.log(F.relu(x)) * 3, -20, 20),
        IMAGE,
        retype("scale_0", "Div"),
    ),
    "rows_of_a_table": (lambda x: paddle.tanh(x).sum(0), floats(N, 4), keep_first_rows(16)),
}


@pytest.mark.parametrize(("function", "spec", "plant"), FAULTS.values(), ids=FAULTS)
def test_the_fault_is_caught_and_located(function, spec, plant, tmp_path):
    def plant_in_foreign_file(graph):
        plant(graph)
        anonymize_nodes(graph)

    model, file = saved(tmp_path, function, spec), tmp_path / "m.onnx"
    assert verify(model, convert_to_file(model, file, anonymize_nodes)).passed
    assert verify(model, convert_to_file(model, file, plant_in_foreign_file)).verdict == "mismatch"
    assert verify(model, convert_to_file(model, file, plant)).cause.kind == "fault"


def test_a_fault_that_the_outputs_hide_is_found_in_the_inner_tensors(tmp_path):
    model = saved(tmp_path, lambda x: x + 1e-6 * paddle.tanh(x), floats(N, 8))
    report = verify(model, convert_to_file(model, tmp_path / "m.onnx", retype("tanh_0", "Sin")))
    assert all(run.agrees for run in report.runs) and (report.verdict, report.cause.op) == (
        "mismatch",
        "tanh_0",
    )


def test_nan_does_not_agree_with_a_low_probability():
    background = np.full((1, 1, 4, 4), 0.1, np.float32)
    assert measure_agreement("map", background * np.nan, background, Tolerance(0.02), False).share == 0


def test_ties_may_come_in_any_order_when_the_keys_are_computed_twice(tmp_path):
    model = saved(tmp_path, lambda x: (x[:, 1] * 2, paddle.argsort(x[:, 1]) + 1), ints(N, 2))
    assert verify(model, convert_to_file(model, tmp_path / "m.onnx")).passed
    plant = set_attributes("argsort_0", "TopK", largest=1)
    assert verify(model, convert_to_file(model, tmp_path / "m.onnx", plant)).verdict == "mismatch"


def rare_loop(x):
    if x.mean() > 1e6:
        while x.sum() > 1:
            x = paddle.sin(x)
    return paddle.tanh(x)


@pytest.mark.parametrize("plant", [None, anonymize_nodes])
def test_a_pass_names_the_blocks_that_no_run_reached(plant, tmp_path):
    model = saved(tmp_path, rare_loop, floats(N, 8), jit=True)
    report = verify(model, convert_to_file(model, tmp_path / "m.onnx", plant))
    assert report.passed
    assert report.summary.endswith("no run reached the then branch of if_0, the body of while_0")


class LostWrite(nn.Layer):
    def forward(self, x):
        y = x * 2
        y[0][1] = 0
        return y


def test_a_write_that_the_saver_loses_is_found_by_running_the_layer():
    with pytest.raises(
        VerificationError, match="mismatch: Paddle saved a program that differs from the layer"
    ):
        convert(LostWrite(), input_spec=[paddle.static.InputSpec([2, 3])], verify=True)


def test_a_sound_layer_is_run_too():
    report = convert(nn.Linear(3, 2), input_spec=[paddle.static.InputSpec([None, 3])], verify=True).report
    assert report.summary.endswith("the layer itself gives the same outputs")
