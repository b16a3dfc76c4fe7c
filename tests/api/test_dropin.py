"""The distribution in dropin/ gives what callers of paddle2onnx look for."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import paddle
import pytest
from packaging.requirements import Requirement

import paddle2onnx_py
from tests.harness import assert_same, run_onnx

ROOT = Path(__file__).parents[2]
X = np.arange(8, dtype="float32").reshape(2, 4)
SPEC = [paddle.static.InputSpec([None, 4], "float32", "x")]


@pytest.fixture
def dropin(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "dropin")
    yield __import__("paddle2onnx")
    for name in [name for name in sys.modules if name.partition(".")[0] == "paddle2onnx"]:
        del sys.modules[name]


def test_paddle_exports_through_it(dropin, tmp_path):
    paddle.onnx.export(layer := paddle.nn.Linear(4, 3), str(tmp_path / "m"), SPEC)
    assert_same(run_onnx(onnx.load(tmp_path / "m.onnx"), {"x": X})[0][0], layer(paddle.to_tensor(X)).numpy())
    assert dropin.convert.export is paddle2onnx_py.export
    assert dropin.__version__ in Requirement("paddle2onnx==2.0.2rc3").specifier  # as PaddleX asks


def test_the_command_takes_the_flags_of_paddlex(tmp_path):
    flags = ["--model_dir", ROOT / "models/pir/classifier", "--model_filename", "model.json"]
    flags += [
        "--params_filename",
        "model.pdiparams",
        "--save_file",
        tmp_path / "new/m.onnx",
        "--opset_version",
        "7",
    ]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "dropin"), str(ROOT)])}
    subprocess.run([sys.executable, "-m", "paddle2onnx.command", *flags], check=True, env=environment)
    onnx.checker.check_model(tmp_path / "new/m.onnx")


class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.layers = paddle.nn.Sequential(paddle.nn.Linear(4, 3), paddle.nn.Dropout())

    def forward(self, x):
        y = self.layers(x)
        return {"scores": y, "x": x * 2, "extra": [y, y + 1]}


class Encoder(Net):
    @paddle.jit.to_static(input_spec=SPEC, full_graph=True)
    def encode(self, x):
        return self.layers(x)


@pytest.mark.parametrize("kind", ["closure", "method"])
def test_a_static_function_is_a_model(kind):
    net = Encoder()

    def function(x):
        return net.layers(x)

    static = (
        net.encode if kind == "method" else paddle.jit.to_static(function, input_spec=SPEC, full_graph=True)
    )
    model = onnx.load_from_string(paddle2onnx_py.dygraph2onnx(static, None))
    assert net.layers.training
    assert_same(run_onnx(model, {"x": X})[0][0], net.layers[0](paddle.to_tensor(X)).numpy())


def test_the_keys_of_a_dictionary_name_the_outputs():
    done = paddle2onnx_py.convert(Net(), input_spec=SPEC, rename={"scores": "logits"}, verify=True)
    outputs = dict(zip(done.outputs, run_onnx(done.model, {"x": X})[0], strict=True))
    assert list(outputs) == ["extra.0", "extra.1", "logits", "x_out"]
    assert_same(outputs["x_out"], X * 2)
    assert_same(outputs["extra.1"], outputs["logits"] + 1)
