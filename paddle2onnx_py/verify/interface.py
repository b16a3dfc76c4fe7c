"""Which tensors of the Paddle program the ONNX model's inputs and outputs stand for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import onnx
from onnx import helper

from paddle2onnx_py.dtypes import FLOAT32, Array, DType
from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.program import Var
from paddle2onnx_py.verify.outline import Outline
from paddle2onnx_py.verify.runtime import true_inputs

Size = int | str | None  # axes of one name have one size


@dataclass(frozen=True, kw_only=True)
class Changes:
    """How the ONNX model is meant to differ from the saved one. Names are Paddle's, before any renaming."""

    inputs: Sequence[str] | None = None  # where it is cut, in the ONNX model's order
    outputs: Sequence[str] | None = None
    weights: Mapping[str, Array] = field(default_factory=dict)
    input_shapes: Mapping[str, Sequence[Size]] = field(default_factory=dict)  # by either model's name


@dataclass(frozen=True)
class Input:
    var: Var
    dtype: DType
    shape: tuple[Size, ...]
    onnx_name: str | None = None  # None if the ONNX model does without it
    onnx_dtype: DType | None = None


@dataclass(frozen=True)
class Interface:
    inputs: list[Input]
    outputs: dict[str, Var]  # by ONNX name
    positions: list[int]  # of each ONNX output among Paddle's
    results: list[Var]  # Paddle's outputs


class InterfaceError(Exception):
    """The two models do not take or give the same tensors."""


def match(outline: Outline, graph: onnx.GraphProto, changes: Changes) -> Interface:
    """Pair by name, and what has been renamed by order."""
    program = outline.program
    known = {**outline.vars, **dict(zip(program.output_names, program.main.results, strict=True))}
    args = program.main.args if changes.inputs is None else _named(changes.inputs, outline.vars)
    result_names = program.output_names if changes.outputs is None else changes.outputs
    results = _named(result_names, known)
    if len(graph.output) != len(results):
        raise InterfaceError(f"the ONNX model has {len(graph.output)} outputs, and Paddle's has {len(results)}")
    names = [value.name for value in graph.output]
    positions = _pair(names, result_names)
    offered = true_inputs(graph)
    places = _pair([value.name for value in offered], [var.name for var in args])
    if len(places) < len(offered):
        raise InterfaceError(f"the ONNX model has {len(offered)} inputs, and Paddle's has {len(args)}")
    twins = dict(zip(places, offered, strict=True))
    shapes = dict(changes.input_shapes)
    inputs = [_input(var, twins.get(index), shapes) for index, var in enumerate(args)]
    if shapes:
        choices = ", ".join(x.onnx_name or x.var.name for x in inputs)
        raise UsageError(f"{next(iter(shapes))!r} is not an input; the inputs are {choices}")
    outputs = {name: results[position] for name, position in zip(names, positions, strict=True)}
    return Interface(inputs, outputs, positions, results)


def _named(names: Sequence[str], known: Mapping[str, Var]) -> list[Var]:
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"the Paddle model has no tensor called {unknown[0]!r}")
    return [known[name] for name in names]


def _pair(names: Sequence[str], originals: Sequence[str]) -> list[int]:
    """For each name, the position of its original. The list is short if the originals run out."""
    if list(names) == list(originals):
        return list(range(len(names)))
    spare = (position for position, name in enumerate(originals) if name not in names)
    found = (originals.index(name) if name in originals else next(spare, None) for name in names)
    return [position for position in found if position is not None]


def _input(var: Var, twin: onnx.ValueInfoProto | None, shapes: dict[str, Sequence[Size]]) -> Input:
    """Takes its entry out of `shapes`."""
    name = twin.name if twin else var.name
    dtype, declared = var.dtype or FLOAT32, var.shape or ()
    shape: tuple[Size, ...] = declared
    tensor = twin.type.tensor_type if twin else onnx.TypeProto.Tensor()
    if tensor.HasField("shape"):
        shape = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
        if len(shape) != len(declared):
            shape = shape if var.shape is None else declared
        else:
            labels = [dim.dim_param or None for dim in tensor.shape.dim]
            shape = tuple(a or b or label for a, b, label in zip(shape, declared, labels, strict=True))
    wanted = shapes.pop(var.name, None) if name not in shapes else shapes.pop(name)
    if wanted is not None:
        sizes = [None if size == -1 else size for size in wanted]
        fixed = [dim.dim_value for dim in tensor.shape.dim]
        clashes = any(isinstance(a, int) and 0 < b != a for a, b in zip(sizes, fixed, strict=False))
        if clashes or len(sizes) != len(shape):
            takes = [b if b > 0 else "?" for b in fixed] or list(shape)
            raise UsageError(f"input {name} has the shape {takes}, which {list(wanted)} does not fit")
        shape = tuple(b or a for a, b in zip(sizes, [max(b, 0) for b in fixed] or [0] * len(sizes), strict=True))
    onnx_dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
    return Input(var, dtype, shape, twin.name if twin else None, onnx_dtype)
