"""Whole batches, in real worker processes."""

import io
import json
import os
import shutil
import signal
import sys

import numpy as np
import onnx
import pytest

from paddle2onnx_py import OutputError, convert
from paddle2onnx_py.api.batch import jobs
from paddle2onnx_py.api.batch.manifest import read as read_manifest
from paddle2onnx_py.cli import main
from tests.api.batch.collection import LFS_POINTER, ROOT, wait_until, wait_until_gone

COMMAND = ["-m", "paddle2onnx_py", "batch", "in", "-o", "out", "--jobs", "1", "--plugin", "plugin.py"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


def test_failures_are_reported_and_cost_only_themselves(zoo, capsys):
    good = zoo.add("good", "chat")
    (good.parent / "inference.yml").write_text("a: [")
    zoo.add("dies", "die", "relu", "relu")
    zoo.add("odd", "rare", "common"), zoo.add("odder", "common", "common")
    zoo.add("no_weights").with_suffix(".pdiparams").unlink()
    zoo.add("pointer").write_bytes(LFS_POINTER)
    zoo.add("truncated").write_bytes(good.read_bytes()[:200])

    assert main([*COMMAND[2:], "--report", "report.json"]) == 1
    report = json.loads((zoo.root / "report.json").read_text())
    assert [x["reason"] for x in report["models"]] == (
        ["crashed", None, "broken", "refused", "refused", "broken", "broken"]
    )
    assert list(report["missing_ops"].items()) == [("common", 2), ("rare", 1)]
    assert zoo.written() == ["good/inference.yml", "good/model.onnx"]
    expected = convert(good, plugins=[zoo.plugin]).model.SerializeToString()
    assert (zoo.out / "good/model.onnx").read_bytes() == expected
    said = capsys.readouterr().out
    for text in ("[7/7]", "ended with status 7", "git lfs pull", "common      2", "left out of the metadata"):
        assert text in said
    assert "1 converted, 0 unchanged, 6 failed" in said


def test_only_what_changed_is_redone(zoo, monkeypatch):
    changing = ["altered", "data", "missing", "npy", "option", "plugin", "program", "side", "weights"]
    for name in [*changing, "same"]:
        zoo.add(name, size=1024)
    zoo.add("failed", "mystery")
    np.save("bias.npy", np.zeros(1024, "float32"))
    own = {
        "data": "external_data = true",
        "npy": "set_weights.bias = 'bias.npy'",
        "option": "opset = 12",
        "plugin": "plugins = ['plugin.py']",
    }
    entries = (f"[[models]]\npath = 'in/{x.name}'\n{own.get(x.name, '')}\n" for x in zoo.source.iterdir())
    (manifest := zoo.root / "models.toml").write_text("version = 1\n" + "".join(entries))
    assert zoo.convert(manifest).counts == {"converted": 10, "unchanged": 0, "failed": 1}

    (zoo.out / "in/altered/model.onnx").write_bytes(b"other")
    (zoo.out / "in/data/model.onnx.data").unlink()
    (zoo.out / "in/missing/model.onnx").unlink()
    np.save("bias.npy", np.ones(1024, "float32"))
    manifest.write_text(manifest.read_text().replace("opset = 12", "opset = 13"))
    zoo.plugin.write_text("")
    zoo.add("program", "relu", size=1024), zoo.add("failed")
    (zoo.source / "side/inference.yml").write_text("a: 1")
    before = (weights := zoo.source / "weights/model.pdiparams").stat()
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    with (zoo.out / ".paddle2onnx.state").open("a") as journal:
        journal.write('{"output": "a line that a kill cut sh')
    assert zoo.having(zoo.convert(manifest), "converted") == sorted([*changing, "failed"])

    assert zoo.convert(manifest).counts == {"converted": 0, "unchanged": 11, "failed": 0}
    assert zoo.convert(zoo.source / "same").counts["unchanged"] == 1
    assert zoo.convert(zoo.source / "same", force=True).counts["converted"] == 1
    monkeypatch.setattr(jobs, "__version__", "99")
    assert zoo.convert(zoo.source / "same").counts["converted"] == 1


def test_another_target_is_a_change(zoo, monkeypatch):
    monkeypatch.setattr("paddle2onnx_py.options.target_names", lambda: ["onnxruntime", "other"])
    model = zoo.add("a")

    def fingerprint(line):
        (path := zoo.root / "m.toml").write_text(f"version = 1\n[[models]]\npath = 'in/a'\n{line}")
        (entry,) = read_manifest(path, {})
        return jobs.fingerprints([jobs.Job(model, zoo.out, entry.settings, is_named=False)])

    assert fingerprint("") == fingerprint("target = 'ONNXRuntime'") != fingerprint("target = 'other'")


def test_a_file_that_changes_during_its_conversion_counts_as_changed(zoo):
    side_file = zoo.add("a").with_name("inference.yml")
    zoo.plugin.write_text(f"open({str(side_file)!r}, 'a').write('#')")
    assert [zoo.convert(plugins=[zoo.plugin]).counts["converted"] for _ in range(2)] == [1, 1]


def test_an_array_counts_by_its_contents_and_a_function_as_new(zoo):
    def fingerprint(weight):
        settings = jobs.Settings.of({"set_weights": {"bias": weight}}, jobs.absolute)
        return jobs.fingerprints([jobs.Job(zoo.source, zoo.out, settings, is_named=False)])

    assert fingerprint(np.ones(2)) == fingerprint(np.ones(2)) != fingerprint(np.zeros(2))
    assert fingerprint(abs) != fingerprint(abs)


def test_a_model_that_hangs_is_stopped_and_the_largest_goes_first(zoo):
    zoo.add("small"), zoo.add("stuck", "stall")
    order = []
    zoo.convert(plugins=[zoo.plugin], timeout=2, progress=lambda x, *count: order.append((x.reason, *count)))
    assert order == [("timeout", 1, 2), (None, 2, 2)]
    wait_until_gone(zoo.stalled()[1:])
    assert zoo.written() == ["small/model.onnx"]


@pytest.fixture
def interruptible():
    """A shell's background job ignores SIGINT, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@posix
@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_batch_leaves_nothing_behind_and_resumes(zoo, name, status):
    zoo.add("first", size=100_000), zoo.add("stuck", "stall"), zoo.add("last")
    with zoo.start(*COMMAND) as process:
        pids = zoo.stalled()
        assert b"converted" in process.stdout.readline()
        process.send_signal(getattr(signal, name))
        assert process.wait(10) == status
        wait_until_gone(pids)
        assert process.stdout.read() == b""
    assert zoo.written() == ["first/model.onnx"]
    wait_until(lambda: not any(zoo.temp.iterdir()))
    assert zoo.having(zoo.convert(plugins=[zoo.plugin]), "converted") == ["last", "stuck"]


@posix
def test_a_worker_that_is_staging_files_when_the_batch_is_killed_leaves_none(zoo):
    zoo.add("busy", "churn")
    with zoo.start(*COMMAND) as process:
        pids = zoo.stalled()
        process.kill()
        wait_until_gone(pids)
    assert zoo.written() == []


@pytest.mark.parametrize("utf8_mode", ["0", "1"])
def test_a_bare_script_with_chinese_paths_in_the_c_locale(zoo, utf8_mode):
    zoo.add("文字 识别/模型.json")
    (zoo.root / "script.py").write_text(
        "import sys, paddle2onnx_py.cli\n"
        "done = paddle2onnx_py.convert_many('in', 'out', set_weights={'bias': lambda old: old * 5})\n"
        "assert not done.failed and not {'numpy', 'onnx', 'rich'} & sys.modules.keys()\n"
        "sys.exit(paddle2onnx_py.cli.main(['batch', 'm.toml', '-o', sys.argv[1], '--report', 'r.json']))\n"
    )
    (zoo.root / "m.toml").write_text("version = 1\nmodels = [{path = 'in/文字 识别'}]", encoding="utf-8")
    with zoo.start("script.py", "输出", LC_ALL="C", PYTHONUTF8=utf8_mode, PYTHONCOERCECLOCALE="0") as process:
        assert b"1 converted" in process.stdout.read()
    assert process.returncode == 0
    (bias,) = onnx.load(zoo.out / "文字 识别/模型.onnx").graph.initializer
    assert onnx.numpy_helper.to_array(bias).tolist() == [5, 5]
    assert (zoo.root / "输出/in/文字 识别/模型.onnx").exists()


def test_a_terminal_gets_a_table_in_which_names_stay_text(zoo, monkeypatch):
    zoo.add("[red]a", "[/b]\x1b[2J")
    monkeypatch.setattr(sys, "stdout", screen := io.StringIO())
    screen.isatty = lambda: True
    monkeypatch.setenv("COLUMNS", "300")
    assert main(COMMAND[2:]) == 1
    assert "[red]a" in screen.getvalue()
    assert r"│ [/b]\x1b[2J" in screen.getvalue()
    assert "[1/1]" not in screen.getvalue()


def test_the_report_never_replaces_a_model(zoo):
    model = zoo.add("a")
    with pytest.raises(OutputError, match="would overwrite the input"):
        zoo.convert(report=model)


def test_only_verified_outputs_are_kept(zoo):
    for name in ("classifier", "refiner"):
        shutil.copytree(ROOT / "models/pir" / name, zoo.source / name)
    zoo.plugin.write_text("from paddle2onnx_py import mapper\nmapper('hardswish')(lambda g, x: g.Neg(x))")
    wrong, right = zoo.convert(verify=True, plugins=[zoo.plugin]).outcomes
    assert (wrong.reason, right.verified) == ("unverified", True)
    assert "hardswish" in wrong.error
    assert zoo.written() == ["refiner/model.onnx"]
