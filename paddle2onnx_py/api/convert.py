"""Converting one model."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paddle2onnx_py import edits, parser
from paddle2onnx_py.api import live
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

    @classmethod
    def of(
        cls,
        built: Model,
        result: writer.Written | onnx.ModelProto,
        warnings: Sequence[str] = (),
        hook: VerifyHook | None = None,
        quantizer: QuantizeHook | None = None,
    ) -> Conversion:
        inputs = [x.name for x in built.graph.inputs]
        summary = built.opset, inputs, built.output_names, sum(1 for _ in built.graph.walk())
        report = hook.report if hook else None
        distinct = list(dict.fromkeys(warnings))  # a second attempt at a higher opset repeats them
        details = report, distinct, quantizer.summary if quantizer else None
        if isinstance(result, writer.Written):
            return cls(*summary, result.nbytes, result.path, result.data_path, None, *details)
        return cls(*summary, result.ByteSize(), None, None, result, *details)

    def __str__(self) -> str:
        files = " and ".join(str(path) for path in (self.path, self.data_path) if path) or "a model in memory"
        return f"{files} (opset {self.opset}, {self.nodes} nodes, {self.nbytes / 1e6:.2f} MB)"


def convert(
    model: AnyPath | paddle.nn.Layer,
    output: AnyPath | None = None,
    *,
    params: AnyPath | None = None,
    opset: int | None = None,
    verify: bool | VerifySettings | None = None,
    input_spec: Sequence[Any] | None = None,
    **options: Any,
) -> Conversion:
    """Convert a saved Paddle model, given as a folder, a program file or a path prefix, or a live layer
    with its `input_spec`.

    Without `output`, nothing is written. If it ends with a separator, it is a folder, and the file in it is
    named after the program. With `verify`, a model that is not shown to match Paddle raises
    `VerificationError`, whose `report` says why, and is not written. `Options` lists the other keywords.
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
        sources = edits.source_files(program, options)
        path = None if output is None else files.output_path(output, files.onnx_name(program.path))
        if path and not reservation:  # refuse early; a batch has made its own plan
            destinations.check_model(path, sources)
        built = build_model(program, options, quantizer := make_quantizer(program, options))
        label = str(path or "in memory")
        hook = _make_hook(model, program, params, options, verify, label) if verify else None
        if path is None:
            proto = writer.to_proto(built)
            if hook:
                with tempfile.TemporaryDirectory() as scratch:
                    writer.write(built, Path(scratch, "model.onnx"), check=hook)
            return Conversion.of(built, proto, warnings, hook, quantizer)
        if hook:
            sources += hook.feed_files
        written = writer.write(
            built,
            path,
            inputs=sources,
            external_data=options.external_data,
            check=hook,
            reservation=reservation,
        )
        return Conversion.of(built, written, warnings, hook, quantizer)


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
