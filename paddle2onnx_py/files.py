"""Put finished files in place so that no failure, and no kill, costs an older one."""

import os
import shutil
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from paddle2onnx_py.errors import OutputError

_SCRATCH = ".paddle2onnx-"


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def check_target(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that is not a file's name, or is one of `inputs` under any alias."""
    with blaming(path):
        real = Path(os.path.realpath(path))  # sees through "missing/../model.json" too
        if not (folder := _nearest_existing(real.parent)).is_dir():
            raise OutputError(f"cannot write {path}: {folder} is not a folder")
        if not real.exists():
            return
        status = real.stat()
        if stat.S_ISDIR(status.st_mode):
            raise OutputError(f"cannot write {path}: it is a folder; name a file in it")
        if not stat.S_ISREG(status.st_mode):
            raise OutputError(f"cannot write {path}: it is not a regular file")
        for source in inputs:
            if source.exists() and os.path.samestat(status, source.stat()):
                raise OutputError(f"cannot write {path}: that would overwrite the input {source}")


def for_native_code(path: Path) -> str:
    """The text whose UTF-8 names the file, whatever the locale. ONNX and its runtime open that."""
    return os.fsencode(path).decode(errors="surrogateescape")


def is_inside(path: Path) -> bool:
    """Whether the path, joined to any folder, names a file within that folder."""
    return bool(path.name) and not path.anchor and ".." not in path.parts


def scratch_name() -> str:
    return f"{_SCRATCH}{os.urandom(6).hex()}"


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A scratch folder on `path`'s file system, gone afterwards.

    Not `tempfile`'s: on Windows, files moved out of its folders stay private to their owner.
    """
    path_in_full = _in_full(path)
    stage = _nearest_existing(path_in_full.parent) / f"{scratch_name()}{_stage_suffix(path_in_full)}"
    try:
        with blaming(path):
            stage.mkdir()
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def sweep(paths: Iterable[Path]) -> None:
    """Remove what killed processes had staged for these paths, and nothing that is staged for another."""
    targets = list(map(_in_full, paths))
    suffixes = set(map(_stage_suffix, targets))
    for folder in {folder for target in targets for folder in target.parents}:  # any was once the nearest
        with suppress(OSError):
            for stage in folder.glob(f"{_SCRATCH}*.tmp"):
                if stage.name[stage.name.rindex("-") :] in suffixes:
                    shutil.rmtree(stage, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with staging(path) as stage, blaming(path):
        (stage / path.name).write_text(text, encoding="utf-8")
        move(stage / path.name, path)


def move(staged: Path, path: Path) -> None:
    with blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(path)


def move_with_data(data: Path, data_path: Path, models: dict[Path, Path]) -> None:
    """Move a data file, then each staged model that needs it to its target."""
    is_new = not data_path.exists()
    try:
        move(data, data_path)
        for staged, path in models.items():
            move(staged, path)
    except BaseException:
        if is_new and not data.exists() and all(staged.exists() for staged in models):
            data_path.unlink()
        raise


def _in_full(path: Path) -> Path:
    return Path(os.path.realpath(path.parent), path.name)


def _stage_suffix(path: Path) -> str:
    return f"-{zlib.crc32(os.fsencode(path)):08x}.tmp"


def _nearest_existing(path: Path) -> Path:
    return next((folder for folder in (path, *path.parents) if folder.exists()), path)
