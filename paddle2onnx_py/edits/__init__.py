"""The changes that a user asks of a program before it is mapped."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from paddle2onnx_py.edits.cuts import cut, find_boundary
from paddle2onnx_py.edits.metadata import collect_metadata
from paddle2onnx_py.edits.names import resolve_renames
from paddle2onnx_py.edits.shape_errors import check_sizes, wrap_shape_errors
from paddle2onnx_py.edits.shapes import resolve_input_shapes
from paddle2onnx_py.edits.state import describe_initial_state, expose_state
from paddle2onnx_py.edits.weights import set_weights
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.options import Options
from paddle2onnx_py.parser.side_files import find_side_files

if TYPE_CHECKING:
    from paddle2onnx_py.preprocessing.preparation import Preparation

__all__ = [
    "check_sizes",
    "collect_metadata",
    "cut",
    "describe_initial_state",
    "expose_state",
    "find_boundary",
    "read_preparation",
    "resolve_input_shapes",
    "resolve_renames",
    "set_weights",
    "source_files",
    "wrap_shape_errors",
]


def read_preparation(program: Program, options: Options) -> Preparation | None:
    if not options.preprocess:
        return None
    from paddle2onnx_py.edits.preparation import find_preparation  # few conversions need these imports

    return find_preparation(program, options)


def source_files(program: Program, options: Options) -> list[Path]:
    """The files that a conversion reads, and so must not overwrite."""
    arrays = [
        source
        for source in [*options.set_weights.values(), *options.calibration_sources]
        if isinstance(source, str | PathLike)
    ]
    saved = [program.path, *program.weight_paths, *find_side_files(program.path.parent)]
    texts = [text for text in options.metadata.values() if not isinstance(text, str)]
    return [*saved, *map(Path, [*options.plugins, *arrays, *texts])]
