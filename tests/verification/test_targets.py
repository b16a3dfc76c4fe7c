"""Verification in a target's own runtime, for which a small module stands in."""

import sys
import textwrap

import paddle
import pytest

from paddle2onnx_py import UsageError, VerificationError, verify
from tests.harness import floats
from tests.verification.planting import MODELS, convert_to_file, saved

CLASSIFIER = MODELS / "pir" / "classifier"
OPENVINO = """
import os, types, onnxruntime

class Core:
    def compile_model(self, path, device, settings):
        session = onnxruntime.InferenceSession(path)

        def run(arrays):
            (y,) = session.run(None, {x.name: array for x, array in zip(session.get_inputs(), arrays)})
            {statement}
            return types.SimpleNamespace(to_tuple=lambda: (y,))

        return run
"""
TENSORRT = """
from unittest.mock import Mock

Logger, OnnxParser, Builder = Mock(), Mock(), Mock()
Builder().create_network().num_inputs = 0
Builder().build_serialized_network.return_value = {engine}
"""


@pytest.fixture
def verify_with(tmp_path, monkeypatch):
    def run(target, module, source, **settings):
        (tmp_path / f"{module}.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path)
        file = convert_to_file(CLASSIFIER, tmp_path / "model.onnx", target=target)
        return verify(CLASSIFIER, file, target=target, **settings)

    return run


@pytest.mark.parametrize(
    ("statement", "verdict", "summary"),
    [
        ("pass", "passed", "they match in OpenVINO too"),
        ("y = y[..., None].astype('float64')", "passed", "they match in OpenVINO too"),
        ("y = y * 1.1", "mismatch", "matches in ONNX Runtime, but not in OpenVINO"),
        ("y = y.T", "mismatch", "matches in ONNX Runtime, but not in OpenVINO"),
        (
            "raise ValueError('no such op')",
            "mismatch",
            "OpenVINO cannot run the model: ValueError: no such op",
        ),
        ("os._exit(9)", "mismatch", "its process ended with status 9"),
    ],
)
def test_the_runtime_decides_the_verdict(verify_with, statement, verdict, summary):
    report = verify_with("openvino", "openvino", OPENVINO.replace("{statement}", statement))
    assert (report.verdict, report.runtime) == (verdict, "OpenVINO")
    assert summary in report.summary


def test_without_the_runtime_the_summary_names_onnx_runtime(verify_with):
    report = verify_with("openvino", "openvino", "raise ImportError")
    assert report.passed and not report.runtime
    assert report.summary.startswith("in ONNX Runtime") and report.summary.endswith(
        "OpenVINO is not installed"
    )


@pytest.mark.parametrize(
    ("engine", "verdict", "summary"),
    [
        (b"engine", "passed", "builds an engine from the file, which was not run"),
        (None, "mismatch", "no engine"),
    ],
)
def test_tensorrt_builds_an_engine(verify_with, engine, verdict, summary):
    report = verify_with("tensorrt", "tensorrt_rtx", TENSORRT.format(engine=engine))
    assert report.verdict == verdict and summary in report.summary


def test_a_named_python_must_have_the_runtime(verify_with, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(VerificationError, match="cannot import the runtime of openvino: ImportError: gone"):
        verify_with("openvino", "openvino", "raise ImportError('gone')", runtime_python=sys.executable)


def test_a_named_python_needs_a_target_with_a_runtime(verify_with):
    with pytest.raises(UsageError, match="--runtime-python has no effect"):
        verify_with("onnxruntime", "unused", "", runtime_python=sys.executable)


RKNN = """
import onnxruntime

class RKNN:
    def config(self, **settings): ...
    def build(self, **settings): ...
    def init_runtime(self): ...

    def load_onnx(self, path, **settings):
        self.session = onnxruntime.InferenceSession(path)

    def inference(self, arrays, **settings):
        (y,) = self.session.run(None, {{"x0": arrays[0]}})
        y.flat[:{count}] += 1
        return [y]
"""


@pytest.mark.parametrize(("count", "summary"), [(2, "99.8% of the values"), (20, "but not in RKNN")])
def test_a_runtime_that_rounds_more_may_miss_a_few_values(count, summary, tmp_path, monkeypatch):
    model = saved(tmp_path, paddle.tanh, floats(1, 1000))
    (tmp_path / "rknn").mkdir()
    (tmp_path / "rknn" / "api.py").write_text(RKNN.format(count=count))
    monkeypatch.syspath_prepend(tmp_path)
    report = verify(model, convert_to_file(model, tmp_path / "model.onnx", target="rknn"), target="rknn")
    assert report.passed == (count == 2) and summary in report.summary
