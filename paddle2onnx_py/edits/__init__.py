"""The changes that a user asks of a program before it is mapped."""

from os import PathLike
from pathlib import Path

from paddle2onnx_py.edits.cuts import cut, find_boundary
from paddle2onnx_py.edits.metadata import collect_metadata
from paddle2onnx_py.edits.names import resolve_renames
from paddle2onnx_py.edits.preparation import read_preparation
from paddle2onnx_py.edits.shape_errors import check_sizes, wrap_shape_errors
from paddle2onnx_py.edits.shapes import resolve_input_shapes
from paddle2onnx_py.edits.state import describe_initial_state, expose_state
from paddle2onnx_py.edits.weights import set_weights
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.options import Options
from paddle2onnx_py.parser.side_files import find_side_files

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
