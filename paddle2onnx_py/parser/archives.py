"""Models in tar and zip files. `models.tar/det` names a folder in an archive."""

import contextlib
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from paddle2onnx_py.errors import ModelFileError, OutputError, shown_as
from paddle2onnx_py.parser.file_type import FileType, identify, wrap_os_errors, wrong_type_error
from paddle2onnx_py.support import files

MAX_BYTES = 32 << 30
MAX_FILES = 20_000
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_CHUNK_BYTES = 1 << 20


class TooLargeError(ModelFileError):
    """An archive is past a limit."""


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None  # None for a folder, a symbolic link or a device


@contextlib.contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """A scratch folder with the archive's regular files. Messages name it as the archive."""
    with tempfile.TemporaryDirectory(prefix="paddle2onnx-") as scratch, shown_as(scratch, str(archive)):
        with _reading(archive) as members:
            for name, member in members:
                _extract(archive, member, Path(scratch, name))
        yield Path(scratch)


def list_files(archive: Path) -> list[Path]:
    with _reading(archive) as members:
        return [name for name, _ in members]


@contextlib.contextmanager
def _reading(archive: Path) -> Iterator[Iterator[tuple[Path, _Member]]]:
    if (file_type := identify(archive)) not in (FileType.ARCHIVE, FileType.UNKNOWN):
        raise wrong_type_error(archive, file_type, "an archive")
    with wrap_os_errors(archive), archive.open("rb") as file:
        try:
            is_zip, _ = file.read(2) == b"PK" and zipfile.is_zipfile(file), file.seek(0)
            yield _check(archive, _list_zip(file) if is_zip else _list_tar(file))
        except _DAMAGE as error:
            cause = "it is not a complete tar or zip file" if isinstance(error, tarfile.TarError) else error
            raise ModelFileError(f"{archive}: the archive cannot be read: {cause}") from error


def _list_zip(file: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            yield _Member(
                entry.filename, entry.file_size, None if entry.is_dir() else partial(archive.open, entry)
            )


def _list_tar(file: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=file) as archive:
        for entry in archive:
            yield _Member(
                entry.name, entry.size, partial(archive.extractfile, entry) if entry.isfile() else None
            )


def _check(archive: Path, members: Iterator[_Member]) -> Iterator[tuple[Path, _Member]]:
    """Each header is checked before its contents are read, and neither library reads past that size."""
    total = 0
    for count, member in enumerate(members, 1):
        total += member.size
        if total > MAX_BYTES or count > MAX_FILES:
            raise TooLargeError(
                f"{archive}: the limit is {MAX_BYTES >> 30} GiB and {MAX_FILES:,} files, unpacked"
            )
        if member.open:
            if not files.is_inside(name := Path(member.name.replace("\\", "/"))):
                raise ModelFileError(f"{archive}: the name {member.name} leads out of the archive")
            yield name, member


def _extract(archive: Path, member: _Member, path: Path) -> None:
    source = member.open and member.open()
    assert source is not None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.size > shutil.disk_usage(path.parent).free:
            raise OutputError(f"{archive}: there is no room to unpack it; set TMPDIR to a larger disk")
        target = path.open("wb")
    except OSError as error:
        raise ModelFileError(f"{archive}: {member.name} cannot be unpacked: {error.strerror}") from error
    with source, target:
        shutil.copyfileobj(source, target, _CHUNK_BYTES)
