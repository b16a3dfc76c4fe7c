"""Weights files: a sequence of records, each a small header and a tensor's bytes. Only headers are read."""

import contextlib
import math
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np

from paddle2onnx_py.errors import ModelFileError
from paddle2onnx_py.ir.dtypes import (
    FLOAT16,
    FLOAT32,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    Array,
    DType,
    is_float,
)
from paddle2onnx_py.ir.program import Var
from paddle2onnx_py.ir.weights import CompressedWeight, ComputedWeight, StoredWeight, Weight
from paddle2onnx_py.parser.element_types import BY_CODE
from paddle2onnx_py.parser.file_type import FileType, identify, wrap_os_errors, wrong_type_error
from paddle2onnx_py.parser.model_files import ModelFiles, usual_weights_path

# `attach_weights`, with `files` bound.
AttachWeights: TypeAlias = Callable[[list[Var], Iterable[str], Mapping[str, "Scales"] | None], list[Path]]

_PREFIX = struct.Struct("<IQ")  # version, number of LoD levels
_LOD_LEVEL = struct.Struct("<Q")  # its size in bytes
_TENSOR = struct.Struct("<Ii")  # version, size of the description
_MAX_LOD_LEVELS = 8
_MAX_TABLE_BYTES = 1 << 30  # of a sparse table, once it has a row for every id
_MAX_DESCRIPTION_BYTES = 128
_DTYPE_TAG, _DIM_TAG = 0x08, 0x10


class Scales(NamedTuple):
    """Of a weight that is stored as integers: one, or one for each index along the axis."""

    values: Sequence[float]
    axis: int


def attach_weights(
    weights: list[Var], op_types: Iterable[str], scales: Mapping[str, Scales] | None, *, files: ModelFiles
) -> list[Path]:
    """Point each variable at its record, and return the files used.

    `scales` is None for PIR, since Paddle's `WeightQuantization` compresses only legacy models.
    """
    source = files.params
    quantized = any("quantize" in op_type for op_type in op_types)
    with wrap_os_errors(source or files.program):
        if source is not None and source.is_file():
            if weights or source.stat().st_size:
                _attach_file(sorted(weights, key=lambda weight: weight.name), source, quantized, scales)
            return [source]
        if not weights:
            return []
        if source is None or source.is_dir():
            paths = [_weight_path(source or files.program.parent, weight.name, files) for weight in weights]
            if any(path.is_file() and path != files.program for path in paths):
                for weight, path in zip(weights, paths, strict=True):
                    _attach_file([weight], path, quantized, scales)
                return paths
            source = usual_weights_path(files.program)
    raise ModelFileError(
        f"{source}: weights file not found, and {files.program.name} needs {_format_count(len(weights))}; "
        "if the file has another name, give it with --params"
    )


def _weight_path(folder: Path, name: str, files: ModelFiles) -> Path:
    path = PureWindowsPath(name)  # the stricter reading: it knows drives and both separators
    if path.anchor or ".." in path.parts or "\0" in name:
        raise ModelFileError(f"{files.program}: the weight name {name!r} leads outside the model's folder")
    return folder / name


def _attach_file(
    weights: list[Var], path: Path, quantized: bool, scales: Mapping[str, Scales] | None
) -> None:
    file_type = identify(path)
    with wrap_os_errors(path), path.open("rb") as file:
        if file_type is not FileType.WEIGHTS and not _read_selected_rows(file, path, 0):
            raise wrong_type_error(path, file_type, "the weights of an inference model")
        file.seek(0)
        records = list(islice(_read_records(file, path), len(weights) + 1))
    if len(records) > len(weights):
        raise _mismatch_error(path, f"it holds more than the {_format_count(len(weights))} needed")
    if len(records) < len(weights):
        raise _mismatch_error(path, f"it ends early, after {len(records)} of {_format_count(len(weights))}")
    for weight, record in zip(weights, records, strict=True):
        if not _is_shape_compatible(weight.shape, record.shape):
            declared = [-1 if dim is None else dim for dim in weight.shape or ()]
            raise _mismatch_error(path, f"{weight.name} has shape {list(record.shape)}, not {declared}")
        if scales is not None and weight.dtype == FLOAT32 and record.dtype == FLOAT16:
            record = CompressedWeight(record)
        elif scales and weight.dtype == FLOAT32 and record.dtype in (INT8, INT16) and weight.name in scales:
            values, axis = scales[weight.name]
            if len(values) not in (1, record.shape[axis]):
                raise _mismatch_error(path, f"{weight.name} does not have {len(values)} channels")
            aligned = np.array(values, FLOAT32).reshape(
                -1, *[1] * (len(record.shape) - 1 if axis == 0 else 0)
            )
            record = CompressedWeight(record, aligned)
        if not _is_dtype_compatible(weight.dtype, record.dtype, quantized):
            raise _mismatch_error(path, f"{weight.name} is {record.dtype}, not {weight.dtype}")
        weight.data, weight.dtype, weight.shape = record, record.dtype, record.shape


def _format_count(count: int) -> str:
    return "1 tensor" if count == 1 else f"{count} tensors"


def _mismatch_error(path: Path, cause: str) -> ModelFileError:
    return ModelFileError(f"{path}: the weights do not match the program: {cause}")


def _is_shape_compatible(declared: tuple[int | None, ...] | None, stored: tuple[int, ...]) -> bool:
    """Quantization tools reshape what they store, but nothing resizes or transposes it."""
    if declared is None or declared == stored:
        return True
    known = [dim for dim in declared if dim is not None]
    if len(known) < len(declared):
        return len(declared) != len(stored) or all(
            want in (None, got) for want, got in zip(declared, stored, strict=True)
        )
    wanted, found = ([dim for dim in shape if dim != 1] for shape in (known, stored))
    return wanted == found if len(wanted) == len(found) else math.prod(wanted) == math.prod(found)


def _is_dtype_compatible(declared: DType | None, stored: DType, quantized: bool) -> bool:
    """Quantization tools may store 8-bit integers where a float is declared, and the reverse."""
    if declared is None or declared == stored:
        return True
    if is_float(declared):
        return quantized and stored in (INT8, UINT8)
    return quantized and declared in (INT8, INT32) and stored == FLOAT32


def _read_records(file: BinaryIO, path: Path) -> Iterator[Weight]:
    size = os.fstat(file.fileno()).st_size
    while (start := file.tell()) < size:
        try:
            record, table = _read_header(file, path, size), None
        except (struct.error, EOFError, ValueError) as error:
            if not (sparse := _read_selected_rows(file, path, start)):
                is_short = not isinstance(error, ValueError)
                cause = "cut short in the header" if is_short else "damaged: no tensor starts"
                raise ModelFileError(f"{path}: the file is {cause} at byte {start:,}") from None
            record, table = sparse
        if record.nbytes > size - record.offset:
            raise ModelFileError(
                f"{path}: the file is cut short: a tensor of shape {list(record.shape)} needs "
                f"{record.nbytes:,} bytes, and {size - record.offset:,} are left"
            )
        file.seek(record.offset + record.nbytes)
        yield table or record


def _read_selected_rows(file: BinaryIO, path: Path, start: int) -> tuple[StoredWeight, Weight] | None:
    """The rows of a sparse table, and the whole table, if the record is one.

    It has a count of rows, their ids and a height where a dense record has its LoD.
    """
    with contextlib.suppress(struct.error, EOFError, ValueError, OSError):
        file.seek(start)
        version, count = _PREFIX.unpack(file.read(_PREFIX.size))
        numbers = StoredWeight(INT64, (count + 1,), path, file.tell())
        file.seek(numbers.offset + numbers.nbytes)
        if version == 0 and (rows := _read_tensor(file, path)).shape[:1] == (count,):
            return rows, _as_table(rows, numbers.load()[:-1], int(numbers.load()[-1]))
    return None


def _as_table(rows: StoredWeight, ids: Array, height: int) -> Weight:
    """An id without a row gets zeros."""
    shape = (max(height, int(ids.max(initial=-1)) + 1), *rows.shape[1:])
    if shape == rows.shape and np.array_equal(ids, np.arange(len(ids))):
        return rows

    def fill() -> Array:
        table = np.zeros(shape, rows.dtype)
        table[ids[::-1]] = rows.load()[::-1]  # the first row of an id counts
        return table

    table = ComputedWeight(rows.dtype, shape, fill)
    if table.nbytes > _MAX_TABLE_BYTES or ids.min(initial=0) < 0:
        raise ModelFileError(
            f"{rows.path}: a sparse table (SelectedRows) has ids from {ids.min(initial=0):,} "
            f"to {shape[0] - 1:,}, and a table with a row for each id "
            f"may take at most {_MAX_TABLE_BYTES >> 30} GiB"
        )
    return table


def _read_header(file: BinaryIO, path: Path, size: int) -> StoredWeight:
    version, lod_levels = _PREFIX.unpack(file.read(_PREFIX.size))
    if version or lod_levels > _MAX_LOD_LEVELS:
        raise ValueError
    for _ in range(lod_levels):
        (skipped,) = _LOD_LEVEL.unpack(file.read(_LOD_LEVEL.size))
        file.seek(min(file.tell() + skipped, size))
    return _read_tensor(file, path)


def _read_tensor(file: BinaryIO, path: Path) -> StoredWeight:
    version, length = _TENSOR.unpack(file.read(_TENSOR.size))
    if version or not 0 < length <= _MAX_DESCRIPTION_BYTES:
        raise ValueError
    if len(description := file.read(length)) < length:
        raise EOFError
    tag, code, *rest = _decode_varints(description)
    shape = tuple(rest[1::2])
    if tag != _DTYPE_TAG or code not in BY_CODE or rest[::2] != [_DIM_TAG] * len(shape):
        raise ValueError
    if math.prod(dim for dim in shape if dim) >> 59:  # negative, or beyond numpy even when empty
        raise ValueError
    return StoredWeight(BY_CODE[code], shape, path, file.tell())


def _decode_varints(data: bytes) -> list[int]:
    numbers, number, shift = [], 0, 0
    for byte in data:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    if shift:
        raise ValueError
    return numbers
