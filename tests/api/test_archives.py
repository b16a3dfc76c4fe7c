"""A model in a tar or a zip file, and an output folder that Paddle's toolkits can load."""

import io
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from paddle2onnx_py import ModelFileError, OutputError, convert, convert_many, inspect, split
from paddle2onnx_py.cli import main
from paddle2onnx_py.parser import archives

MODELS = Path(__file__).parents[2] / "models" / "pir"
SETTINGS = b"\xef\xbb\xbfGlobal:\r\n  model_name: first\r\n"


def model_folder(folder, model="classifier", settings=SETTINGS):
    folder.mkdir(parents=True)
    for suffix in (".json", ".pdiparams"):
        shutil.copyfile(MODELS / model / f"model{suffix}", folder / f"inference{suffix}")
    if settings:
        (folder / "inference.yml").write_bytes(settings)
    return folder


def pack(folder, target, kind="tar"):
    return Path(shutil.make_archive(str(target), kind, folder.parent, folder.name))


def listing(folder):
    return sorted(x.relative_to(folder).as_posix() for x in folder.rglob("[!.]*") if x.is_file())


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("kind", ["tar", "gztar", "zip"])
def test_an_archive_is_a_model(kind, tmp_path, scratch, monkeypatch):
    folder = model_folder(tmp_path / "src" / "模型 infer")
    archive = pack(folder, tmp_path / "det.v4", kind)
    assert convert(archive).model == convert(folder).model
    assert inspect(archive).path == str(archive / "模型 infer" / "inference.json")
    assert list(split(archive, {"all": ([], [])}, tmp_path / "parts")) == ["all"]
    monkeypatch.chdir(tmp_path)
    assert main(["convert", archive.name]) == 0 and (tmp_path / "det.v4.onnx").exists()
    assert not list(scratch.iterdir())
    with pytest.raises(OutputError, match="overwrite the input"):
        convert(archive, archive)


def test_one_of_several_models_is_named_through_the_archive(tmp_path):
    for name in ("classifier", "encoder"):
        model_folder(tmp_path / "all" / name, name)
    archive = pack(tmp_path / "all", tmp_path / "zoo")
    with pytest.raises(ModelFileError, match=r"2 models.*\n.*zoo\.tar.all.classifier"):
        convert(archive)
    assert convert(archive / "all" / "encoder").model == convert(tmp_path / "all" / "encoder").model


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "..\\outside", "{absolute}"])
def test_a_name_cannot_leave_the_scratch_folder(name, tmp_path, scratch):
    with zipfile.ZipFile(archive := tmp_path / "m.zip", "w") as file:
        file.writestr(zipfile.ZipInfo(name.format(absolute=scratch / "outside")), "x")
    with pytest.raises(ModelFileError, match="leads out of the archive"):
        convert(archive)
    assert not list(scratch.iterdir())


def test_links_are_not_followed(tmp_path, scratch):
    with tarfile.open(archive := tmp_path / "m.tar", "w") as file:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(scratch)
        file.addfile(link)
        file.addfile(tarfile.TarInfo("link/outside"), io.BytesIO())
    with pytest.raises(ModelFileError, match=r"m\.tar: no "):
        convert(archive)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("kind", ["tar", "gztar", "zip"])
def test_damage_and_limits_are_reported(kind, tmp_path, monkeypatch):
    archive = pack(model_folder(tmp_path / "m"), tmp_path / "m", kind)
    with monkeypatch.context() as patch, pytest.raises(ModelFileError, match="the limit is"):
        patch.setattr(archives, "MAX_BYTES", 1000)
        convert(archive)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 4])
    with pytest.raises(ModelFileError, match=f"{archive.name}: the archive cannot be read"):
        convert(archive)


def test_a_batch_finds_archives(tmp_path):
    source, tree = tmp_path / "src", tmp_path / "tree"
    pack(model_folder(source / "det_infer"), tree / "det", "gztar")
    pack(model_folder(tree / "rec", "encoder", None), tree / "rec", "zip")
    for name in ("a", "b"):
        model_folder(source / "both" / name, settings=None)
    pack(source / "both", tree / "both")
    (source / "data").mkdir()
    (source / "data" / "labels.json").write_text("{}")
    pack(source / "data", tree / "data")
    (tree / "cut.tar").write_bytes(b"x" * 100)
    for status in ("converted", "unchanged"):
        batch = convert_many(tree, tmp_path / "out", jobs=1)
        assert batch.counts[status] == 5 and [x.model.name for x in batch.failed] == ["cut.tar"]
    folders = ["both/a", "both/b", "det", "rec.zip", "rec"]
    assert set(listing(tmp_path / "out")) == {"det/inference.yml", *(f"{x}/inference.onnx" for x in folders)}


def test_a_folder_gets_the_side_files(tmp_path):
    archive, out = pack(model_folder(tmp_path / "m"), tmp_path / "m"), tmp_path / "out"
    for options in ({}, {"opset": 13}, {"outputs": ["flatten_0"]}, {}):
        assert convert(archive, f"{out}/", **options).side_files == [out / "inference.yml"]
    assert (
        listing(out) == ["inference.onnx", "inference.yml"]
        and (out / "inference.yml").read_bytes() == SETTINGS
    )
    assert convert(archive, tmp_path / "named" / "m.onnx").side_files == []


@pytest.mark.parametrize(
    ("model", "settings", "name"), [("classifier", b"a: 1", "yml"), ("encoder", None, "onnx")]
)
def test_the_files_of_another_model_stay(model, settings, name, tmp_path):
    convert(model_folder(tmp_path / "first"), f"{tmp_path}/out/")
    before = {x: x.read_bytes() for x in (tmp_path / "out").iterdir()}
    with pytest.raises(OutputError, match=f"inference.{name}: a different file"):
        convert(model_folder(tmp_path / "second", model, settings), f"{tmp_path}/out/")
    assert {x: x.read_bytes() for x in (tmp_path / "out").iterdir()} == before


def test_a_batch_replaces_only_its_own_copy(tmp_path):
    source, copy = model_folder(tmp_path / "m") / "inference.yml", tmp_path / "out" / "inference.yml"

    def run():
        return convert_many(source.parent, copy.parent, jobs=1).outcomes[0]

    run()
    copy.unlink()
    assert run().status == "converted" and copy.read_bytes() == SETTINGS
    source.write_text("a: 2")
    assert not run().warnings and copy.read_text() == "a: 2"
    copy.write_text("a: edited")
    source.write_text("a: 3")
    assert "was not copied" in run().warnings[0] and copy.read_text() == "a: edited"
