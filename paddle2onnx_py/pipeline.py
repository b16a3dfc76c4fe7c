"""From a program to a model that is ready to write: edit, map, optimize, lower."""

import contextlib
import dataclasses
import functools
import gc
from collections.abc import Callable, Iterator
from typing import TypeAlias

from paddle2onnx_py import edits, passes, targets
from paddle2onnx_py.canonicalize import canonicalize
from paddle2onnx_py.errors import UnsupportedError, warn
from paddle2onnx_py.helper.guards import map_with_guards
from paddle2onnx_py.ir.dims import Shape
from paddle2onnx_py.ir.graph import Graph, Model
from paddle2onnx_py.ir.program import LENGTHS_SUFFIX, Program, Var
from paddle2onnx_py.lowering import OpsetTooLowError, lower
from paddle2onnx_py.options import Options
from paddle2onnx_py.passes.output_ranks import declare_output_ranks, likeliest_ranks
from paddle2onnx_py.precision.compressed import keep_compressed
from paddle2onnx_py.registry.plugins import load_plugins
from paddle2onnx_py.rewriter import remove_dead_code
from paddle2onnx_py.target import Target
from paddle2onnx_py.translate import translate

Quantizer: TypeAlias = Callable[[Graph, Target], None]


def build_model(program: Program, options: Options, quantize: Quantizer | None = None) -> Model:
    """The program is changed on the way: cut, canonicalized, and given the user's weights.

    `quantize` rewrites the optimized graph. It is passed in because calibration is a later stage.
    """
    try:
        with load_plugins(options.plugins, options.custom_ops):
            metadata = edits.collect_metadata(program, options.metadata)  # before a cut replaces the outputs
            edits.set_weights(program, options.set_weights)
            metadata |= edits.describe_initial_state(program, options)
            options = edits.expose_state(program, options)
            removed = {var.name for var in program.main.args}
            edits.cut(program, options)
            removed -= {var.name for var in program.main.args}
            shapes = {name: sizes for name, sizes in options.input_shapes.items() if name not in removed}
            options = dataclasses.replace(options, input_shapes=shapes)
            canonicalize(program.main)
            inputs = [var.name for var in program.main.args]
            names = edits.resolve_renames([*inputs, *program.output_names], options.rename)
            build = functools.partial(_build_for_target, program, quantize)
            graph, opset = edits.wrap_shape_errors(build, options)
    except UnsupportedError as error:
        error.args = (f"{program.path}: {error}",)
        raise
    for value, name in zip(graph.inputs, inputs, strict=False):
        value.name = names[name]
    for value in graph.inputs[len(inputs) :]:
        value.name = names[value.name.removesuffix(LENGTHS_SUFFIX)] + LENGTHS_SUFFIX
    outputs = [names[name] for name in program.output_names]
    return Model(graph, outputs, opset, metadata=metadata)


def _build_for_target(program: Program, quantize: Quantizer | None, options: Options) -> tuple[Graph, int]:
    """Sizes that the user fixed ask for the static variant. Sizes that were saved fixed only suggest it."""
    shapes, target = edits.resolve_input_shapes(program, options), targets.load(options.target, options.opset)
    build = functools.partial(_build, program, shapes, options, quantize)
    if (variant := target.static_variant) is None or not _has_static_inputs(program, shapes):
        return _build_at_some_opset(build, options, target)
    variant = dataclasses.replace(variant, opset=target.opset)
    try:
        return _build_at_some_opset(build, options, variant)
    except UnsupportedError as error:
        if options.input_shapes:
            advice = f"For {target.runtime} alone, leave out --input-shape, or keep one axis dynamic with -1"
            error.args = (f"{error}\n{advice}",)
            raise
        built = _build_at_some_opset(build, options, target)
        warn(f"the file needs {target.runtime}, because {error}")
        return built


def _has_static_inputs(program: Program, shapes: dict[Var, Shape | None]) -> bool:
    inputs = (shapes.get(var, var.shape) for var in program.main.args)
    return all(shape is not None and all(isinstance(size, int) for size in shape) for shape in inputs)


def _build_at_some_opset(
    build: Callable[[Target], Graph], options: Options, target: Target
) -> tuple[Graph, int]:
    try:
        return build(target), target.opset
    except OpsetTooLowError as error:
        if options.opset:
            raise
        return build(dataclasses.replace(target, opset=error.needed)), error.needed


def _build(
    program: Program,
    shapes: dict[Var, Shape | None],
    options: Options,
    quantize: Quantizer | None,
    target: Target,
) -> Graph:
    graph = _map(program, shapes, target)
    ranks = likeliest_ranks(graph, program.main.results)
    if options.input_shapes:
        edits.check_sizes(graph)
    if preparation := edits.read_preparation(program, options):
        from paddle2onnx_py.passes.prepend_preprocessing import prepend_preprocessing

        prepend_preprocessing(
            graph, [x.name for x in program.main.args].index(preparation.input_name), preparation
        )
    if options.optimize:
        passes.optimize(graph, target)
    if options.fp16:
        from paddle2onnx_py.precision.float16 import convert_to_float16

        convert_to_float16(graph, io=options.fp16_io)
    if quantize:
        quantize(graph, target)
    if target.folds_casts:
        keep_compressed(graph)
    lower(graph, target)
    remove_dead_code(graph)
    declare_output_ranks(graph, ranks)
    return graph


def _map(program: Program, shapes: dict[Var, Shape | None], target: Target) -> Graph:
    def live_graph() -> Graph:
        graph = translate(program, shapes, target=target)
        remove_dead_code(graph)
        return graph

    graph, analyses = map_with_guards(live_graph)
    for run_pass in target.after_mapping:
        run_pass(graph, analyses)
    return graph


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
