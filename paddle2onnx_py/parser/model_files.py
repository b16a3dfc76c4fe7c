"""Which files make up a model."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

from paddle2onnx_py.errors import ModelFileError
from paddle2onnx_py.options import as_path
from paddle2onnx_py.parser.file_type import PROGRAMS, FileType, identify, wrap_os_errors, wrong_type_error

StrPath: TypeAlias = str | os.PathLike[str]

_PROGRAM_SUFFIXES = (".json", ".pdmodel")
_ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".zip")
_USUAL_PROGRAM_NAMES = ("__model__", "__model__.json", "model.json", "inference.json")
_MAX_LISTED = 20
_SETTLING_SECONDS = 2


class ModelFiles(NamedTuple):
    program: Path
    params: Path | None  # a combined weights file, or a folder with a file per weight; None if neither

    @property
    def weights(self) -> list[Path]:
        """The files that may hold weights. Only the program tells which of a folder's are used."""
        if self.params is None:
            return []
        if not self.params.is_dir():
            return [self.params]
        files = (folder / name for folder, names in _walk(self.params, recursive=True) for name in names)
        return [file for file in files if _try_identify(file) is FileType.WEIGHTS]


def locate(model: StrPath, params: StrPath | None = None) -> ModelFiles:
    """Resolve a folder, a program file or a path prefix, reading no more than the files' first bytes."""
    path = as_path(model, "the model")
    with wrap_os_errors(path):
        program = _find_program(path)
        return ModelFiles(program, _find_weights(program) if params is None else as_path(params, "params"))


def find_models(folder: StrPath, recursive: bool = False) -> list[Path]:
    """The program files in a folder, sorted. Hidden files and folders are skipped.

    A file that is only named like a program counts where no real one is beside it, or where it has
    weights of its own, so that a failed download is reported, not overlooked.
    """
    found: list[Path] = []
    with wrap_os_errors(Path(folder)):
        for parent, names in _walk(Path(folder), recursive):
            found += _filter_programs([parent / name for name in names if _may_be_program(name)])
    return sorted(found)


def find_archive(path: Path) -> Path | None:
    """The archive that the path names, or leads into."""
    return next((x for x in (path, *path.parents) if archive_stem(x) and os.path.isfile(x)), None)  # noqa: PTH113


def archive_stem(path: Path) -> str | None:
    """The name without its suffix, if that is an archive's."""
    return next((path.name[: -len(x)] for x in _ARCHIVE_SUFFIXES if path.name.lower().endswith(x)), None)


def find_archives(folder: Path, recursive: bool) -> list[Path]:
    with wrap_os_errors(folder):
        found = (parent / name for parent, names in _walk(folder, recursive) for name in names)
        return list(filter(archive_stem, found))


def guess_programs(names: Collection[Path]) -> list[Path]:
    """The programs among the files of an archive, by their names alone."""
    visible = {x for x in names if not any(part.startswith((".", "__MACOSX")) for part in x.parts)}

    def is_program(file: Path) -> bool:
        name = file.name.lower()
        if name.endswith(".pdmodel") or name == "__model__":
            return True
        weights = file.with_name("params") if name == "model" else usual_weights_path(file)
        return name.endswith((".json", "model")) and weights in visible

    return sorted(filter(is_program, visible))


def usual_weights_path(program: Path) -> Path:
    name = program.name
    if name.lower() == "__model__":
        return program.with_name("__params__")
    stem = program.stem if program.suffix.lower() in _PROGRAM_SUFFIXES else name
    return program.with_name(f"{stem}.pdiparams")


def _find_program(path: Path) -> Path:
    if path.is_file():
        return path
    found = find_models(path) if path.is_dir() else []
    if not found and path.name:
        names = [path.name + suffix for suffix in _PROGRAM_SUFFIXES]
        found = _filter_programs(files_named(path.parent, names))
    if found:
        return choose_program(path, found)
    if path.is_dir():
        raise _no_model_error(path)
    if path.exists():
        return path
    raise ModelFileError(f"{path}: not found, as a file, a folder or the prefix of a .json or .pdmodel")


def choose_program(path: Path, found: list[Path]) -> Path:
    """The only real one of the programs that were found under the path."""
    if len(found) > 1:
        found = [file for file in found if _try_identify(file) in PROGRAMS] or found
    if len(found) > 1:
        raise _choice_error(f"{path}: there are {len(found)} models; name one of them", found)
    return found[0]


def _no_model_error(folder: Path) -> ModelFileError:
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    inner = [entry for entry in entries if entry.is_dir() and os.access(entry, os.R_OK)]
    if below := [program for entry in inner for program in find_models(entry)]:
        return _choice_error(f"{folder}: no model in the folder itself; name one of these", below)
    for entry in entries:
        if entry.suffix.lower() in (".pdparams", ".nb"):
            return wrong_type_error(entry, _try_identify(entry), "a Paddle program")
    if archives := list(filter(archive_stem, entries)):
        return _choice_error(f"{folder}: no model in the folder itself; name an archive", archives)
    return ModelFileError(f"{folder}: no Paddle program (.json, .pdmodel or __model__) in this folder")


def _choice_error(message: str, paths: list[Path]) -> ModelFileError:
    lines = "".join(f"\n  {path}" for path in paths[:_MAX_LISTED])
    more = f"\n  and {len(paths) - _MAX_LISTED} more" if len(paths) > _MAX_LISTED else ""
    return ModelFileError(f"{message}:{lines}{more}")


def _walk(top: Path, recursive: bool) -> Iterator[tuple[Path, list[str]]]:
    """Each visible folder with the names of its visible files."""

    def fail_at_top(error: OSError) -> None:
        if Path(error.filename) == top:
            raise error

    def should_visit(folder: Path) -> bool:
        """A link is followed unless it leads to a parent, or to a folder that is visited anyway."""
        if not folder.is_symlink():
            return True
        target = folder.resolve()
        is_known = target in real_top.parents or not trees.isdisjoint([target, *target.parents])
        if not is_known:
            trees.add(target)
        return not is_known

    real_top = top.resolve()
    trees = {real_top}
    for folder, folders, names in os.walk(top, onerror=fail_at_top, followlinks=True):
        visible = (name for name in sorted(folders) if recursive and not name.startswith((".", "__MACOSX")))
        folders[:] = [name for name in visible if should_visit(Path(folder, name))]
        yield Path(folder), sorted(name for name in names if not name.startswith("."))


def _try_identify(path: Path) -> FileType:
    try:
        return identify(path)
    except ModelFileError:
        return FileType.UNKNOWN


def _may_be_program(name: str) -> bool:
    """Avoids opening every image of a data set that is stored beside a model."""
    name = name.lower()
    return name.endswith(".json") or "model" in name or "." not in name


def _filter_programs(files: list[Path]) -> list[Path]:
    kinds = {file: _try_identify(file) for file in files}
    real = [file for file, kind in kinds.items() if kind in PROGRAMS]
    broken = [file for file, kind in kinds.items() if _is_broken_program(file, kind)]
    if not real or not broken:
        return real or broken
    claimed = set(map(_find_weights, real))
    stems = {file.stem.strip("_") for file in real}  # a stub for the same model under its other name
    others = (x for x in broken if x.stem.strip("_") not in stems and kinds[x] is not FileType.OTHER_JSON)
    weights = {file: usual_weights_path(file) for file in others}
    return real + [
        file for file, own in weights.items() if own not in claimed and own.is_file() and own.stat().st_size
    ]


def _is_broken_program(file: Path, kind: FileType) -> bool:
    if kind in PROGRAMS:
        return False
    name = file.name.lower()
    if name.endswith(".pdmodel") or (name in _USUAL_PROGRAM_NAMES and kind is not FileType.OTHER_JSON):
        return True
    if name == "model":
        return file.with_name("params").is_file()
    return name.endswith(".json") and usual_weights_path(file).is_file()


def _find_weights(program: Path) -> Path | None:
    usual = usual_weights_path(program)
    if usual.is_file():
        return usual
    stem = program.stem.lower()
    names = [usual.name, f"{stem}.pdiparams", f"{stem}.params"]
    if "model" in stem:  # __model__ and __params__, det_model and det_params
        names.append(stem.replace("model", "params"))
    if stem.strip("_") == "model":
        names += ["__params__", "params"]
    if found := files_named(program.parent, names):
        return found[0]
    if stem.strip("_") == "model" and program.suffix.lower() != ".pdmodel" and program.name != "model.json":
        return program.parent
    # Some old exports give real weights the checkpoints' suffix; a checkpoint is explained when read.
    return next(iter(files_named(program.parent, [f"{stem}.pdparams"])), None)


def files_named(folder: Path, names: Iterable[str]) -> list[Path]:
    """The files in the folder that have one of the names, in any letter case."""
    try:
        status = folder.stat()
        # A batch asks once for each model. Timestamps are coarse, so a folder that just changed is reread.
        is_settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLING_SECONDS
        cache_key = (status.st_dev, status.st_ino, status.st_mtime_ns) if is_settled else object()
        present = _list_folder(folder, cache_key)
    except OSError:
        return []
    actual_names = (name if (folder / name).is_file() else present.get(name.lower()) for name in names)
    return [file for name in actual_names if name and (file := folder / name).is_file()]


@functools.lru_cache(maxsize=1)
def _list_folder(folder: Path, cache_key: object) -> dict[str, str]:
    return {entry.name.lower(): entry.name for entry in os.scandir(folder)}
