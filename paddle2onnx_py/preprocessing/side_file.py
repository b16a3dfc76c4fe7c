"""Find the preprocessing in a model's side files."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paddle2onnx_py.errors import ModelFileError, UnsupportedError, UsageError
from paddle2onnx_py.parser.side_files import SIDE_FILES, find_side_files, read_side_file
from paddle2onnx_py.preprocessing import toolkits
from paddle2onnx_py.preprocessing.steps import Step

_UNSET = ("", "~", "null", "None")
_MAX_STEPS = 100


def read_steps(folder: Path) -> list[Step]:
    if (steps := find_steps(folder)) is None:
        raise UsageError(
            f"no {' or '.join(SIDE_FILES)} in {folder} says how to prepare an image for the model"
        )
    return steps


def find_steps(folder: Path) -> list[Step] | None:
    """From the first side file that lists any. They start from RGB pixels."""
    for path in find_side_files(folder):
        try:
            if listing := _find_listing(
                read_side_file(path), is_paddlex=path.name.lower() == "inference.yml"
            ):
                entries, readers = listing
                if not isinstance(entries, list) or len(entries) > _MAX_STEPS:
                    raise ModelFileError(f"its preprocessing must be a list of at most {_MAX_STEPS} steps")
                return [step for entry in entries for step in _read_step(entry, readers)]
        except (ModelFileError, UnsupportedError) as error:
            raise type(error)(f"{path}: {error}") from error
    return None


def _find_listing(
    settings: dict[str, Any], is_paddlex: bool
) -> tuple[Any, Mapping[str, toolkits.Reader]] | None:
    if isinstance(section := settings.get("PreProcess"), dict) and section.get("transform_ops"):
        return section["transform_ops"], toolkits.CLASSIFICATION_AND_OCR
    if isinstance(section := settings.get("Deploy"), dict) and section.get("transforms"):
        return section[
            "transforms"
        ], toolkits.SEGMENTATION_IN_PADDLEX if is_paddlex else toolkits.SEGMENTATION
    return (settings["Preprocess"], toolkits.DETECTION) if settings.get("Preprocess") else None


def _read_step(entry: Any, readers: Mapping[str, toolkits.Reader]) -> list[Step]:
    """An entry is either `{type: NAME, ...}` or `{NAME: {...}}`."""
    if isinstance(entry, dict) and "type" in entry:
        name, given = entry["type"], {key: value for key, value in entry.items() if key != "type"}
    elif isinstance(entry, dict) and len(entry) == 1:
        ((name, given),) = entry.items()
    else:
        name = None
    if not isinstance(name, str):
        raise ModelFileError("a step of its preprocessing has no name")
    if name not in readers:
        raise UnsupportedError(f"the preprocessing step {name} is not supported")
    settings = {key: x for key, x in given.items() if x not in _UNSET} if isinstance(given, dict) else {}
    try:
        inspect.signature(readers[name]).bind(**settings)
    except TypeError as error:
        raise UnsupportedError(
            f"the preprocessing step {name} is not supported: it {_describe(error)}"
        ) from error
    try:
        return readers[name](**settings)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"the preprocessing step {name} has a wrong setting: {error}") from error


def _describe(error: TypeError) -> str:
    """Python's message ends with the name of the keyword."""
    keyword = str(error).rpartition(" ")[2]
    return (
        f"lacks the setting {keyword}" if str(error).startswith("missing") else f"has the setting {keyword}"
    )
