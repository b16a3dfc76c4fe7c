"""Batches that share an output folder with other batches, and with files of others."""

import json
import os
import shutil
from pathlib import Path

import onnx
import pytest

from paddle2onnx_py import OutputError, convert, convert_many
from paddle2onnx_py.api.batch import jobs, plan
from paddle2onnx_py.api.batch.state import State
from paddle2onnx_py.api.convert import convert_saved
from paddle2onnx_py.api.live import Saved
from paddle2onnx_py.onnx_io import destinations, external_data
from paddle2onnx_py.options import Options
from paddle2onnx_py.support import files

# Holds each worker back until two have started, so that both batches plan before either writes.
MEETING = """
import os, time
from pathlib import Path
Path(f"{os.getpid()}.here").touch()
while len(list(Path().glob("*.here"))) < 2:
    time.sleep(0.01)
"""


def size_of(path):
    """Tells the models apart. Loads their external data too."""
    (bias,) = onnx.load(path).graph.initializer
    return onnx.numpy_helper.to_array(bias).size


def sizes(zoo):
    return {name: size_of(zoo.out / name) for name in zoo.written() if name.endswith(".onnx")}


def test_an_output_outlives_its_model_and_a_data_name_is_not_shared(zoo):
    zoo.add("det", size=300), zoo.add("rec", size=400)
    zoo.convert(zoo.source / "det", external_data="w.bin")
    shutil.rmtree(zoo.source / "det")
    (outcome,) = zoo.convert(zoo.source / "rec", external_data="w.bin").outcomes
    assert sizes(zoo) == {"model.onnx": 300, "model.json.onnx": 400}
    assert outcome.data_path.name == "w-2.bin"
    assert "model.onnx is not this model's, so its output is model.json.onnx" in outcome.warnings[-1]
    assert zoo.convert(zoo.source / "rec", external_data="w.bin").counts["unchanged"] == 1
    zoo.add("rec", size=500)
    zoo.convert(zoo.source / "rec", external_data="w.bin")
    assert sizes(zoo) == {"model.onnx": 300, "model.json.onnx": 500}
    assert len(zoo.written()) == 4


def test_a_moved_tree_and_a_deleted_state_keep_their_outputs_and_a_foreign_file_stays(zoo):
    zoo.add("a", size=300), zoo.add("b", size=400)
    convert(zoo.add("../other", size=500), zoo.out / "a/model.onnx")
    expected = {"a/model.onnx": 500, "a/model.json.onnx": 300, "b/model.onnx": 400}
    zoo.convert(external_data=True)
    zoo.source = zoo.source.rename(zoo.root / "moved")
    assert zoo.convert(external_data=True).counts["converted"] == 2
    assert sizes(zoo) == expected
    (zoo.out / files.JOURNAL_NAME).unlink()
    assert zoo.convert(external_data=True).counts["converted"] == 2
    assert zoo.convert(external_data=True).counts["unchanged"] == 2
    assert sizes(zoo) == expected and len(zoo.written()) == 5


def test_a_manifest_or_a_conversion_cannot_name_another_models_output(zoo):
    det, rec = zoo.add("det", size=3), zoo.add("rec", size=4)
    zoo.convert(det)
    manifest = zoo.root / "models.toml"
    manifest.write_text("version = 1\nmodels = [{path = 'in/rec', output = 'model.onnx'}]")
    (failed,) = zoo.convert(manifest, force=True).failed
    assert failed.reason == "unwritable" and "not this model's output" in failed.error
    with pytest.raises(OutputError, match=r"a batch converted another model, .*det"):
        convert(rec, f"{zoo.out}{os.sep}")
    for name in ("model.onnx", files.JOURNAL_NAME):
        with pytest.raises(OutputError, match="cannot write"):
            zoo.convert(rec, report=zoo.out / name)
    assert sizes(zoo) == {"model.onnx": 3}
    convert(det, zoo.out / "model.onnx", opset=13)
    (zoo.out / "model.onnx").unlink()
    assert not zoo.convert(manifest).failed
    assert sizes(zoo) == {"model.onnx": 4}


def test_a_model_that_failed_holds_no_name(zoo):
    zoo.add("bad").write_text("{")
    assert zoo.convert(zoo.source / "bad").failed
    (job,) = plan.jobs(plan.find([zoo.add("good")], {}), State(zoo.out))
    assert job.output.name == "model.onnx"


@pytest.mark.parametrize(
    ("second", "count"),
    [(["in/y", "-o", "out"], 10), (["in/y/deep", "-o", "out/deep"], 10), (["in/x", "-o", "out"], 5)],
    ids=["another tree", "into a sub-folder", "the same tree"],
)
def test_two_batches_at_once(zoo, second, count):
    for number in range(5):
        zoo.add(f"x/deep/{number}", size=300 + number), zoo.add(f"y/deep/{number}", size=400 + number)
    zoo.plugin.write_text(MEETING)
    common = ["-j", "1", "--plugin", "plugin.py", "--external-data", "w.bin", "--report", "out/"]
    commands = [["in/x", "-o", "out"], second]
    processes = [zoo.start("-m", "paddle2onnx_py", "batch", *words, *common) for words in commands]
    for process in processes:
        assert b"5 converted" in process.communicate(timeout=120)[0]
    assert len(set(sizes(zoo).values())) == count and len(zoo.written()) == 2 * count + 2
    for name in ("report.json", "report-2.json"):
        for entry in json.loads((zoo.out / name).read_text())["models"]:
            tree, _, number, _ = Path(entry["model"]).parts[-4:]
            assert size_of(entry["output"]) == {"x": 300, "y": 400}[tree] + int(number)
    for source, _, output in commands:
        again = convert_many(source, output, plugins=[zoo.plugin], external_data="w.bin")
        assert again.counts["unchanged"] == 5


def test_a_state_of_the_first_release_is_still_understood(zoo):
    model = zoo.add("a")
    yaml = model.with_name("inference.yml")
    yaml.touch()
    output = convert(model, zoo.out / "a/model.onnx").path
    (job,) = plan.jobs(plan.find([zoo.source], {}), State(zoo.root / "none"))
    fingerprint = jobs._digest([jobs.__version__, model, job.weights, [yaml], job.settings])
    record = {"output": "a/model.onnx", "model": str(model), "is_named": False, "fingerprint": fingerprint}
    record |= {"data_name": None, "stamps": [files.stamp(output)], "opset": 17, "nodes": 1, "nbytes": 1}
    (zoo.out / ".paddle2onnx.state").write_text('{"version": 1}\n' + json.dumps(record | {"warnings": []}))
    assert zoo.convert().counts["unchanged"] == 1


def test_a_second_batch_does_a_fixed_amount_of_work_for_each_model(zoo, monkeypatch):
    def operations(count):
        for number in range(count):
            zoo.add(f"{number}.json").with_suffix(".yml").touch()
        zoo.convert()
        done, scandir, stat = [], os.scandir, os.stat
        with monkeypatch.context() as patch:
            patch.setattr(os, "scandir", lambda path: done.extend(scandir(path)) or scandir(path))
            patch.setattr(os, "stat", lambda path, **more: done.append(path) or stat(path, **more))
            assert zoo.convert().counts["unchanged"] == count
        return len(done)

    assert operations(20) * 2 >= operations(40)


def test_a_worker_reads_each_model_of_a_folder_a_fixed_number_of_times(zoo, monkeypatch):
    model, readers = zoo.add("a", size=300), external_data.Readers()
    outputs = [convert(model, zoo.out / f"{number}.onnx", external_data=True).path for number in range(20)]
    read, data_files = [], external_data.data_files
    monkeypatch.setattr(external_data, "data_files", lambda path: read.append(path) or data_files(path))
    for output in outputs:
        reservation = destinations.Reservation(files.stamp(output), readers)
        convert_saved(Saved(model), output, None, Options(external_data=True), None, reservation)
    assert max(map(read.count, outputs)) == 2 and len(zoo.written()) == 40
