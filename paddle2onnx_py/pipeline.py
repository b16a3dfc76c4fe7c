"""From a program to a model that is ready to write: map, tidy, lower."""

import contextlib
import gc
from collections.abc import Iterator

from paddle2onnx_py import axes, passes
from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.extensions import extended
from paddle2onnx_py.graph import Model
from paddle2onnx_py.helper.opsets import OpsetTooLowError, lower
from paddle2onnx_py.options import DEFAULT_OPSET, Options
from paddle2onnx_py.program import Program
from paddle2onnx_py.simplify import simplify
from paddle2onnx_py.translate import translate


def build_model(program: Program, options: Options) -> Model:
    simplify(program.main)
    try:
        with extended(options.plugins, options.custom_ops):
            try:
                return _build(program, options, options.opset or DEFAULT_OPSET)
            except OpsetTooLowError as error:
                if options.opset:
                    raise
                return _build(program, options, error.needed)
    except UnsupportedError as error:
        error.args = (f"{program.path}: {error}",)
        raise


def _build(program: Program, options: Options, opset: int) -> Model:
    graph = translate(program, axes.input_shapes(program.main.args))
    passes.remove_dead_code(graph)
    if options.optimize:
        passes.optimize(graph)
    lower(graph, opset)
    passes.remove_dead_code(graph)
    passes.declare_output_ranks(graph, program.main.results)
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
