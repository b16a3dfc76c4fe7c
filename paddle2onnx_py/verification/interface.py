"""Pair the inputs and outputs of the ONNX model with the tensors of the Paddle program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import onnx
from onnx import helper

from paddle2onnx_py import edits
from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.ir.dtypes import FLOAT32, DType
from paddle2onnx_py.ir.program import LENGTHS_SUFFIX, Program, Var
from paddle2onnx_py.options import Options
from paddle2onnx_py.verification.onnx_graph import required_inputs

Size = int | str | None  # axes with the same name have the same size


@dataclass(frozen=True)
class Input:
    var: Var
    dtype: DType
    shape: tuple[Size, ...]
    onnx_name: str | None = None  # None if the ONNX model does not take it
    onnx_dtype: DType | None = None
    lengths: Var | None = None  # of its sequences, if the ONNX model takes them


@dataclass(frozen=True)
class Interface:
    inputs: list[Input]
    outputs: dict[str, Var]  # by ONNX name
    positions: list[int]  # of each ONNX output among Paddle's
    results: list[Var]  # Paddle's outputs


class InterfaceError(Exception):
    """The two models do not take or give the same tensors."""


def match_interfaces(program: Program, graph: onnx.GraphProto, options: Options) -> Interface:
    """Tensors are paired by name, or by position if another tool has renamed them."""
    args, results = edits.find_boundary(program, options)
    is_cut = options.outputs or options.drop_nms
    result_names = (options.outputs or [var.name for var in results]) if is_cut else program.output_names
    arg_names = options.inputs or [var.name for var in args]
    names = [value.name for value in graph.output]
    if len(names) != len(results):
        raise InterfaceError(f"the ONNX model has {len(names)} outputs, and Paddle's has {len(results)}")
    positions = _pair_names(names, result_names, options.rename)
    offered = required_inputs(graph)
    input_positions = _pair_names([x.name for x in offered], arg_names, options.rename)
    if len(input_positions) < len(offered):
        raise InterfaceError(f"the ONNX model has {len(offered)} inputs, and Paddle's has {len(args)}")
    onnx_inputs = dict(zip(input_positions, offered, strict=True))
    shapes = {name: options.input_shape(name) for name in options.input_shapes}
    inputs = []
    for position, (name, var) in enumerate(zip(arg_names, args, strict=True)):
        onnx_input = onnx_inputs.get(position)
        requested = shapes.pop(name if name in shapes or onnx_input is None else onnx_input.name, None)
        # Paddle's declaration of an inner tensor can be false, so at a cut the ONNX model's is used.
        has_onnx_shape = onnx_input is not None and onnx_input.type.tensor_type.HasField("shape")
        declared = None if has_onnx_shape and var not in program.main.args else var.shape
        inputs.append(_merge_input(var, declared, onnx_input, requested))
        if onnx_input and any(x.name == onnx_input.name + LENGTHS_SUFFIX for x in graph.initializer):
            inputs[-1] = replace(inputs[-1], lengths=program.lengths.get(var))
    if unknown := shapes.keys() - {var.name for var in program.main.args}:  # a cut may have removed an input
        choices = ", ".join(x.onnx_name or x.var.name for x in inputs)
        raise UsageError(f"{min(unknown)!r} is not an input; the inputs are {choices}")
    outputs = {name: results[position] for name, position in zip(names, positions, strict=True)}
    return Interface(inputs, outputs, positions, results)


def _pair_names(names: list[str], paddle_names: Sequence[str], rename: Mapping[str, str]) -> list[int]:
    """For each name, the position of its original. The list is short if the originals run out."""
    originals = [rename.get(name, name) for name in paddle_names]
    if names == originals:
        return list(range(len(names)))
    unmatched = (position for position, name in enumerate(originals) if name not in names)
    found = (originals.index(name) if name in originals else next(unmatched, None) for name in names)
    return [position for position in found if position is not None]


def _merge_input(
    var: Var,
    declared: Sequence[Size] | None,
    onnx_input: onnx.ValueInfoProto | None,
    requested: Sequence[Size] | None,
) -> Input:
    """A size that the ONNX model fixes comes first, then the user's choice, then Paddle's declaration."""
    tensor = onnx_input.type.tensor_type if onnx_input else onnx.TypeProto.Tensor()
    offered = [dim.dim_value if dim.dim_value > 0 else dim.dim_param or None for dim in tensor.shape.dim]
    asked = declared if requested is None else requested
    if not tensor.HasField("shape"):
        offered = [None] * len(declared or asked or ())
    if requested is not None and not are_compatible(requested, offered):
        shapes = f"{format_shape(offered)}, not {format_shape(requested)}"
        raise UsageError(f"the input {var.name} has the shape {shapes}")
    if declared is not None and len(declared) != len(offered):
        shapes = f"{format_shape(offered)} in the ONNX model, and {format_shape(declared)} in Paddle's"
        raise InterfaceError(f"the input {var.name} has the shape {shapes}")
    pairs = zip(offered, offered if asked is None else asked, strict=True)
    shape = tuple(a if isinstance(a, int) or b is None else b for a, b in pairs)
    is_typed = tensor.elem_type in helper.get_all_tensor_dtypes()
    onnx_dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if is_typed else None
    return Input(var, var.dtype or FLOAT32, shape, onnx_input.name if onnx_input else None, onnx_dtype)


def declared_input(var: Var) -> Input:
    return Input(var, var.dtype or FLOAT32, var.shape or ())


def are_compatible(first: Sequence[Size], second: Sequence[Size]) -> bool:
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(a == b for a, b in pairs if type(a) is type(b) is int)


def format_shape(shape: Sequence[Size]) -> str:
    return f"[{', '.join(str(size) if isinstance(size, int) else '?' for size in shape)}]"
