"""Save a live `paddle.nn.Layer`, or unpack an archive, so that it can be converted like any other model."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from paddle2onnx_py import parser
from paddle2onnx_py.errors import UnsupportedError, UsageError
from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.options import AnyPath, Options

_RECORDER_MODULE = "paddle.jit.dy2static.parameter_recorder"


class Saved(NamedTuple):
    path: AnyPath
    run_eagerly: Callable[[Sequence[Array]], list[Array]] | None = None  # the layer that it was saved from
    output_keys: Sequence[str] = ()  # if that layer returns a dictionary
    archive: Path | None = None  # that it was unpacked from


@contextlib.contextmanager
def as_saved(model: Any, params: AnyPath | None, input_spec: Sequence[Any] | None = None) -> Iterator[Saved]:
    """A model that is given as a path, perhaps of an archive, or as a live layer."""
    if isinstance(model, Saved):
        yield model
    elif isinstance(model, str | PathLike):
        if input_spec is not None:
            raise UsageError("input_spec is for a live layer; give a saved model input_shapes")
        with parser.unpack(model) as path:
            yield Saved(path, archive=parser.find_archive(Path(model)))
    elif params is not None:
        raise UsageError("params is for a saved model; a live layer has its weights")
    else:
        with saved(model, input_spec) as found:
            yield found


def name_outputs(model: Saved, program: Program, options: Options) -> Options:
    """The options, with each output renamed to its key. The user may rename it by either name."""
    if not model.output_keys or options.outputs or options.drop_nms:
        return options
    rename, inputs = dict(options.rename), {var.name for var in program.main.args}
    for name, key in zip(program.output_names, model.output_keys, strict=True):
        is_taken = key in inputs and key not in options.rename
        rename.setdefault(name, f"{key}_out" if is_taken else key if key in inputs else rename.pop(key, key))
    return replace(options, rename=rename)


@contextlib.contextmanager
def saved(
    layer: Any, input_spec: Sequence[Any] | None, output_spec: Sequence[int] | None = None, **configs: Any
) -> Iterator[Saved]:
    """The program file of the layer in evaluation mode. `configs` go to `paddle.jit.save`."""
    paddle = sys.modules.get("paddle")  # whoever has a layer has imported it
    if paddle is not None and hasattr(layer, "dygraph_function"):
        layer = _as_layer(paddle, layer)
    if paddle is None or not isinstance(layer, paddle.nn.Layer):
        raise UsageError(f"the model must be a path or a paddle.nn.Layer, not a {type(layer).__name__}")
    if isinstance(layer, paddle.DataParallel):
        layer = layer._layers
    name = type(layer).__name__
    input_spec = _find_input_spec(paddle, layer) if input_spec is None else input_spec
    if not isinstance(input_spec, list | tuple):
        raise UsageError(f"{name} needs input_spec: a list with an InputSpec or an example for each input")
    positions = () if output_spec is None else output_spec
    if not isinstance(positions, Sequence) or not all(isinstance(position, int) for position in positions):
        raise UsageError("output_spec must give the outputs by their positions")
    input_spec = paddle.utils.map_structure(lambda x: _as_input_spec(paddle, x), list(input_spec))

    keys: list[str] = []

    def copy_outputs(layer: Any, inputs: Any, outputs: Any) -> list[Any]:
        """Paddle's saver takes a final `input + constant` for `input` itself, unless a copy follows."""
        tensors, all_keys = _flatten_outputs(paddle, outputs), list(_find_keys(outputs))
        chosen = output_spec or range(len(tensors))
        keys[:] = [all_keys[position] for position in chosen] if isinstance(outputs, dict) else []
        return [paddle.assign(tensors[position]) for position in chosen]

    with tempfile.TemporaryDirectory(prefix="paddle2onnx-") as folder:
        with _restoring(layer), fresh_tracing_state():
            if hasattr(layer.forward, "dygraph_function"):  # its cache is the user's, and may be stale
                layer.forward = layer.forward.dygraph_function
            layer.register_forward_post_hook(copy_outputs)
            try:
                paddle.jit.save(layer, str(Path(folder, name)), input_spec, **{**configs, "with_hook": True})
            except Exception as error:
                raise UnsupportedError(f"Paddle cannot save {name} as a static program: {error}") from error
        program = parser.locate(Path(folder, name)).program
        yield Saved(program, partial(_run_eagerly, paddle, layer, input_spec), keys)


def _as_layer(paddle: Any, function: Any) -> Any:
    """A layer that computes a `to_static` function. It holds the layers that the function uses."""
    layer, plain = paddle.nn.Layer(), function.dygraph_function
    scope = inspect.getclosurevars(inspect.unwrap(plain))
    used = [getattr(plain, "__self__", None), *scope.nonlocals.values(), *scope.globals.values()]
    layer.used = paddle.nn.LayerList(x for x in used if isinstance(x, paddle.nn.Layer))
    layer.forward = function
    return layer


def _find_keys(outputs: Any, prefix: str = "") -> Iterator[str]:
    """A name for each tensor, in the order of `paddle.utils.flatten`, which sorts the keys."""
    if isinstance(outputs, dict | list | tuple):
        for key in sorted(outputs) if isinstance(outputs, dict) else range(len(outputs)):
            yield from _find_keys(outputs[key], f"{prefix}.{key}" if prefix else str(key))
    elif hasattr(outputs, "dtype"):
        yield prefix


def _flatten_outputs(paddle: Any, outputs: Any) -> list[Any]:
    """As in a saved model, each tensor comes once, except that a dictionary keeps all its keys."""
    tensors = [x for x in paddle.utils.flatten(outputs) if hasattr(x, "dtype")]
    return tensors if isinstance(outputs, dict) else list({id(x): x for x in tensors}.values())


def _run_eagerly(paddle: Any, layer: Any, input_spec: list[Any], arrays: Sequence[Array]) -> list[Array]:
    tensors = iter(map(paddle.to_tensor, arrays))
    args = paddle.utils.map_structure(lambda x: next(tensors) if hasattr(x, "dtype") else x, input_spec)
    with _restoring(layer), paddle.no_grad():
        for part in layer.sublayers(include_self=True):
            part.forward = getattr(part.forward, "dygraph_function", part.forward)
        return [x.numpy() for x in _flatten_outputs(paddle, layer(*args))]


def _as_input_spec(paddle: Any, given: Any) -> Any:
    """Paddle's tracer would take a numpy array for a constant argument, not for an input."""
    if not isinstance(given, np.ndarray):
        return given
    if given.dtype.kind not in "biufc":
        raise UsageError(f"an example in input_spec must hold numbers, not {given.dtype}")
    return paddle.static.InputSpec(given.shape, given.dtype.name)


def _find_input_spec(paddle: Any, layer: Any) -> Any:
    """What `to_static` was told of the inputs, or else saw of them."""
    forward = layer.forward
    if not hasattr(forward, "dygraph_function"):
        return None
    if declared := forward._function_spec.input_spec:
        return declared
    if hasattr(forward, "last_call_input_spec"):
        return forward.last_call_input_spec
    if forward.get_traced_count():
        return [paddle.static.InputSpec(x.shape, x.dtype, x.name) for x in forward.inputs]
    return None


@contextlib.contextmanager
def _restoring(layer: Any) -> Iterator[None]:
    """In evaluation mode, and afterwards as it was: tracing replaces methods, and runs `forward`'s writes."""
    parts = layer.sublayers(include_self=True)
    held = [x for part in parts for x in (vars(part), *vars(part).values())]
    tables = [(x, dict(x)) for x in held if isinstance(x, dict)]
    lists = [(x, list(x)) for x in held if isinstance(x, list)]
    try:
        for part in parts:
            part.training = False  # `eval` also switches a mode of the whole process
        yield
    finally:
        for table, contents in tables:
            table.clear()
            table.update(contents)
        for items, listed in lists:
            items[:] = listed


@contextlib.contextmanager
def fresh_tracing_state() -> Iterator[None]:
    """Keep this trace apart from all others.

    Paddle records the parameters that a trace uses under the `id` of its program, and keeps them if the
    trace fails. A later program at the same address inherits them, and then cannot be saved.
    """
    try:
        module = importlib.import_module(_RECORDER_MODULE)
        recorders = [module._global_parameter_recorder, module._global_inplace_map]
    except (ImportError, AttributeError):  # another version of Paddle
        recorders = []
    with contextlib.ExitStack() as stack:
        for recorder in recorders:
            stack.callback(vars(recorder).update, dict(vars(recorder)))
            vars(recorder).update(vars(type(recorder)()))
        yield
