"""The functions of paddle2onnx 1.3 and 2.1, in terms of `convert`."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import onnx

from paddle2onnx_py import parser, targets
from paddle2onnx_py.api import live
from paddle2onnx_py.api.convert import Conversion, convert
from paddle2onnx_py.errors import UnsupportedError, UsageError
from paddle2onnx_py.lowering import OpsetTooLowError
from paddle2onnx_py.onnx_io import writer
from paddle2onnx_py.options import OPSETS, AnyPath, Options, Sizes, as_path, target_names
from paddle2onnx_py.support import files

_OPTIMIZE_TOOLS = ("polygraphy", "onnxoptimizer", "None")
_REWRITTEN_OPS = ("multiclass_nms3", "pool2d")  # as custom ops, paddle2onnx gives them a form of its own
_SAVE_CONFIGS = ("output_spec", "with_hook", "clip_extra", "input_names_after_prune")
_EXPORT_CONFIGS = {
    "enable_auto_update_opset": "auto_upgrade_opset",
    "enable_dist_prim_all": "dist_prim_all",
    "enable_onnx_checker": "enable_onnx_checker",
    "enable_optimization": "enable_optimize",
    "enable_verbose": "verbose",
    "input_shape_dict": "input_shape_dict",
}


@dataclasses.dataclass
class _ExportArguments:
    """The later arguments of `export`, in 2.1's order. 1.3 lacks the first and the last."""

    dist_prim_all: bool = False
    verbose: bool = False
    enable_onnx_checker: bool = True
    enable_experimental_op: bool = True
    enable_optimize: bool = True
    custom_op_info: Mapping[str, str] | None = None
    deploy_backend: str = "onnxruntime"
    calibration_file: AnyPath = ""
    external_file: AnyPath = ""
    export_fp16_model: bool = False
    optimize_tool: str | None = "polygraphy"
    _: dataclasses.KW_ONLY
    input_shape_dict: Mapping[str, Sizes] | None = None  # of earlier versions

    @classmethod
    def of(cls, by_position: Sequence[Any], by_name: Mapping[str, Any]) -> _ExportArguments:
        """The fifth tells the versions apart. The first four change no result in either, and are left out."""
        if len(by_position) < 5:
            by_position = ()
        elif not isinstance(by_position[4], int):
            by_position = [False, *by_position]
        try:
            return cls(*by_position, **by_name)
        except TypeError as error:
            raise UsageError(f"export {str(error).partition('() ')[2]}") from error


def export(
    model_filename: AnyPath,
    params_filename: AnyPath | None = None,
    save_file: AnyPath | None = None,
    opset_version: int = 7,
    auto_upgrade_opset: bool = True,
    *args: Any,
    **keywords: Any,
) -> bytes | None:
    """Replaces `paddle2onnx.export`: writes `save_file`, or without one returns the model's bytes."""
    arguments = model_filename, params_filename, save_file, opset_version, auto_upgrade_opset
    return _as_bytes(run_export(*arguments, *args, **keywords))


def _as_bytes(done: Conversion) -> bytes | None:
    return None if done.model is None else bytes(done.model.SerializeToString())


def dygraph2onnx(
    layer: Any,
    save_file: AnyPath | None,
    input_spec: Sequence[Any] | None = None,
    opset_version: int = 9,
    **configs: Any,
) -> bytes | None:
    """Replaces `paddle2onnx.dygraph2onnx`."""
    if configs.pop("skip_forward", False):
        raise UsageError("skip_forward cannot be honored: `forward` is what is converted")
    configs.pop("combine_params", None)  # only concerns the files in between
    if unknown := sorted(configs.keys() - {*_SAVE_CONFIGS, *_EXPORT_CONFIGS}):
        warnings.warn(f"dygraph2onnx ignores {', '.join(unknown)}, as paddle2onnx does", stacklevel=2)
    for_saving = {name: value for name, value in configs.items() if name in _SAVE_CONFIGS}
    for_export = {_EXPORT_CONFIGS[name]: value for name, value in configs.items() if name in _EXPORT_CONFIGS}
    with live.saved(layer, input_spec, **for_saving) as saved:
        return _as_bytes(
            run_export(saved, None, save_file, opset_version, **{"auto_upgrade_opset": True, **for_export})
        )


def run_export(
    model: AnyPath | live.Saved,
    params: AnyPath | None,
    output: AnyPath | None,
    opset: int,
    auto_upgrade_opset: bool,
    *args: Any,
    **keywords: Any,
) -> Conversion:
    """What `export` does, with all that is known of the result."""
    arguments, params = _ExportArguments.of(args, keywords), params or None
    if not isinstance(opset, Integral):
        raise UsageError(f"opset_version must be an integer, not {opset!r}")
    if opset < OPSETS[0] and not auto_upgrade_opset:
        raise UsageError(
            f"opset_version {opset} is below the lowest, {OPSETS[0]}; raise it, or enable_auto_update_opset"
        )
    target = _choose_target(str(arguments.deploy_backend).lower())
    if str(arguments.optimize_tool) not in _OPTIMIZE_TOOLS:
        raise UsageError(f"optimize_tool must be one of {', '.join(_OPTIMIZE_TOOLS)}")
    options: dict[str, Any] = {
        "params": params,
        "target": target,
        "optimize": bool(arguments.enable_optimize) and str(arguments.optimize_tool) != "None",
        "custom_ops": _custom_ops(arguments.custom_op_info or {}),
        "input_shapes": arguments.input_shape_dict or {},
        "fp16": bool(arguments.export_fp16_model),
    }
    with live.as_saved(model, params) as saved:
        options["external_data"] = _external_data(saved.path, params, output, arguments)
        try:
            done = convert(saved, output, opset=_first_opset(opset, auto_upgrade_opset, target), **options)
        except OpsetTooLowError as error:
            if not auto_upgrade_opset:
                raise
            done = convert(saved, output, opset=error.needed, **options)
    if arguments.enable_onnx_checker:
        _run_checker(done)
    return done


def _choose_target(backend: str) -> str:
    if backend == "others":
        return Options.target
    if backend not in target_names():
        raise UsageError(f"deploy_backend must be one of {', '.join(target_names())}, or others")
    return backend


def _first_opset(opset: int, may_raise_opset: bool, target: str) -> int:
    """paddle2onnx starts at the lowest opset. Another runtime is best served by its own default."""
    loaded = targets.load(target)
    if opset >= loaded.opsets[0] or not may_raise_opset:
        return opset
    return loaded.opsets[0] if target == Options.target else loaded.opset


def _custom_ops(given: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given.values()):
        raise UsageError(f'custom_ops must look like {{"paddle_op": "onnx_op"}}, not {given!r}')
    for op in given.keys() & _REWRITTEN_OPS:
        raise UsageError(
            f"custom_ops cannot be honored for {op}, which converts to standard ops; leave it out"
        )
    return {op: name if "::" in name else f"Paddle::{name or op}" for op, name in given.items()}


def _external_data(
    model: AnyPath, params: AnyPath | None, output: AnyPath | None, arguments: _ExportArguments
) -> bool | str:
    """The name only counts for a model that is too large for one file."""
    if output is None or not arguments.external_file:
        return False
    nbytes = sum(path.stat().st_size for path in parser.locate(model, params).weights if path.exists())
    if nbytes // (2 if arguments.export_fp16_model else 1) <= writer.MAX_PROTO_BYTES:
        return False
    data = as_path(arguments.external_file, "external_file")
    folder = files.output_path(output, "model.onnx").parent
    if data.parent != Path() and data.parent.resolve() != folder.resolve():
        raise UsageError(f"external_filename cannot be honored: {data} is not in the folder of {output}")
    return data.name


def _run_checker(done: Conversion) -> None:
    try:
        if done.path is None:
            assert done.model is not None
            onnx.checker.check_model(done.model)
        else:  # the checker opens only UTF-8 paths, but needs one to find a data file
            onnx.checker.check_model(done.path if done.data_path else done.path.read_bytes())
    except onnx.checker.ValidationError as error:
        raise UnsupportedError(f"{done.path or 'the result'} fails ONNX's checker: {error}") from error
