"""Put finished files in place so that no failure, kill or power cut loses an older one."""

import itertools
import os
import shutil
import stat
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from paddle2onnx_py.errors import OutputError
from paddle2onnx_py.options import AnyPath, as_path
from paddle2onnx_py.support import locks

Stamp: TypeAlias = list[int]

SCRATCH_PREFIX = ".paddle2onnx-"
JOURNAL_NAME = ".paddle2onnx.state"
_REMOVAL_ATTEMPTS = 10

_staging_folders: set[Path] = set()
_staging_lock = threading.Lock()


@contextmanager
def wrap_write_errors(path: Path) -> Iterator[None]:
    """Report a failure of the file system as an `OutputError` about `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def check_target(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that is not a file's name, or is one of `inputs` under any alias."""
    with wrap_write_errors(path):
        real = Path(os.path.realpath(path))  # also resolves "missing/../model.json"
        if not (folder := _nearest_existing(real.parent)).is_dir():
            raise OutputError(f"cannot write {path}: {folder} is not a folder")
        if path.name.casefold() == JOURNAL_NAME:
            raise OutputError(f"cannot write {path}: batches keep their state under that name")
        if not real.exists():
            return
        status = real.stat()
        if stat.S_ISDIR(status.st_mode):
            raise OutputError(f"cannot write {path}: it is a folder; name a file in it")
        if not stat.S_ISREG(status.st_mode):
            raise OutputError(f"cannot write {path}: it is not a regular file")
        if source := find_alias(real, inputs):
            raise OutputError(f"cannot write {path}: that would overwrite the input {source}")


def find_alias(path: Path, others: Iterable[Path]) -> Path | None:
    """The first of `others` that is the same file as `path`."""
    return next((x for x in others if x.exists() and path.exists() and path.samefile(x)), None)


def output_path(given: AnyPath, default_name: str) -> Path:
    """A trailing separator, which `Path` would drop, means a folder to write `default_name` in."""
    path = as_path(given, "the output")
    return path / default_name if names_folder(given) else path


def names_folder(given: AnyPath) -> bool:
    folder, name = os.path.split(given)
    return bool(folder) and name in ("", os.curdir)


def onnx_name(program: Path) -> str:
    """inference.onnx for inference.json, and __model__.onnx for __model__."""
    return f"{program.stem if program.suffix.lower() in ('.json', '.pdmodel') else program.name}.onnx"


def numbered(path: Path) -> Iterator[Path]:
    """weights.data, then weights-2.data, weights-3.data and so on."""
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def stamp(path: Path) -> Stamp | None:
    """Differs after any write. Archives and `cp -p` restore the mtime, but not the ctime."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def for_native_code(path: Path) -> str:
    """The text whose UTF-8 names the file, whatever the locale. ONNX and its runtime open that."""
    return os.fsencode(path).decode(errors="surrogateescape")


def is_inside(path: Path) -> bool:
    """Whether the path, joined to any folder, names a file within that folder."""
    return bool(path.name) and not path.anchor and ".." not in path.parts


def in_real_folder(path: Path) -> Path:
    """The entry that a rename to `path` replaces: links are resolved, except for the last part."""
    return Path(os.path.realpath(path.parent), path.name)


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A scratch folder on `path`'s file system, locked while in use and gone afterwards.

    Not `tempfile`'s: on Windows, files moved out of its folders stay private to their owner.
    """
    target = in_real_folder(path)
    stage = (
        _nearest_existing(target.parent) / f"{SCRATCH_PREFIX}{os.urandom(6).hex()}{_staging_suffix(target)}"
    )
    with ExitStack() as stack:
        _staging_folders.add(stage)
        stack.callback(_staging_folders.remove, stage)
        stack.callback(shutil.rmtree, stage, ignore_errors=True)
        with wrap_write_errors(path):
            with _staging_lock:
                stage.mkdir()
            stack.enter_context(locks.locked(stage))
        yield stage


def discard_staging_folders() -> None:
    """Remove all that this process has staged, just before it is killed. Its other threads still run."""
    _staging_lock.acquire()  # and never release it, so that no new folder follows
    for stage in list(_staging_folders):
        for _ in range(_REMOVAL_ATTEMPTS):  # a file that is created during one attempt makes that one fail
            shutil.rmtree(stage, ignore_errors=True)


def remove_abandoned_staging(paths: Iterable[Path]) -> None:
    """Remove what killed processes had staged for these paths, and nothing that a running one has."""
    targets = list(map(in_real_folder, paths))
    suffixes = set(map(_staging_suffix, targets))
    for folder in {
        folder for target in targets for folder in target.parents
    }:  # a stage may be in any of them
        with suppress(OSError):
            for stage in folder.glob(f"{SCRATCH_PREFIX}*.tmp"):
                if stage.name[stage.name.rindex("-") :] in suffixes and _is_abandoned(stage):
                    shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Make `path`'s folder, and keep other runs from putting files in it, so that a check stays true."""
    with wrap_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with locks.locked(path.parent):
            yield


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    with staging(path) as stage, wrap_write_errors(path):
        (stage / path.name).write_bytes(content)
        move({stage / path.name: path})


def move(targets: dict[Path, Path]) -> None:
    """Move each staged file to its target, in order. If one replaces a file, all are synced to disk."""
    is_replacing = any(path.exists() for path in targets.values())
    for staged, path in targets.items():
        with wrap_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if is_replacing:
                _sync(staged, os.O_RDWR)
            staged.replace(path)
        if is_replacing:
            with suppress(OSError):  # Windows and some file systems cannot sync a folder
                _sync(path.parent, os.O_RDONLY)


def move_with_data(data: Path, data_path: Path, models: dict[Path, Path]) -> None:
    """Move a data file, then each staged model that needs it to its target."""
    is_new = not data_path.exists()
    try:
        move({data: data_path, **models})
    except BaseException:
        if is_new and not data.exists() and all(staged.exists() for staged in models):
            data_path.unlink()
        raise


def _is_abandoned(stage: Path) -> bool:
    with suppress(OSError):
        if any(stage.iterdir()):  # an empty one may be so new that it is not locked yet
            with locks.locked(stage, wait=False):
                return True
    return False


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _staging_suffix(path: Path) -> str:
    return f"-{zlib.crc32(os.fsencode(path)):08x}.tmp"


def _nearest_existing(path: Path) -> Path:
    return next((folder for folder in (path, *path.parents) if folder.exists()), path)
