"""Save a live `paddle.nn.Layer`, so that it can be converted like any other model."""

from __future__ import annotations

import contextlib
import importlib
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from paddle2onnx_py import parser
from paddle2onnx_py.errors import UnsupportedError, UsageError
from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.options import AnyPath

_RECORDER_MODULE = "paddle.jit.dy2static.parameter_recorder"


class Saved(NamedTuple):
    path: AnyPath
    run_eagerly: Callable[[Sequence[Array]], list[Array]] | None = None  # the layer that it was saved from


def as_saved(
    model: Any, params: AnyPath | None, input_spec: Sequence[Any] | None
) -> contextlib.AbstractContextManager[Saved]:
    """A model that is given either as a path or as a live layer."""
    if isinstance(model, str | PathLike):
        if input_spec is not None:
            raise UsageError("input_spec is for a live layer; give a saved model input_shapes")
        return contextlib.nullcontext(Saved(model))
    if params is not None:
        raise UsageError("params is for a saved model; a live layer has its weights")
    return saved(model, input_spec)


@contextlib.contextmanager
def saved(
    layer: Any, input_spec: Sequence[Any] | None, output_spec: Sequence[int] | None = None, **configs: Any
) -> Iterator[Saved]:
    """The program file of the layer in evaluation mode. `configs` go to `paddle.jit.save`."""
    paddle = sys.modules.get("paddle")  # whoever has a layer has imported it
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

    def copy_outputs(layer: Any, inputs: Any, outputs: Any) -> list[Any]:
        """Paddle's saver takes a final `input + constant` for `input` itself, unless a copy follows."""
        tensors = _flatten_outputs(paddle, outputs)
        return [paddle.assign(tensors[position]) for position in output_spec or range(len(tensors))]

    with tempfile.TemporaryDirectory(prefix="paddle2onnx-") as folder:
        with _restoring(layer), fresh_tracing_state():
            if hasattr(layer.forward, "dygraph_function"):  # its cache is the user's, and may be stale
                layer.forward = layer.forward.dygraph_function
            layer.register_forward_post_hook(copy_outputs)
            try:
                paddle.jit.save(layer, str(Path(folder, name)), input_spec, **{**configs, "with_hook": True})
            except Exception as error:
                raise UnsupportedError(f"Paddle cannot save {name} as a static program: {error}") from error
        yield Saved(
            parser.locate(Path(folder, name)).program, partial(_run_eagerly, paddle, layer, input_spec)
        )


def _flatten_outputs(paddle: Any, outputs: Any) -> list[Any]:
    """As in a saved model, each tensor comes once."""
    return list({id(x): x for x in paddle.utils.flatten(outputs) if hasattr(x, "dtype")}.values())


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
