"""The `convert`, `inspect` and `ops` commands."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from paddle2onnx_py import inspect
from paddle2onnx_py.cli import main
from tests.harness import PirFile
from tests.parser.files import ones

ROOT = Path(__file__).parents[2]
CLASSIFIER = ROOT / "models" / "pir" / "classifier"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(*words):
    return subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("model", [CLASSIFIER, CLASSIFIER / "model.json", CLASSIFIER / "model"])
def test_the_default_output_is_named_after_the_model(model, capsys):
    assert main(["convert", str(model)]) == 0
    onnx.checker.check_model("classifier.onnx", full_check=True)
    assert "wrote classifier.onnx (opset 17" in capsys.readouterr().out


@pytest.mark.parametrize("example", sorted(ROOT.glob("models/*/refiner")), ids=lambda path: path.parent.name)
def test_the_same_input_gives_the_same_bytes(example, tmp_path):
    main(["convert", str(example), "-o", "here.onnx"])
    python("-m", "paddle2onnx_py", "convert", example, "-o", tmp_path / "there.onnx")
    assert Path("here.onnx").read_bytes() == Path("there.onnx").read_bytes()


def test_all_that_is_not_understood_is_refused_at_once(tmp_path, capsys):
    pir = PirFile()
    x = pir.op("mystery", pir.op("mystery", pir.input("x", (2,)), struct_name="/Net/Head/"))
    x = pir.op("tanh", pir.op("relu", x, fuse_everything=True), x)
    assert main(["convert", str(pir.save(tmp_path / "net.json", x))]) == 1
    assert capsys.readouterr().err.splitlines()[1:] == [
        "  mystery (2x, first at /Net/Head/mystery_0): no mapper",
        "  relu (1x, first at relu_0): attribute fuse_everything=True is not understood",
        "  tanh (1x, first at tanh_0): operand 1 is not understood",
    ]
    assert not Path("net.onnx").exists()


def test_an_unsupported_opset_is_a_usage_error(capsys):
    assert main(["convert", str(CLASSIFIER), "--opset", "9"]) == 2
    assert "11 to 23" in capsys.readouterr().err


def test_inputs_keep_their_names_and_dynamic_axes_get_some(tmp_path):
    pir = PirFile()
    image, mask = pir.input("image", (-1, 3, -1, -1)), pir.input("mask", (-1, 1, 1, 1))
    main(["convert", str(pir.save(tmp_path / "net.json", pir.op("relu", image), pir.op("relu", mask)))])
    graph = onnx.load("net.onnx").graph
    axes = [[d.dim_param or d.dim_value for d in x.type.tensor_type.shape.dim] for x in graph.output]
    assert [x.name for x in graph.input] == ["image", "mask"]
    assert axes == [["image_batch", 3, "image_height", "image_width"], ["mask_batch", 1, 1, 1]]


def test_inspect(tmp_path, capsys):
    pir = PirFile()
    y = pir.op("add", pir.input("x", (-1, 3)), pir.weight("bias", np.ones(3, "float32")))
    path = pir.save(tmp_path / "net.json", y)
    assert main(["inspect", str(path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["inputs"] == [{"name": "x", "dtype": "float32", "shape": [None, 3]}]
    assert (found["format"], found["ops"], found["weight_bytes"]) == ("pir", {"add": 1}, 12)
    assert found["converts"]

    path.with_suffix(".pdiparams").unlink()
    assert main(["inspect", str(path)]) == 0
    said = capsys.readouterr().out
    assert "x: float32[?, 3]" in said
    assert "no: its weights are missing" in said


def test_inspect_tries_each_target(tmp_path, capsys):
    pir = PirFile()
    path = pir.save(tmp_path / "net.json", pir.op("relu", pir.input("x", (-1, 3))))
    targets = inspect(path).targets
    assert targets["onnxruntime"] is targets["tensorrt"] is None and "--input-shape" in targets["rknn"]
    assert inspect(path, input_shapes={"x": [1, 3]}).targets["rknn"] is None
    assert "does not load opset 23" in inspect(path, opset=23).targets["tensorrt"]
    assert main(["inspect", str(path)]) == 0
    assert "no for rknn: RKNN needs inputs of fixed sizes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (ones(16)[:-3], "cut short"),
    ],
    ids=["pointer", "cut short"],
)
def test_inspect_describes_a_program_whose_weights_are_bad(weights, cause, capsys):
    shutil.copy(CLASSIFIER / "model.json", ".")
    Path("model.pdiparams").write_bytes(weights)
    assert main(["inspect", "."]) == 0
    said = capsys.readouterr().out
    assert "image: float32[?, 3, ?, ?]" in said and "model.pdiparams" in said and cause in said


def test_an_onnx_file_is_called_what_it_is(capsys):
    main(["convert", str(CLASSIFIER), "-o", "a.onnx"])
    assert main(["convert", "a.onnx", "-o", "b.onnx"]) == 1
    assert "the file is an ONNX model" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", ["inspect m.json --tensors", "convert m.json", "convert m.json --outputs y"]
)
def test_control_characters_in_names_are_spelled_out(words, tmp_path, capsys):
    name, pir = "\x1b[2J\x9b\u202e\r", PirFile()
    pir.save(tmp_path / "m.json", pir.op(name, pir.input(name, (2,)), struct_name=f"/{name}/"))
    main(words.split())
    said = "".join(capsys.readouterr())
    assert r"\x1b[2J\x9b\u202e" in said and said.replace("\n", "").isprintable()


@pytest.mark.parametrize("error", [MemoryError(), KeyError("k"), OSError(28, "No space left on device")])
def test_an_unforeseen_failure_is_one_line(error):
    fail = f"def fail(): raise {error!r}"
    code = f"from paddle2onnx_py import cli\n{fail}\ncli.main = fail\nassert cli.start() == 1"
    said = python("-c", code).stderr
    assert said.startswith("error: ") and said.count("\n") == 1


def test_the_page_of_ops_is_current(capsys):
    main(["ops", "--markdown"])
    assert capsys.readouterr().out == (ROOT / "docs" / "ops.md").read_text(encoding="utf-8")


def test_the_list_of_ops_has_only_paddles_ops_and_each_in_a_family(capsys):
    main(["ops", "--json"])
    families = json.loads(capsys.readouterr().out)
    assert "conv2d" in families["convolution"] and "other" not in families
    assert {"trip_count", "undefined", "update_alias", "array_append"}.isdisjoint(
        op for ops in families.values() for op in ops
    )


def test_help_imports_nothing_heavy():
    log = python("-X", "importtime", "-m", "paddle2onnx_py", "--help").stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "onnx", "rich"}


def test_a_side_file_is_an_input_too(capsys):
    shutil.copytree(CLASSIFIER, "model")
    Path("model/inference.yml").write_text("label_list: [a]")
    assert main(["convert", "model", "-o", "model/inference.yml"]) == 1
    assert "overwrite" in capsys.readouterr().err
    assert Path("model/inference.yml").read_text() == "label_list: [a]"


def test_chinese_paths_verify_in_the_c_locale(tmp_path, monkeypatch):
    folder = shutil.copytree(CLASSIFIER, tmp_path / "我的 模型")
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    output = folder / "输出.onnx"
    words = ["convert", folder, "-o", output, "--external-data", "--verify"]
    assert "passed" in python("-m", "paddle2onnx_py", *words, "--report", folder / "报告.html").stdout
    assert "cannot be traced" not in (folder / "报告.html").read_text(encoding="utf-8")
    assert (folder / "输出.onnx.data").stat().st_size > 0
    assert (
        "wrote" in python("-m", "paddle2onnx_py", "merge", output, output, "-o", folder / "both.onnx").stdout
    )


def test_a_closed_pipe_gives_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "paddle2onnx_py", "ops"]
    done = subprocess.run(command, cwd=ROOT, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
