"""What passes, what is inconclusive, and what is neither the converter's fault nor a mismatch."""

import cProfile
import json
import pstats
import re

import numpy as np
import paddle
import pytest

import paddle2onnx_py
from paddle2onnx_py import VerificationError, convert
from paddle2onnx_py.verification.compare import (
    Tolerance,
    align_ties,
    compare,
    explain_uninformative,
    has_same_rows,
)
from tests.harness import N, floats, ints
from tests.verification.planting import (
    FORMATS,
    MODELS,
    anonymize_nodes,
    append_to,
    constant,
    convert_to_file,
    node_of,
    retype,
    saved,
)

USUAL = Tolerance(1e-3)


def verified(model, folder, plant=None, **keywords):
    return paddle2onnx_py.verify(model, convert_to_file(model, folder / "m.onnx", plant), **keywords)


@pytest.mark.parametrize(
    ("finish", "reason"),
    [
        (lambda y: paddle.masked_select(y, y > 5), "empty"),
        (lambda y: paddle.clip(y, 3, 4), "constant"),
        (lambda y: paddle.sqrt(y - 5), "not finite"),
        (lambda y: y + paddle.randn([8]), "random"),
    ],
)
def test_uninformative_outputs_are_not_taken_as_proof(finish, reason, tmp_path):
    model = saved(tmp_path, lambda x: finish(paddle.tanh(x)), floats(N, 8))
    sound = verified(model, tmp_path)
    assert sound.passed and f"the outputs are {reason}, but the tensors before them match" in sound.summary
    assert verified(model, tmp_path, retype("tanh_0", "Sin")).cause.op == "tanh_0"
    assert verified(model, tmp_path, anonymize_nodes).verdict == "inconclusive"


def test_a_model_with_nothing_before_its_randomness_is_inconclusive(tmp_path):
    model = saved(tmp_path, lambda x: paddle.tanh(x + paddle.randn([8])), floats(N, 8))
    with pytest.raises(VerificationError, match="inconclusive: the outputs are random") as caught:
        convert(model, verify=True)
    assert "passed" not in json.dumps(caught.value.report.to_dict())


def test_a_near_tie_is_no_mismatch(tmp_path):
    def plant(graph):
        append_to(graph, node_of(graph, "abs_0"), "Mul", constant(graph, "ulp", np.float32(1 - 2**-23)))

    model = saved(tmp_path, lambda x: paddle.floor(paddle.abs(x)) + x, floats(4))
    report = verified(model, tmp_path, plant, feeds=[{"x0": [0.5, 2, 3.5, 7]}])
    assert (report.verdict, report.cause.kind, report.cause.op) == ("passed", "tie", "floor_0")


def test_the_rounding_of_a_long_sum_is_not_blamed(tmp_path):
    def amplified_mean(x):
        return paddle.sin(paddle.nn.functional.adaptive_avg_pool2d(x, 1) * 300)

    model = saved(tmp_path, amplified_mean, floats(1, 2, 256, 256))
    report = verified(model, tmp_path, feeds=[{"x0": np.full((1, 2, 256, 256), 0.7)}])
    assert not report.runs[0].agrees and report.cause.kind == "rounding"


def test_a_model_that_needs_positive_inputs_gets_them(tmp_path):
    report = verified(
        saved(tmp_path, lambda x: paddle.log(x).sum(1), floats(N, 40)), tmp_path, anonymize_nodes
    )
    assert report.passed


def test_an_older_meaning_of_an_op_is_no_mismatch(tmp_path):
    """Paddle 3.0 rounded halves away from zero."""
    model = saved(tmp_path, paddle.round, floats(4))
    document = json.loads(model.read_bytes())
    document["base_code"]["version"] = 1
    model.write_text(json.dumps(document))
    for plant in (None, anonymize_nodes):
        report = verified(model, tmp_path, plant, feeds=[{"x0": [0.5, 1.5, 2.5, 7]}])
        assert report.verdict == "inconclusive" and "--paddle-python" in report.summary


def test_a_model_that_paddle_cannot_run(tmp_path):
    model = saved(tmp_path, lambda x: x[x == 0.25].reshape([1009]), floats(N))
    report = verified(model, tmp_path)
    assert report.verdict == "inconclusive"
    assert re.match("Paddle cannot run this model: .*1009.* give it inputs with --feed", report.summary)
    assert verified(model, tmp_path, feeds=[{"x0": [0.25] * 1009}]).verdict != "mismatch"


@pytest.mark.parametrize("form", FORMATS)
def test_deployment_options_verify(form):
    model = MODELS / form / "classifier"
    start, stop = {"pir": ("relu_0", "hardswish_0"), "legacy": ("relu_0.tmp_0", "hardswish_0.tmp_0")}[form]
    done = convert(
        model,
        inputs=[start],
        outputs=[stop],
        input_shapes={start: "3,8,10,width"},
        rename={start: "features"},
        set_weights={"conv2d_1.w_0": lambda old: np.random.default_rng().permutation(old)},
        verify=True,
    )
    first, second, _ = (run.inputs["features"] for run in done.report.runs)
    assert first[:3] == second[:3] == (3, 8, 10) and first[3] != second[3]


@pytest.mark.parametrize("option", ["fp16", "fp16_io"])
def test_float16_gets_its_own_tolerance(option, tmp_path):
    model, file = MODELS / "pir" / "classifier", tmp_path / "m.onnx"
    assert convert(model, file, verify=True, **{option: True}).report.rtol == 0.02
    strict = paddle2onnx_py.verify(model, file, rtol=1e-6)
    assert (strict.verdict, strict.cause.kind) == ("mismatch", "rounding")


DETECTIONS = np.array(
    [[1, 0.9, 10, 10, 50, 50], [2, 0.5, 20, 20, 90, 70], [7, 0.5, 0, 5, 300, 400], [1, 0.25, 4, 4, 8, 8]],
    "f4",
)


@pytest.mark.parametrize(
    ("order", "agrees"), [([0, 2, 1, 3], True), ([1, 0, 2, 3], False), ([0, 1, 1, 3], False)]
)
def test_detections_may_differ_only_in_the_order_of_ties(order, agrees):
    for split in (lambda rows: [rows], lambda rows: [rows[:, 0].astype(int), rows[:, 1], rows[:, 2:]]):
        untied = align_ties(split(DETECTIONS[order]), split(DETECTIONS), USUAL)
        assert all(map(np.array_equal, untied, split(DETECTIONS))) == agrees


def test_proposals_have_no_scores_and_may_come_in_any_order():
    boxes = DETECTIONS[:, 2:]
    assert has_same_rows(boxes[::-1], boxes, USUAL)
    assert not has_same_rows(boxes[[0, 1, 1, 3]], boxes, USUAL)


def test_large_values_do_not_hide_errors_in_small_ones():
    assert compare("y", DETECTIONS + np.float32([0, 0.02, 0, 0, 0, 0]), DETECTIONS, USUAL).problem
    masked = np.float32([0.5, -0.5, -1e9])
    assert compare("y", masked * np.float32([1, 2, 1]), masked, USUAL).problem


@pytest.mark.parametrize(
    ("got", "want", "agrees"),
    [
        ([np.nan, np.inf, 1.0], [np.nan, np.inf, 1.0], True),
        ([np.nan, 1.0], [1.0, 1.0], False),
        ([1.0, 1.0], [np.nan, 1.0], False),
        ([np.inf], [-np.inf], False),
        ([1e308], [-1e308], False),
        ([2**62], [2**62 + 1], False),
        (1.0005, 1.0, True),
        ([], [], True),
    ],
)
def test_special_values(got, want, agrees):
    found = compare("y", np.array(got), np.array(want), USUAL)
    assert (found.problem is None) == agrees
    assert np.isfinite([found.abs_error, found.rel_error]).all()


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        ([[0.1, 0.1000001], [0.1, 0.1]], "constant"),
        ([[[-1.0, 0, 0, 0]], [[-1.0, 0, 0, 0]] * 2], "constant"),
        ([[3], [3]], "constant"),
        ([[3], [4]], None),
        ([[], [1.0, 2.0]], None),
    ],
)
def test_uninformative_outputs(runs, reason):
    assert explain_uninformative([np.array(run) for run in runs], USUAL) == reason


@pytest.mark.parametrize(
    ("function", "spec"),
    [
        (lambda x: paddle.topk(x, 5, sorted=False), floats(N, 40)),
        (lambda x: paddle.topk(x, 5), ints(N, 40)),
        (lambda x: paddle.kthvalue(paddle.floor(x), 20), floats(N, 40)),
        (lambda x: paddle.nn.functional.fractional_max_pool2d(paddle.tanh(x), 3), floats(N, 2, 9, 9)),
        (lambda x: paddle.cast(paddle.tanh(x) * 5, "int64").random_(0, 9), floats(N, 40)),
        (lambda x: paddle.ones_like(x), floats(N, 40)),
    ],
    ids=["unsorted", "equal_keys", "kthvalue", "random_pool", "random_fill", "constant"],
)
def test_what_paddle_leaves_open_is_no_mismatch(function, spec, tmp_path):
    assert verified(saved(tmp_path, function, spec), tmp_path).verdict != "mismatch"


def test_pixels_on_a_threshold_pass_with_their_share(tmp_path):
    def plant(graph):
        append_to(graph, node_of(graph, "abs_0"), "Mul", constant(graph, "ulp", np.float32(1 + 2**-23)))

    model = saved(tmp_path, lambda x: paddle.abs(x) > 0.5, floats(1000))
    report = verified(model, tmp_path, plant, feeds=[{"x0": [0.5] * 2 + [0.1, 0.9] * 499}])
    assert report.passed and report.summary.endswith("99.8% of the values of fetch_name_0 are the same")


def test_float16_is_judged_by_the_classes_that_it_chooses(tmp_path):
    def classify():
        layers = paddle.nn.Sequential(paddle.nn.Linear(10, 10), paddle.nn.Tanh(), paddle.nn.Linear(10, 10))
        return lambda x: paddle.nn.functional.softmax(layers(x) * 200)

    report = convert(saved(tmp_path, classify, floats(N, 50, 10)), fp16=True, verify=True).report
    assert "% of the top classes of fetch_name_0 are the same" in report.summary


def test_a_hung_paddle_costs_seconds_by_default(tmp_path):
    def endless(x):
        while x.abs().sum() >= 0:
            x = paddle.sin(x)
        return x

    assert (
        "the time limit of 5 s" in verified(saved(tmp_path, endless, floats(3), jit=True), tmp_path).summary
    )


def test_a_loop_that_carries_one_tensor_twice_is_no_mismatch(tmp_path):
    def twice(x):
        def body(i, a, b):
            return i + 1, a + 1, b * 2

        return paddle.static.nn.while_loop(lambda i, a, b: i < 3, body, [paddle.zeros([], "int64"), x, x])[1:]

    assert verified(saved(tmp_path, twice, floats(N, 4)), tmp_path).passed


def rare_reshape(x):
    if x.mean() > 1e6:
        x = paddle.sin(x.reshape([1009, -1])).flatten()
    return paddle.tanh(x)


def test_a_branch_that_cannot_run_on_the_generated_tensors_is_no_mismatch(tmp_path):
    assert verified(saved(tmp_path, rare_reshape, floats(N), jit=True), tmp_path).passed


def test_a_choice_among_nothing_is_no_mismatch_if_the_inputs_are_generated(tmp_path):
    def best_of_the_large(x):
        return paddle.argmax(paddle.masked_select(x, x > 0.5).reshape([-1, 1]), 0)

    report = verified(saved(tmp_path, best_of_the_large, floats(N, 40)), tmp_path)
    assert report.passed and "not defined for these inputs" in report.runs[-1].note


def test_generated_inputs_that_overflow_are_no_mismatch(tmp_path):
    def overflow():
        layer = paddle.nn.Linear(40, 8)
        return lambda x: paddle.nn.functional.relu(layer(paddle.exp(3 * x) ** 2 - paddle.exp(-3 * x) ** 2))

    assert verified(saved(tmp_path, overflow, floats(N, 40)), tmp_path).passed


def test_proposals_with_equal_scores_may_differ(tmp_path):
    def propose(scores, deltas):
        corners = np.random.default_rng(0).uniform(0, 40, (12, 12, 3, 2)).astype("float32")
        anchors = paddle.assign(np.concatenate([corners, corners + 20], -1))
        size, variances = paddle.full([1, 2], 64.0), paddle.ones_like(anchors)
        saturated = (scores > 0).astype("float32")
        operands = saturated, deltas / 50, size, anchors, variances
        return paddle.vision.ops.generate_proposals(*operands, return_rois_num=True)

    report = verified(saved(tmp_path, propose, floats(1, 3, 12, 12), floats(1, 12, 12, 12)), tmp_path)
    assert report.passed and not all(run.agrees for run in report.runs)


def test_the_work_grows_linearly_with_the_ops(tmp_path):
    def count_calls(length):
        def chain(x):
            for _ in range(length):
                x = paddle.sin(x) + x
            return x

        (folder := tmp_path / str(length)).mkdir()
        model = saved(folder, chain, floats(N, 4))
        file = convert_to_file(model, folder / "m.onnx", retype(f"sin_{length - 1}", "Cos"))
        with cProfile.Profile() as profile:
            assert paddle2onnx_py.verify(model, file).cause.op == f"sin_{length - 1}"
        return pstats.Stats(profile).total_calls

    assert count_calls(400) < 5 * count_calls(100)
