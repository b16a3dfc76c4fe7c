"""A model's metadata: where it came from, and what its outputs mean."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from paddle2onnx_py.errors import ModelFileError, warn
from paddle2onnx_py.ir.dtypes import is_float
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.parser.file_type import wrap_os_errors
from paddle2onnx_py.parser.side_files import LABEL_FILES, MAX_BYTES, find_side_files, read_side_file

_MAX_SPECIAL_CLASSES = 5  # a decoder adds some of: blank, space, start, end, padding and unknown
_LISTS = {"character": "character_dict", "labels": "label_list"}  # our key, and the side file's


def collect_metadata(program: Program, given: Mapping[str, str | PathLike[str]]) -> dict[str, str]:
    """The program must not be cut yet. The producer is left out, since ONNX has fields for it."""
    found = {"source_format": describe_format(program.format, program.version)}
    for path in find_side_files(program.path.parent, LABEL_FILES):
        for key, text in _read_lists(path).items():
            if key in found or key in given:
                continue
            entries, classes = len(text.splitlines()), _class_counts(program, key)
            if not classes or any(-1 <= count - entries <= _MAX_SPECIAL_CLASSES for count in classes):
                found[key] = text
            else:
                cause = f"it has {entries:,} entries, and the model has {max(classes):,} classes"
                warn(f"the {_LISTS[key]} of {path} is left out of the metadata: {cause}")
    return found | {key: x if isinstance(x, str) else _read_text(Path(x)) for key, x in given.items()}


def _read_text(path: Path) -> str:
    try:
        with wrap_os_errors(path), path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError as error:
        raise ModelFileError(
            f"{path}: metadata must be UTF-8 text; save the file in that encoding"
        ) from error
    if len(text) > MAX_BYTES:
        raise ModelFileError(f"{path}: the limit for metadata is {MAX_BYTES:,} characters")
    return text


def _class_counts(program: Program, key: str) -> list[int]:
    """The sizes that may be the number of classes, if the model is a text recognizer or a classifier."""
    outputs = program.main.results
    if key == "labels" and (len(outputs) > 1 or any("nms" in op.type for op in program.main.walk())):
        return []
    rank = 3 if key == "character" else 2
    scores = (x.shape for x in outputs if x.dtype is not None and is_float(x.dtype))
    counts = [shape[-1] or 0 for shape in scores if shape and len(shape) == rank]
    return counts if all(counts) else []


def describe_format(kind: str, version: int) -> str:
    if kind == "pir":
        return f"PIR JSON, version {version}"
    release = ".".join(str(version // 1000**place % 1000) for place in (2, 1, 0))
    return "legacy ProgramDesc" + (f", saved by Paddle {release}" if version else "")


def _read_lists(path: Path) -> dict[str, str]:
    """A file that cannot be read only causes a warning, since the model computes the same without it."""
    try:
        settings = read_side_file(path)
        lists = {key: _find_list(settings, saved_key) for key, saved_key in _LISTS.items()}
        return {key: _join_lines(_LISTS[key], items) for key, items in lists.items() if items}
    except ModelFileError as error:
        warn(f"{path} is left out of the metadata: {error}")
        return {}


def _find_list(settings: dict[str, Any], key: str) -> list[Any] | None:
    """PaddleDetection has its list at the top, PaddleOCR in PostProcess, and PaddleClas a level below."""
    steps = settings.get("PostProcess")
    for section in (settings, steps, *(steps.values() if isinstance(steps, dict) else ())):
        if isinstance(section, dict) and isinstance(found := section.get(key), list):
            return found
    return None


def _join_lines(key: str, items: list[Any]) -> str:
    """Users split with `str.splitlines`, so a line break inside an entry would shift all later ones."""
    for number, item in enumerate(items, 1):
        if not isinstance(item, str) or f"{item}\n".splitlines() != [item]:
            raise ModelFileError(f"entry {number} of {key} is not one line of text")
    if sum(map(len, items)) > MAX_BYTES:  # aliases can repeat a long entry
        raise ModelFileError(f"{key} is over {MAX_BYTES >> 20} MB")
    return "\n".join(items) + ("" if items[-1] else "\n")
