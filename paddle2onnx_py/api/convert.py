"""Converting one model."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paddle2onnx_py import edits, parser
from paddle2onnx_py.api import live, toolkit_folder
from paddle2onnx_py.api.tensors import TensorInfo, describe_interface
from paddle2onnx_py.errors import UsageError, on_warning
from paddle2onnx_py.ir.weights import contents
from paddle2onnx_py.onnx_io import destinations, writer
from paddle2onnx_py.options import AnyPath, Options
from paddle2onnx_py.pipeline import build_model, paused_collector
from paddle2onnx_py.support import files

if TYPE_CHECKING:
    import onnx
    import paddle

    from paddle2onnx_py.api.quantize import QuantizeHook
    from paddle2onnx_py.api.verify import VerifyHook
    from paddle2onnx_py.ir.graph import Model
    from paddle2onnx_py.ir.program import Program
    from paddle2onnx_py.precision.int8.summary import Quantization
    from paddle2onnx_py.verification.report import Report
    from paddle2onnx_py.verification.settings import VerifySettings


@dataclass(frozen=True)
class Conversion:
    """What `convert` made: files at `path` and `data_path`, or else `model` in memory."""

    opset: int
    inputs: list[str]
    outputs: list[str]
    nodes: int
    nbytes: int
    path: Path | None = None
    data_path: Path | None = None
    model: onnx.ModelProto | None = None
    report: Report | None = None  # if it was verified
    warnings: list[str] = field(default_factory=list)  # which were also logged
    quantization: Quantization | None = None  # with `int8`
    input_types: list[TensorInfo] = field(default_factory=list)
    output_types: list[TensorInfo] = field(default_factory=list)
    preprocessing: str | None = None  # with `preprocess`: what the model does, and what its caller must do
    side_files: list[Path] = field(default_factory=list)  # the copies beside `path`

    @classmethod
    def of(
        cls,
        built: Model,
        result: writer.Written | onnx.ModelProto,
        warnings: Sequence[str] = (),
        **details: Any,
    ) -> Conversion:
        inputs = [x.name for x in built.graph.inputs]
        summary = built.opset, inputs, built.output_names, sum(1 for _ in built.graph.walk())
        details["warnings"] = list(dict.fromkeys(warnings))  # a second attempt at a higher opset repeats them
        details["input_types"], details["output_types"] = describe_interface(built)
        if isinstance(result, writer.Written):
            return cls(*summary, result.nbytes, result.path, result.data_path, **details)
        return cls(*summary, result.ByteSize(), model=result, **details)

    def __str__(self) -> str:
        files = " and ".join(str(path) for path in (self.path, self.data_path) if path) or "a model in memory"
        return f"{files} (opset {self.opset}, {self.nodes} nodes, {self.nbytes / 1e6:.2f} MB)"


def convert(
    model: AnyPath | paddle.nn.Layer | live.Saved,
    output: AnyPath | None = None,
    *,
    params: AnyPath | None = None,
    opset: int | None = None,
    verify: bool | VerifySettings | None = None,
    input_spec: Sequence[Any] | None = None,
    **options: Any,
) -> Conversion:
    """Convert a saved Paddle model, given as a folder, a program file, a path prefix or an archive, or
    a live layer with its `input_spec`.

    Without `output`, nothing is written. If it ends with a separator, it is a folder, which gets a file that
    is named after the program, and the side files. With `verify`, a model that is not shown to match
    Paddle raises `VerificationError`, whose `report` says why, and is not written. `Options` lists
    the other keywords.
    """
    checked = Options.of({"opset": opset, **options})
    with live.as_saved(model, params, input_spec) as saved:
        return convert_saved(saved, output, params, checked, verify)


def convert_saved(
    model: live.Saved,
    output: AnyPath | None,
    params: AnyPath | None,
    options: Options,
    verify: bool | VerifySettings | None,
    reservation: destinations.Reservation | None = None,
) -> Conversion:
    if output is None and options.external_data:
        raise UsageError("external data needs an output file, since it is stored next to that file")
    if options.min_agreement is not None and not (options.calibration_sources or verify):
        raise UsageError("--min-agreement needs inputs to measure on; add --calibration, or --verify --feed")
    warnings: list[str] = []
    with paused_collector(), on_warning(warnings.append):
        program = parser.read_program(model.path, params)
        options = live.name_outputs(model, program, options)
        sources = [*edits.source_files(program, options), *filter(None, [model.archive])]
        path = None if output is None else files.output_path(output, files.onnx_name(program.path))
        folder = path.parent if path and output and files.names_folder(output) else None
        if path and not reservation:  # refuse early; a batch has made its own plan
            destinations.check_model(path, sources)
            if folder:
                toolkit_folder.check(path, program)
        built = build_model(program, options, quantizer := make_quantizer(program, options))
        hook = (
            _make_hook(model, program, params, options, verify, str(path or "in memory")) if verify else None
        )
        result = _write(built, path, sources, options, hook, reservation)
        copies = toolkit_folder.copy_side_files(program.path.parent, folder, {}) if folder else []
        preparation = edits.read_preparation(program, options)
    return Conversion.of(
        built,
        result,
        warnings,
        report=hook and hook.report,
        quantization=quantizer and quantizer.summary,
        preprocessing=preparation and str(preparation),
        side_files=copies,
    )


def _write(
    built: Model,
    path: Path | None,
    sources: list[Path],
    options: Options,
    hook: VerifyHook | None,
    reservation: destinations.Reservation | None,
) -> writer.Written | onnx.ModelProto:
    if path:
        inputs, data = sources + (hook.feed_files if hook else []), options.external_data
        return writer.write(
            built, path, inputs=inputs, external_data=data, check=hook, reservation=reservation
        )
    proto = writer.to_proto(built)
    if hook:
        with tempfile.TemporaryDirectory() as scratch:
            writer.write(built, Path(scratch, "model.onnx"), check=hook)
    return proto


def make_quantizer(program: Program, options: Options) -> QuantizeHook | None:
    if not options.int8:
        return None
    from paddle2onnx_py.api.quantize import QuantizeHook

    return QuantizeHook(program, options)


def _make_hook(
    model: live.Saved,
    program: Program,
    params: AnyPath | None,
    options: Options,
    verify: bool | VerifySettings,
    label: str,
) -> VerifyHook:
    from paddle2onnx_py.api.verify import VerifyHook

    # A function that makes a new weight is not called again: it may give another result.
    weights = {
        var.name: contents(var.data)
        for var in program.weights
        if var.name in options.set_weights and var.data is not None
    }
    return VerifyHook(
        model._replace(path=program.path), params, replace(options, set_weights=weights), verify, label
    )
