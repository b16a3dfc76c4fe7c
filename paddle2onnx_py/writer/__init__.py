"""Turn a finished graph into an ONNX model, in memory or streamed to disk."""

import io
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import onnx

from paddle2onnx_py import files
from paddle2onnx_py.errors import UnsupportedError, UsageError
from paddle2onnx_py.files import check_target
from paddle2onnx_py.graph import Model
from paddle2onnx_py.writer.naming import paddle_op_name
from paddle2onnx_py.writer.stream import DataFile, ModelFile, Piece, pour, size

__all__ = [
    "Written",
    "check_target",
    "data_path_beside",
    "paddle_op_name",
    "to_proto",
    "write",
    "write_shared",
]

MAX_PROTO_BYTES = (1 << 31) - (1 << 20)  # protobuf's 2 GB, less room for its parsers' margins


class Written(NamedTuple):
    path: Path
    data_path: Path | None
    nbytes: int  # of both files


def to_proto(model: Model) -> onnx.ModelProto:
    pieces = ModelFile(model).pieces()
    if (nbytes := size(pieces)) > MAX_PROTO_BYTES:
        raise UsageError(
            f"the model takes {nbytes / 1e9:.1f} GB, and ONNX holds at most 2 GB in memory; "
            "name an output file, and the weights will be stored beside it"
        )
    buffer = io.BytesIO()
    pour(pieces, buffer)
    return onnx.ModelProto.FromString(buffer.getvalue())


def write(
    model: Model,
    path: Path,
    *,
    inputs: Iterable[Path] = (),
    external_data: bool | str = False,
    check: Callable[[Path], None] | None = None,
) -> Written:
    """Write `model` to `path`. Whatever goes wrong, `path` holds a whole model: the older or the new.

    `inputs` are never overwritten. Weights go to a second file if `external_data` asks for one or names
    one, or if the model is over 2 GB. `check` is given the finished model before it replaces the older,
    and vetoes it by raising.
    """
    inputs = list(inputs)
    check_target(path, inputs)
    file = ModelFile(model)
    if not external_data and (nbytes := size(pieces := file.pieces())) <= MAX_PROTO_BYTES:
        with files.staging(path) as stage:
            staged = _save(pieces, stage / path.name, path)
            if check:
                check(staged)
            files.move(staged, path)
        return Written(path, None, nbytes)
    name = external_data if external_data and isinstance(external_data, str) else f"{path.name}.data"
    return _write_with_data({path: file}, data_path_beside(path, name), inputs, check)[0]


def data_path_beside(path: Path, name: str) -> Path:
    if Path(name).name != name:
        raise UsageError(f"the external data's name must be a file name with no folder, not {name!r}")
    return path.parent / name


def write_shared(
    models: dict[Path, Model],
    data_path: Path,
    inputs: Iterable[Path] = (),
    check: Callable[[Path], None] | None = None,
) -> list[Written]:
    """Write models beside one data file, which holds each `Value.data` object once."""
    inputs = list(inputs)
    for path in models:
        check_target(path, inputs)
    laid_out = {path: ModelFile(model) for path, model in models.items()}
    return _write_with_data(laid_out, data_path, inputs, check)


def _write_with_data(
    models: dict[Path, ModelFile],
    data_path: Path,
    inputs: list[Path],
    check: Callable[[Path], None] | None = None,
) -> list[Written]:
    _check_layout(list(models), data_path)
    check_target(data_path, inputs)
    data = DataFile()
    contents = {path: file.pieces(data, _location(data_path)) for path, file in models.items()}
    if any(size(pieces) > MAX_PROTO_BYTES for pieces in contents.values()):
        raise UnsupportedError("the graph is over ONNX's limit of 2 GB even without its weights")
    with files.staging(next(iter(models))) as stage:
        staged = {_save(pieces, stage / path.name, path): path for path, pieces in contents.items()}
        staged_data = _save(data.pieces, stage / data_path.name, data_path)
        if check:
            for staged_model in staged:
                check(staged_model)
        bridge = _bridge(models, data, staged_data, data_path)
        files.move_with_data(staged_data, data_path, staged)
        if bridge:
            with files.blaming(bridge):
                bridge.unlink()
    return [Written(path, data_path, size(pieces) + data.nbytes) for path, pieces in contents.items()]


def _bridge(models: dict[Path, ModelFile], data: DataFile, staged_data: Path, data_path: Path) -> Path | None:
    """Free `data_path` of the older models that may read it, since two files cannot be renamed at once.

    They are replaced by new models that read a copy of the new data, whose path is returned. A hard link
    would be cheaper than the copy, but onnx refuses data files that have several.
    """
    older = [path for path in models if path.exists()]
    if not older or not data_path.exists():
        return None
    stage, name = staged_data.parent, f"{files.scratch_name()}.data"
    with files.blaming(data_path):
        shutil.copyfile(staged_data, stage / name)
    staged = {
        _save(models[path].pieces(data, name), stage / files.scratch_name(), path): path for path in older
    }
    files.move_with_data(stage / name, data_path.parent / name, staged)
    return data_path.parent / name


def _location(data_path: Path) -> str:
    name = files.for_native_code(Path(data_path.name))
    try:
        name.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{data_path}: ONNX needs the name of a data file to be in UTF-8") from None
    return name


def _check_layout(paths: list[Path], data_path: Path) -> None:
    names = {data_path.name.casefold()}  # some file systems ignore letter case
    for path in paths:
        if path.parent.resolve() != data_path.parent.resolve():
            raise UsageError(f"{path} must be in the same folder as its external data, {data_path}")
        if path.name.casefold() in names:
            raise UsageError(f"two of the files to write are both called {path.name}")
        names.add(path.name.casefold())


def _save(pieces: list[Piece], staged: Path, target: Path) -> Path:
    with files.blaming(target), staged.open("wb") as file:
        pour(pieces, file)
    return staged
