"""`int8`, with and without calibration."""

import pickle
import platform
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paddle import nn

from paddle2onnx_py import UnsupportedError, UsageError, VerifySettings, convert, convert_many, verify
from paddle2onnx_py.cli import main
from paddle2onnx_py.precision.int8.plan import Moments
from paddle2onnx_py.precision.int8.rounding import round_with_data, round_without_data
from paddle2onnx_py.verification.decisions import compare_decisions
from tests.harness import H, N, floats, ints, run_onnx
from tests.targets.onnxruntime.test_quantized_kernels import RUN_ALL
from tests.verification.planting import saved


def block(inputs, outputs, kernel=3, activation=nn.ReLU, groups=1):
    conv = nn.Conv2D(inputs, outputs, kernel, padding=kernel // 2, groups=groups)
    return nn.Sequential(conv, nn.BatchNorm2D(outputs), activation())


class Residual(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(block(3, 48), block(48, 48), nn.MaxPool2D(2))
        self.branch = nn.Sequential(block(48, 48), block(48, 48, activation=nn.Identity))
        self.tail = nn.Sequential(
            block(48, 96, activation=nn.ReLU6), block(96, 96, groups=2), block(96, 192, 1)
        )

    def forward(self, x):
        x = self.stem(x)
        return self.tail(nn.functional.relu(x + self.branch(x)))


def text_model():
    return nn.Sequential(nn.Embedding(2000, 256), nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 256))


def images(count, seed=0):
    return [
        {"x0": x} for x in np.random.default_rng(seed).normal(size=(count, 1, 3, 24, 24)).astype("float32")
    ]


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("cnn"), Residual, floats(N, 3, 24, 24))


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("text"), text_model, ints(N, H))


@pytest.fixture(scope="module")
def calibrated(cnn):
    return convert(cnn, int8=True, calibration=images(16))


def error(model, program, feed):
    (got,), (wanted,) = (run_onnx(x, feed)[0] for x in (model, convert(program).model))
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def fused_ops(model, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "fused.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [node.op_type for node in onnx.load(folder / "fused.onnx").graph.node]


def save_feeds(folder, feeds):
    folder.mkdir(exist_ok=True)
    for number, feed in enumerate(feeds):
        np.savez(folder / f"{number}.npz", **feed)
    return folder


def test_calibrated_convolutions_become_integer_kernels(cnn, calibrated, tmp_path):
    done, ops = calibrated.quantization, fused_ops(calibrated.model, tmp_path)
    assert ops.count("QLinearConv") == len(done.integer_layers) >= 5 and "QLinearAdd" in ops
    assert done.agreement >= 0.9
    assert error(calibrated.model, cnn, images(1, seed=1)[0]) < 0.03
    assert calibrated.nbytes < 0.35 * convert(cnn).nbytes


def test_the_same_inputs_give_the_same_bytes(cnn, calibrated):
    assert convert(cnn, int8=True, calibration=images(16)).model == calibrated.model


@pytest.mark.parametrize("target", ["onnx", "openvino", "tensorrt"])
def test_other_targets_get_their_form(target, cnn, text):
    model = convert(cnn, int8=True, calibration=images(8), target=target, min_agreement=0.5).model
    constants = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
    zeros = [constants[node.input[2]] for node in model.graph.node if node.op_type == "QuantizeLinear"]
    assert {str(x.dtype) for x in zeros} == {"int8" if target == "tensorrt" else "uint8"}
    assert error(model, cnn, images(1, seed=1)[0]) < 0.05
    assert error(convert(text, int8=True, target=target).model, text, {"x0": np.arange(9)[None]}) < 0.03


def test_products_need_no_data_and_no_runtime(text, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "onnxruntime", None)
        done = convert(text, int8=True)
    assert fused_ops(done.model, tmp_path).count("MatMulIntegerToFloat") == 2
    assert done.nbytes < 0.3 * convert(text).nbytes and done.quantization.agreement is None
    ids = np.arange(18).reshape(2, 9)
    assert error(done.model, text, {"x0": ids}) < 0.03
    (both,), (first,) = run_onnx(done.model, {"x0": ids}, {"x0": ids[:1]})
    assert np.array_equal(both[:1], first)


def test_a_large_table_is_never_in_memory(tmp_path):
    program = saved(tmp_path, lambda: nn.Embedding(40_000, 256), ints(N))
    convert(program, tmp_path / "warm.onnx", int8=True)
    tracemalloc.start()
    done = convert(program, tmp_path / "m.onnx", int8=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < done.nbytes < 11e6


def test_a_harmful_layer_does_not_compute_in_integers(tmp_path):
    def ignoring_one_feature():
        matrix = np.random.default_rng(1).normal(size=(256, 256)) * np.arange(256).clip(max=1)[:, None]
        return nn.Linear(256, 256, nn.initializer.Assign(matrix.astype("float32")))

    rows = np.random.default_rng(0).normal(size=(8, 16, 256)).astype("float32")
    rows[..., 0] = 3000
    program, feeds = saved(tmp_path, ignoring_one_feature, floats(N, 256)), [{"x0": x} for x in rows]
    assert error(convert(program, int8=True).model, program, feeds[0]) > 0.5
    assert error(convert(program, int8=True, calibration=feeds).model, program, feeds[0]) < 0.02


def test_a_bar_that_cannot_be_met_is_refused(cnn, tmp_path):
    with pytest.raises(UnsupportedError, match=r"cannot reach an agreement of 100%.*at best, 9\d"):
        convert(cnn, tmp_path / "m.onnx", int8=True, calibration=images(16), min_agreement=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibration": images(4)}, "no effect without --int8"),
        ({"int8": True, "fp16": True}, "cannot be combined"),
        ({"int8": True, "opset": 12}, "opset 13"),
        ({"int8": True, "min_agreement": 95}, "from 0 to 1"),
        ({"int8": True, "min_agreement": 0.9}, "needs inputs to measure on"),
        ({"int8": True, "calibration": images(3)}, "at least 4 inputs"),
        ({"int8": True, "calibration": [{"x0": np.full((1, 3, 24, 24), np.nan)}]}, "feed 1 holds NaN"),
        ({"int8": True, "target": "ncnn"}, "own quantizer"),
    ],
)
def test_mistakes_are_explained(options, message, cnn):
    with pytest.raises((UsageError, UnsupportedError), match=message):
        convert(cnn, input_shapes={"x0": "1,3,24,24"}, **options)


def test_the_command_shows_progress_and_a_summary(cnn, tmp_path, capsys):
    folder, file = save_feeds(tmp_path / "校准 data", images(8)), tmp_path / "m.onnx"
    assert main(["convert", str(cnn), "-o", str(file), "--int8", "--calibration", str(folder)]) == 0
    out, err = capsys.readouterr()
    assert "kept in float32" in out and "held-out" in out and "harm of each layer" in err


def test_a_batch_notices_new_calibration_inputs(cnn, tmp_path):
    def status():
        return convert_many(cnn, tmp_path / "out", int8=True, calibration=folder, jobs=1).outcomes[0].status

    folder = save_feeds(tmp_path / "feeds", images(8))
    assert [status(), status()] == ["converted", "unchanged"]
    np.savez(folder / "0.npz", x0=images(2, seed=3)[1]["x0"].repeat(2, 0))
    assert status() == "converted"


def test_verification_judges_decisions(text, tmp_path):
    feeds, file = [{"x0": np.arange(1000)[None]}], tmp_path / "m.onnx"
    report = convert(text, file, int8=True, verify=VerifySettings(feeds=feeds)).report
    assert (
        report.passed
        and "in float32, the outputs match" in report.summary
        and "top classes" in report.summary
    )
    assert verify(text, file, int8=True, feeds=feeds, min_agreement=1).verdict == "mismatch"


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64") or not shutil.which("qemu-x86_64"),
    reason="needs qemu-user on x86",
)
def test_the_answers_are_the_same_without_vnni(calibrated, text):
    jobs = [(calibrated.model, images(1)[0]), (convert(text, int8=True).model, {"x0": np.arange(9)[None]})]
    command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", RUN_ALL]
    request = pickle.dumps([(model.SerializeToString(), feed) for model, feed in jobs])
    results = pickle.loads(subprocess.run(command, input=request, capture_output=True, check=True).stdout)
    for (model, feed), (got,) in zip(jobs, results, strict=True):
        (wanted,) = run_onnx(model, feed)[0]
        assert np.linalg.norm(got - wanted) < 0.005 * np.linalg.norm(wanted)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 3]))
def test_the_errors_of_a_filter_cancel(seed, kernel):
    exact = np.random.default_rng(seed).uniform(-60, 60, (4, 8, kernel, kernel))
    errors = round_without_data(exact, 64) - exact
    assert np.abs(errors).max() < 1 and np.abs(errors.sum((2, 3) if kernel > 1 else (1, 2, 3))).max() <= 0.5


def test_rounding_with_data_beats_the_nearest_integers():
    random = np.random.default_rng(0)
    x = random.normal(size=(500, 6)) @ random.normal(size=(6, 32)) + 3
    exact = random.uniform(-64, 64, (20, 32))
    rounded, shift = round_with_data(exact, 64, Moments(x.mean(0), np.cov(x.T)[None]))
    errors, nearest = x @ (rounded - exact).T - shift, x @ (np.rint(exact) - exact).T
    assert np.abs(errors.mean(0)).max() < 1e-9 and errors.std() < 0.6 * nearest.std(0).mean()


BOXES = np.array([[1, 0.9, 0, 0, 10, 10], [2, 0.8, 20, 20, 30, 30], [1, 0.1, 5, 5, 6, 6]], "float32")
MASK = np.pad(np.ones((1, 1, 2, 2), "float32"), [(0, 0), (0, 0), (0, 30), (0, 30)])


@pytest.mark.parametrize(
    ("actual", "expected", "share", "what"),
    [
        (BOXES[::-1] + np.float32([0, 0.05, 0.5, 0, 0, 0]), BOXES, 1, "boxes"),
        (BOXES[:1], BOXES, 2 / 3, "boxes"),
        (BOXES[:0], BOXES, 0, "boxes"),
        (np.roll(MASK, 1, 2), MASK, 1 / 3, "mask pixels"),
        (np.float32([[1, 1.1], [5, -1]]), np.float32([[1.1, 1], [5, -1]]), 0.5, "top classes"),
        (np.float32([[9, 0]]), np.float32([[2, 0]]), 0, "top classes"),
        (np.float32([1, 2.5]), np.float32([1.01, 2]), 0.5, "values"),
        (np.array([1, 2]), np.array([1, 2, 3]), 0, "values"),
    ],
)
def test_decisions(actual, expected, share, what):
    assert compare_decisions(["y"], [([actual], [expected])]) == (
        pytest.approx(share),
        f"{what} of y are the same",
    )
