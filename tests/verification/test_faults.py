"""Faults convert_to_file in converted models are caught, and located."""

import numpy as np
import onnx
import paddle
import pytest
from onnx import helper

import paddle2onnx_py
from paddle2onnx_py.verification.onnx_graph import subgraphs
from tests.harness import N, floats
from tests.verification.planting import (
    FORMATS,
    MODELS,
    anonymize_nodes,
    append_to,
    change_weight,
    constant,
    convert_to_file,
    node_of,
    retype,
    run_verify,
    saved,
)

both_formats = pytest.mark.parametrize("form", FORMATS)


@pytest.fixture
def caught(tmp_path, capsys):
    """The report on a model with a fault, which must fail."""

    def check(model, plant, *flags):
        status, report = run_verify(capsys, model, convert_to_file(model, tmp_path / "m.onnx", plant), *flags)
        assert (status, report["verdict"]) == (3, "mismatch"), report["summary"]
        return report

    return check


@both_formats
@pytest.mark.parametrize("name", ["classifier", "encoder", "refiner"])
def test_a_sound_model_passes_on_two_sizes(form, name):
    report = paddle2onnx_py.convert(MODELS / form / name, verify=True).report
    assert report.passed
    assert report.runs[0].inputs != report.runs[1].inputs
    assert all(output.rel_error < 1e-5 for run in report.runs for output in run.outputs)


@both_formats
def test_a_changed_weight(form, caught):
    def nudge(weight):
        weight[3, 0, 1, 1] += 0.5
        return weight

    cause = caught(MODELS / form / "classifier", change_weight("conv2d_0", nudge))["cause"]
    assert (cause["kind"], cause["op"], cause["type"]) == ("fault", "conv2d_0", "conv2d")
    assert cause["layer"] == {"pir": "/Sequential/Conv2D/", "legacy": "conv2d_0"}[form]
    assert {"conv2d_0", "batch_norm_0"} <= set(cause["covers"])
    assert cause["operands"]["image"][:2] == [1, 3]
    assert cause["result"]["shape"][1] == 8 and cause["result"]["abs_error"] > 0.1


@both_formats
def test_a_changed_attribute(form, caught):
    def plant(graph):
        (pads,) = (attr for attr in node_of(graph, "conv2d_1").attribute if attr.name == "pads")
        pads.ints[:] = [0, 0, 0, 0]

    report = caught(MODELS / form / "classifier", plant)
    assert report["cause"]["op"] == "conv2d_1"
    assert "its shape is" in report["cause"]["problem"]
    assert [point["op"].rpartition("/")[2] for point in report["trace"] if point["is_cause"]] == ["conv2d_1"]


@both_formats
def test_an_output_of_the_wrong_rank(form, caught):
    def plant(graph):
        append_to(graph, node_of(graph, "softmax_0"), "Unsqueeze", constant(graph, "axes", np.array([0])))
        graph.output[0].type.tensor_type.ClearField("shape")

    cause = caught(MODELS / form / "classifier", plant)["cause"]
    assert (cause["op"], cause["problem"]) == (
        "softmax_0",
        "its shape is [1, 1, 10], and Paddle's is [1, 10]",
    )


def test_an_output_of_the_wrong_dtype(caught):
    def plant(graph):
        append_to(graph, node_of(graph, "softmax_0"), "Cast", to=onnx.TensorProto.FLOAT16)
        graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT16

    assert "its dtype is float16" in caught(MODELS / "pir" / "classifier", plant)["cause"]["problem"]


def test_an_extra_output(caught):
    report = caught(MODELS / "pir" / "classifier", lambda graph: graph.output.add(name="relu_0"))
    assert report["summary"] == "the ONNX model has 2 outputs, and Paddle's has 1"


def from_iteration(loop_op, op, first):
    """Add 1 to an op's result in a loop's body, from the iteration of this number on."""

    def plant(graph):
        body = subgraphs(node_of(graph, loop_op, "Loop"))["body"]
        late = [body.input[0].name, constant(graph, "first", np.array(first - 1))]
        body.node.insert(0, helper.make_node("GreaterOrEqual", late, ["is_late"]))
        body.node.insert(1, helper.make_node("Cast", ["is_late"], ["error"], to=onnx.TensorProto.FLOAT))
        append_to(body, node_of(body, op), "Add", "error")

    return plant


@both_formats
def test_a_wrong_op_in_a_loop_from_the_third_iteration(form, caught):
    cause = caught(MODELS / form / "refiner", from_iteration("while_0", "add_1", 3))["cause"]
    assert (cause["op"], cause["within"]) == ("add_1", ["iteration 3 of while_0"])


@both_formats
def test_an_endless_loop_meets_the_time_limit(form, caught):
    report = caught(MODELS / form / "refiner", from_iteration("while_0", "scale_0", 2), "--timeout", 2)
    assert "time limit of 2 s" in report["runs"][0]["problem"]
    assert (report["cause"]["op"], report["cause"]["within"]) == ("scale_0", ["iteration 2 of while_0"])


def test_a_loop_that_stops_early(caught):
    def plant(graph):
        node_of(graph, "while_0").input[0] = constant(graph, "most", np.array(1))

    cause = caught(MODELS / "pir" / "refiner", plant)["cause"]
    assert cause["op"] == "while_0" and "its number of iterations is 1," in cause["problem"]


@both_formats
def test_a_wrong_op_in_a_then_branch(form, caught):
    cause = caught(MODELS / form / "refiner", retype("scale_1", "Add"))["cause"]
    assert (cause["op"], cause["within"]) == ("scale_1", ["the then branch of if_0"])


def branching(limit):
    def function(x):
        return paddle.static.nn.cond(x.mean() < limit, lambda: paddle.tanh(x), lambda: paddle.sin(x) * 2)

    return function


@pytest.mark.parametrize("limit", [-1e6, 0.9, 1e6], ids=["always", "rarely", "never"])
def test_a_wrong_op_in_an_else_branch_however_seldom_it_is_taken(limit, tmp_path, caught):
    cause = caught(saved(tmp_path, branching(limit), floats(N, 50)), retype("sin_0", "Cos"))["cause"]
    assert (cause["op"], cause["within"]) == ("sin_0", ["the else branch of if_0"])


def test_generated_inputs_take_each_branch_of_a_foreign_file(tmp_path, caught):
    def plant(graph):
        retype("sin_0", "Cos")(graph)
        anonymize_nodes(graph)

    report = caught(saved(tmp_path, branching(0.9), floats(N, 50)), plant)
    assert [run["outputs"][0]["problem"] is None for run in report["runs"]] == [True, True, True, False]
    assert report["cause"] is None and "cannot be located" in report["notes"][0]


def nested_loops(x):
    rows = []
    i = paddle.zeros([], "int64")
    while i < 3:
        j = paddle.zeros([], "int64")
        while j < 2 + 3 * i:
            x = paddle.cos(x) if j % 2 == 0 else paddle.tanh(x) + x
            x = paddle.sin(x)
            j += 1
        rows.append(x)
        i += 1
    return paddle.stack(rows)


def test_nested_loops_with_a_list_and_a_branch(tmp_path, caught):
    model = saved(tmp_path, nested_loops, floats(N, 3), jit=True)
    cause = caught(model, from_iteration("while_1", "sin_0", 7))["cause"]
    assert (cause["op"], cause["within"]) == ("sin_0", ["iteration 3 of while_0", "iteration 7 of while_1"])
    within = caught(model, retype("tanh_0", "Erf"))["cause"]["within"]
    assert within == ["iteration 1 of while_0", "iteration 2 of while_1", "the else branch of if_0"]


def test_a_node_that_cannot_run(caught):
    report = caught(MODELS / "pir" / "classifier", change_weight("conv2d_1", lambda weight: weight[:, :5]))
    assert report["cause"]["op"] == "conv2d_1"
    assert "ONNX Runtime cannot run it" in report["cause"]["problem"]


def test_a_slight_fault_that_later_ops_enlarge(tmp_path, caught):
    model = saved(tmp_path, lambda x: paddle.sin(paddle.exp(x * 1.5 + 4)), floats(N, 50))
    cause = caught(model, change_weight("scale_0", lambda factor: factor * np.float32(1.0006)))["cause"]
    assert (cause["kind"], cause["op"]) == ("fault", "scale_0")


def test_rounding_that_accumulates_is_told_apart(tmp_path, capsys):
    def chaos(x):
        for _ in range(12):
            x = paddle.sin(x * 9)
        return x

    def plant(graph):  # one unit in the last place, as another correct kernel might give
        append_to(graph, node_of(graph, "sin_0"), "Mul", constant(graph, "ulp", np.float32(1 + 2**-23)))

    model = saved(tmp_path, chaos, floats(N, 50))
    file = convert_to_file(model, tmp_path / "m.onnx", plant)
    for flags, expected in ((), "passed"), (("--rtol", 0.01), "mismatch"):
        _, report = run_verify(capsys, model, file, *flags)
        assert (report["verdict"], report["cause"]["kind"]) == (expected, "rounding")
        assert "% of the values of fetch_name_0 are within the tolerance" in report["summary"]
