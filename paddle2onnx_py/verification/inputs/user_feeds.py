"""The inputs that the user gives: arrays, images, or a folder of them."""

import functools
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paddle2onnx_py.errors import ModelFileError, UsageError, warn
from paddle2onnx_py.ir.dtypes import INT64, UINT8, Array, is_float
from paddle2onnx_py.ir.program import LENGTHS_SUFFIX
from paddle2onnx_py.options import AnyPath
from paddle2onnx_py.parser.file_type import wrap_os_errors
from paddle2onnx_py.preprocessing import images
from paddle2onnx_py.preprocessing.preparation import Preparation
from paddle2onnx_py.preprocessing.side_file import read_steps
from paddle2onnx_py.verification.errors import missing_module
from paddle2onnx_py.verification.inputs.feeds import Feed
from paddle2onnx_py.verification.interface import Input, are_compatible, format_shape

MAX_FILES = 50  # of one folder


def read_feeds(
    sources: Sequence[AnyPath | Mapping[str, Any]],
    inputs: Sequence[Input],
    model_folder: Path,
    preparation: Preparation | None,
    max_files: int = MAX_FILES,
) -> Iterator[tuple[str, Feed]]:
    """Each feed as Paddle takes it, with a label. With a preparation, arrays may also hold pixels."""
    steps = functools.cache(lambda: preparation.steps if preparation else read_steps(model_folder))
    check = functools.partial(_check, inputs=inputs, preparation=preparation)

    def load(path: Path) -> Mapping[str, Array]:
        if path.suffix.lower() == ".npy":
            return _load_npy(path, inputs)
        if path.suffix.lower() not in images.SUFFIXES:
            return _load_npz(path)
        try:
            return images.prepare_image(path, steps(), {x.var.name: x.shape for x in inputs})
        except ModuleNotFoundError as error:
            raise missing_module(str(error.name)) from error

    for number, source in enumerate(sources, 1):
        if isinstance(source, Mapping):
            yield f"feed {number}", check(source, "a feed")
        else:
            yield from (
                (str(path), check(load(path), str(path))) for path in _list_files(Path(source), max_files)
            )


def _list_files(path: Path, limit: int) -> list[Path]:
    if not path.is_dir():
        return [path]
    suffixes = (*images.SUFFIXES, ".npy", ".npz")
    with wrap_os_errors(path):
        found = sorted(
            x for x in path.iterdir() if x.suffix.lower() in suffixes and not x.name.startswith(".")
        )
    if not found:
        raise UsageError(f"{path} has no file that ends in one of {', '.join(suffixes)}")
    if len(found) <= limit:
        return found
    warn(f"{path} has {len(found):,} inputs; {limit} of them are used, at even steps")
    return [found[step * len(found) // limit] for step in range(limit)]


def _load_npy(path: Path, inputs: Sequence[Input]) -> dict[str, Array]:
    if len(inputs) != 1:
        raise UsageError(f"{path} holds one array, but the model has {len(inputs)} inputs; give an .npz file")
    try:
        with wrap_os_errors(path), path.open("rb") as file:
            return {inputs[0].var.name: np.lib.format.read_array(file)}
    except (ValueError, EOFError, MemoryError) as error:
        raise ModelFileError(f"{path}: not an .npy file of a plain array, as numpy.save writes") from error


def _load_npz(path: Path) -> dict[str, Array]:
    try:
        with wrap_os_errors(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return dict(archive)
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise ModelFileError(f"{path}: not an .npz file of plain arrays, as numpy.savez writes") from error


def _check(
    arrays: Mapping[str, Any], label: str, inputs: Sequence[Input], preparation: Preparation | None
) -> Feed:
    """The arrays may have either model's input names."""
    feed = {}
    for x in inputs:
        name = x.onnx_name if x.onnx_name and x.onnx_name in arrays else x.var.name
        if name not in arrays:
            held = ", ".join(map(str, arrays)) or "nothing"
            raise UsageError(f"{label} lacks the input {x.onnx_name or name!r}; it holds {held}")
        try:
            array = np.asarray(arrays[name])
        except ValueError as error:
            raise UsageError(f"{label}: {name} is not an array: {error}") from error
        if preparation and x.var.name == preparation.input_name and _holds_pixels(array):
            array = preparation.to_input(array)
        if not are_compatible(array.shape, x.shape):
            raise UsageError(
                f"{label}: {name} has the shape {list(array.shape)}, not {format_shape(x.shape)}"
            )
        is_number = array.dtype.kind in "biuf"
        with np.errstate(invalid="ignore"):
            if not is_number or not (is_float(x.dtype) or np.array_equal(array.astype(x.dtype), array)):
                raise UsageError(f"{label}: {name} holds {array.dtype} values that are not {x.dtype}")
        feed[x.var] = array.astype(x.dtype)
        if x.lengths and (key := name + LENGTHS_SUFFIX) in arrays:
            lengths = np.ravel(arrays[key])
            if lengths.dtype.kind not in "iu" or (lengths < 0).any() or lengths.sum() != len(array):
                raise UsageError(f"{label}: {key} must hold lengths that add up to the {len(array)} rows")
            feed[x.lengths] = lengths.astype(INT64)
    return feed


def _holds_pixels(array: Array) -> bool:
    return array.dtype == UINT8 and array.ndim == 4 and array.shape[3] == 3
