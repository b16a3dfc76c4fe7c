"""Describing a saved model, and finding out whether it converts."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from paddle2onnx_py import parser
from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.extensions import extended
from paddle2onnx_py.options import AnyPath, Options
from paddle2onnx_py.pipeline import build_model, paused_collector
from paddle2onnx_py.program import Program, Var, prune
from paddle2onnx_py.translate import check_ops


@dataclass(frozen=True)
class TensorInfo:
    """A tensor as the file declares it. A dynamic size is None."""

    name: str
    dtype: str | None
    shape: tuple[int | None, ...] | None


@dataclass(frozen=True)
class Inspection:
    path: str
    format: str
    version: int
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    ops: dict[str, int]  # by the type that the file gives them, the commonest first
    weights: int
    weight_bytes: int | None  # None if the weights are absent
    converts: bool
    opset: int | None
    refusal: str | None


def inspect(model: AnyPath, *, params: AnyPath | None = None, **options: Any) -> Inspection:
    """Describe a model. Whether it converts is found by converting it with `options`, writing nothing."""
    chosen = Options.of(options)
    with paused_collector():
        program = parser.read_program(model, params, need_weights=params is not None)
        inputs = [_info(var.name, var) for var in program.main.args]
        outputs = list(map(_info, program.output_names, program.main.results))
        saved_ops = {op.saved_at: op.saved_type for op in program.main.walk() if op.saved_at}
        sizes = [var.data.nbytes for var in program.weights if var.data is not None]
        has_weights = len(sizes) == len(program.weights)
        try:
            opset, refusal = _trial(program, chosen, has_weights), None
        except UnsupportedError as error:
            opset, refusal = None, str(error).removeprefix(f"{program.path}: ")
    return Inspection(
        path=str(program.path),
        format=program.format,
        version=program.version,
        inputs=inputs,
        outputs=outputs,
        ops=dict(Counter(saved_ops.values()).most_common()),
        weights=len(program.weights),
        weight_bytes=sum(sizes) if has_weights else None,
        converts=refusal is None,
        opset=opset,
        refusal=refusal,
    )


def _trial(program: Program, options: Options, has_weights: bool) -> int:
    if has_weights:
        return build_model(program, options).opset
    prune(program.main)
    with extended(options.plugins, options.custom_ops):
        check_ops(program)
    raise UnsupportedError("its weights are missing")


def _info(name: str, var: Var) -> TensorInfo:
    return TensorInfo(name, None if var.dtype is None else var.dtype.name, var.shape)
