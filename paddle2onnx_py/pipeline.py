"""From a program to a model that is ready to write: map, tidy, lower."""

import contextlib
import gc
from collections.abc import Iterator

from paddle2onnx_py import axes, passes
from paddle2onnx_py.errors import UnsupportedError, UsageError
from paddle2onnx_py.graph import Model
from paddle2onnx_py.helper.opsets import OpsetTooLowError, lower
from paddle2onnx_py.program import Program, prune
from paddle2onnx_py.translate import translate

OPSETS = range(11, 24)
DEFAULT_OPSET = 17


def build_model(program: Program, opset: int | None = None, optimize: bool = True) -> Model:
    """With no `opset`, use the default, or the lowest above it that the model needs."""
    if opset is not None and opset not in OPSETS:
        raise UsageError(f"opset {opset} is not supported; choose one from {OPSETS[0]} to {OPSETS[-1]}")
    prune(program.main)
    try:
        try:
            return _build(program, opset or DEFAULT_OPSET, optimize)
        except OpsetTooLowError as error:
            if opset:
                raise
            return _build(program, error.needed, optimize)
    except UnsupportedError as error:
        error.args = (f"{program.path}: {error}",)
        raise


def _build(program: Program, opset: int, optimize: bool) -> Model:
    graph = translate(program, axes.input_shapes(program.main.args))
    passes.remove_dead_code(graph)
    if optimize:
        passes.optimize(graph)
    lower(graph, opset)
    passes.remove_dead_code(graph)
    return Model(graph, program.output_names, opset)


@contextlib.contextmanager
def paused_collector() -> Iterator[None]:
    """Nearly all that a conversion allocates lives until its end, so looking for garbage is wasted time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
