"""What the commands tell of a model."""

import json
import pickle
from pathlib import Path

import onnx
import pytest

from paddle2onnx_py.cli import main

CLASSIFIER = str(Path(__file__).parents[2] / "models" / "pir" / "classifier")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_convert_and_inspect_show_the_types(capsys):
    for words in (["convert", CLASSIFIER], ["inspect", "classifier.onnx"]):
        assert main(words) == 0
        out = capsys.readouterr().out
        assert "image: float32[batch, 3, height, width]" in out and "fetch_name_0: float32[batch, 10]" in out
    assert "ONNX, opset 17" in out and "source_format: PIR" in out
    assert main(["inspect", "classifier.onnx", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ops"]["Softmax"] == 1


def test_a_checkpoint_gets_the_lines_that_export_it(capsys):
    Path("m.pdparams").write_bytes(pickle.dumps({}, 4))
    assert main(["convert", "m.pdparams"]) == 1
    assert "\n    paddle.jit.save(net, " in capsys.readouterr().err


def test_metadata_comes_from_a_file(capsys):
    Path("字典.txt").write_bytes("\ufeff甲\r\n \r\n".encode())
    assert main(["convert", CLASSIFIER, "--metadata", "character=@字典.txt", "--metadata", "by=@@me"]) == 0
    found = {entry.key: entry.value for entry in onnx.load("classifier.onnx").metadata_props}
    assert (found["character"], found["by"]) == ("甲\n \n", "@me")
    Path("gbk.txt").write_bytes("甲".encode("gbk"))
    for name, cause in [("gbk.txt", "must be UTF-8"), ("missing.txt", "not found")]:
        assert main(["convert", CLASSIFIER, "--metadata", f"character=@{name}"]) == 1
        assert name in (message := capsys.readouterr().err) and cause in message
