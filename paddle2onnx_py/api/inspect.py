"""Describing a saved model, and finding out whether it converts."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from paddle2onnx_py import edits, parser
from paddle2onnx_py.api.tensors import TensorInfo, describe_interface
from paddle2onnx_py.edits.cuts import named_tensors
from paddle2onnx_py.errors import ModelFileError, UnsupportedError, UsageError, shown, without_warnings
from paddle2onnx_py.ir.program import Program, Var, prune, variables
from paddle2onnx_py.options import AnyPath, Options, as_path, target_names
from paddle2onnx_py.parser.file_type import FileType, identify
from paddle2onnx_py.pipeline import build_model, paused_collector
from paddle2onnx_py.registry.plugins import load_plugins
from paddle2onnx_py.translate import check_ops


@dataclass(frozen=True)
class NamedTensor(TensorInfo):
    """A tensor at which a cut can be made."""

    source: str  # "input", "weight", "output", or the type of the op that computes it
    layer: str  # the path of the layer that computes or first reads it, where the file tells


@dataclass(frozen=True)
class Inspection:
    path: str
    format: str
    version: int
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    ops: dict[str, int]  # by the type that the file gives them, the most frequent first
    weights: int
    weight_bytes: int | None  # None if the weights are absent or cannot be read
    converts: bool
    opset: int | None
    refusal: str | None
    tensors: list[NamedTensor] | None  # if asked for
    targets: dict[str, str | None]  # why each target refuses the model, or None if it does not
    metadata: dict[str, str] = field(default_factory=dict)  # of an ONNX file


def inspect(
    model: AnyPath, *, params: AnyPath | None = None, tensors: bool = False, **options: Any
) -> Inspection:
    """Describe a Paddle model or an ONNX file. The former is converted with `options`, writing nothing."""
    checked = Options.of(options)
    if (path := as_path(model, "the model")).is_file() and identify(path) is FileType.ONNX:
        return _inspect_onnx(path)
    with paused_collector(), parser.unpack(model) as source:
        program, weights_error = _read(source, params)
        path_shown = shown(str(program.path))
        weights_error = weights_error and shown(weights_error)
        inputs = [_describe(var.name, var) for var in program.main.args]
        outputs = list(map(_describe, program.output_names, program.main.results))
        saved_ops = {op.saved_at: op.saved_type for op in program.main.walk() if op.saved_at}
        nbytes = sum(var.data.nbytes for var in program.weights if var.data is not None)
        named = _list_tensors(program) if tensors else None
        if weights_error is None:  # once, since a function that makes a weight may give another result
            edits.set_weights(program, checked.set_weights)
        checked = replace(checked, set_weights={})
        opset, refusal = _try_conversion(program, checked, weights_error)
        by_target: dict[str, str | None] = dict.fromkeys(target_names(), refusal)
        with without_warnings():
            for target in by_target.keys() - {checked.target} if weights_error is None else ():
                by_target[target] = _explain_refusal(program, replace(checked, target=target))
    return Inspection(
        path=path_shown,
        format=program.format,
        version=program.version,
        inputs=inputs,
        outputs=outputs,
        ops=dict(Counter(saved_ops.values()).most_common()),
        weights=len(program.weights),
        weight_bytes=None if weights_error else nbytes,
        converts=refusal is None,
        opset=opset,
        refusal=refusal,
        tensors=named,
        targets=by_target,
    )


def _inspect_onnx(path: Path) -> Inspection:
    from paddle2onnx_py.onnx_io.reader import read_onnx

    file = read_onnx(path)
    model, (inputs, outputs) = file.model, describe_interface(file.model)
    return Inspection(
        path=str(path),
        format="onnx",
        version=model.ir_version,
        inputs=inputs,
        outputs=outputs,
        ops=dict(Counter(node.op_type for node in model.graph.walk()).most_common()),
        weights=len(file.constants),
        weight_bytes=sum(x.data.nbytes for x in file.constants if x.data is not None),
        converts=False,
        opset=model.opset,
        refusal="it is an ONNX model already",
        tensors=None,
        targets={},
        metadata=model.metadata,
    )


def _read(model: AnyPath, params: AnyPath | None) -> tuple[Program, str | None]:
    """The program, and what is wrong with its weights. An error in the program itself is raised."""
    try:
        return parser.read_program(model, params), None
    except ModelFileError as error:
        program = parser.read_program(model, params, need_weights=False)
        if params is not None and not Path(params).exists():
            raise
        return program, f"its weights are missing or cannot be read: {error}"


def _try_conversion(
    program: Program, options: Options, weights_error: str | None
) -> tuple[int | None, str | None]:
    """The opset, or the reason for a refusal. Without the weights, only the ops are checked."""
    program = program.copy()
    try:
        if weights_error is None:
            return build_model(program, options).opset, None
        with load_plugins(options.plugins, options.custom_ops):
            edits.cut(program, options)
            prune(program.main)
            check_ops(program)
    except UnsupportedError as error:
        return None, "\n".join(filter(None, [weights_error, str(error).removeprefix(f"{program.path}: ")]))
    return None, weights_error


def _explain_refusal(program: Program, options: Options) -> str | None:
    try:
        return _try_conversion(program, options, None)[1]
    except UsageError as error:  # such as an opset that this target does not load
        return str(error)


def _list_tensors(program: Program) -> list[NamedTensor]:
    """Left out are lists, constants that stand for attributes, and side results that nothing reads."""
    layers = {var: op.layer for op in reversed(list(program.main.walk())) for var in variables(op.inputs)}
    sources = dict.fromkeys(program.weights, "weight") | dict.fromkeys(program.main.args, "input")
    for op in program.main.ops:
        for position, var in enumerate(variables(op.outputs if any(op.inputs) else ())):
            if (
                position == 0
                or var in layers
                or var in program.main.results
                or isinstance(op.outputs[0], list)
            ):
                sources[var], layers[var] = op.saved_type or op.type, op.layer
    outputs = set(program.output_names) - {var.name for var in program.main.args}
    return [
        NamedTensor(
            **vars(_describe(name, var)),
            source="output" if name in outputs else sources[var],
            layer=layers.get(var, ""),
        )
        for name, var in named_tensors(program).items()
        if name in outputs or (var in sources and not var.is_list)
    ]


def _describe(name: str, var: Var) -> TensorInfo:
    return TensorInfo(name, None if var.dtype is None else var.dtype.name, var.shape)
