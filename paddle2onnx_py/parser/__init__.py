"""From a saved model's files to a `Program`. No later stage of a conversion knows a file format."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from paddle2onnx_py.errors import ModelFileError
from paddle2onnx_py.options import as_path
from paddle2onnx_py.parser.file_type import FileType, identify, wrap_os_errors, wrong_type_error
from paddle2onnx_py.parser.limits import MalformedError, check_program_size
from paddle2onnx_py.parser.model_files import (
    ModelFiles,
    StrPath,
    choose_program,
    find_archive,
    find_models,
    locate,
)

if TYPE_CHECKING:
    from paddle2onnx_py.ir.program import Program

__all__ = ["ModelFiles", "find_archive", "find_models", "locate", "read_program", "unpack"]

# What the readers raise when the structure of a file is not what Paddle writes.
_STRUCTURE_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@contextlib.contextmanager
def unpack(model: StrPath) -> Iterator[StrPath]:
    """The model as a path that can be read. For an archive, that is in a scratch folder."""
    path = as_path(model, "the model")
    if (archive := find_archive(path)) is None:
        yield model
        return
    from paddle2onnx_py.parser.archives import unpacked

    with unpacked(archive) as folder:
        inner = folder / path.relative_to(archive)
        if not inner.resolve().is_relative_to(folder.resolve()):
            raise ModelFileError(f"{path}: the path leads out of the archive")
        programs = find_models(inner, recursive=True) if inner.is_dir() else []
        yield choose_program(inner, programs) if programs else inner


def read_program(model: StrPath, params: StrPath | None = None, *, need_weights: bool = True) -> Program:
    """Read the model that a folder, a program file or a path prefix names.

    Without `need_weights`, the weights are not read, and their variables have no `data`.
    """
    from paddle2onnx_py.parser.params_file import attach_weights  # finding models needs no numpy

    files = locate(model, params)
    path = files.program
    file_type = identify(path)
    # Each reader is imported on demand, since only the legacy one needs protobuf.
    if file_type is FileType.PIR:
        from paddle2onnx_py.parser.pir import read
    elif file_type is FileType.LEGACY:
        from paddle2onnx_py.parser.legacy import read
    else:
        raise wrong_type_error(path, file_type, "a Paddle program")

    try:
        with wrap_os_errors(path):
            check_program_size(path.stat().st_size)
            return read(path, partial(attach_weights, files=files) if need_weights else lambda *_: [])
    except MalformedError as error:
        raise ModelFileError(f"{path}: {error}") from error
    except _STRUCTURE_ERRORS as error:
        raise ModelFileError(f"{path}: the program is damaged ({type(error).__name__}: {error})") from error
