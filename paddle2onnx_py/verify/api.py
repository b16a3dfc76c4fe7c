"""Verifying one ONNX file."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paddle2onnx_py import parser
from paddle2onnx_py.dtypes import Array
from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.options import AnyPath
from paddle2onnx_py.program import Program, Var
from paddle2onnx_py.verify import samples
from paddle2onnx_py.verify.interface import Changes, InterfaceError, Size, match
from paddle2onnx_py.verify.judge import Judge, Ruling
from paddle2onnx_py.verify.outline import Outline
from paddle2onnx_py.verify.paddle_process import paddle_process
from paddle2onnx_py.verify.page import write_page
from paddle2onnx_py.verify.reference import Reference
from paddle2onnx_py.verify.report import Report, RunError
from paddle2onnx_py.verify.runtime import load_onnx, runtime_version
from paddle2onnx_py.verify.settings import VerifySettings
from paddle2onnx_py.verify.standard import Standard
from paddle2onnx_py.writer import check_target


def verify(
    model: AnyPath,
    onnx: AnyPath,
    *,
    params: AnyPath | None = None,
    input_shapes: Mapping[str, Sequence[Size]] | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    weights: Mapping[str, Array] | None = None,
    **settings: Any,
) -> Report:
    """Run a saved Paddle model and an ONNX file on the same inputs, and report whether they agree.

    `inputs`, `outputs` and `weights` say where the ONNX model was cut and what was replaced in it.
    `VerifySettings` lists the other keywords. A model that does not pass is reported, not raised.
    """
    changes = Changes(inputs=inputs, outputs=outputs, weights=weights or {}, input_shapes=input_shapes or {})
    return check(model, params, Path(onnx), VerifySettings.of(settings), changes)


def check(
    model: AnyPath,
    params: AnyPath | None,
    path: Path,
    settings: VerifySettings,
    changes: Changes,
    label: str | None = None,
) -> Report:
    """`label` is what to call the ONNX file, if `path` is only where it waits."""
    program = parser.read_program(model, params)
    if settings.report:
        feeds = [Path(feed) for feed in settings.feeds if not isinstance(feed, Mapping)]
        page, sources = Path(settings.report), [program.path, *program.weight_paths, path, *feeds]
        check_target(page, sources)
        if label and page.resolve() == Path(label).resolve():
            raise UsageError(f"the report and the ONNX model cannot both be {label}")
    report = Report(str(program.path), label or str(path), settings.seed, onnxruntime=runtime_version())
    ruling = _rule(program, path, settings, changes, report)
    report.verdict, report.summary, report.cause = ruling.verdict, ruling.summary, ruling.cause
    if settings.report:
        write_page(report, Path(settings.report))
    return report


def _rule(program: Program, path: Path, settings: VerifySettings, changes: Changes, report: Report) -> Ruling:
    outline, model = Outline(program), load_onnx(path)
    try:
        interface = match(outline, model.graph, changes)
    except InterfaceError as error:
        return Ruling("mismatch", str(error))
    weights = _replaced(program, changes.weights)
    with paddle_process(settings.paddle_python) as paddle, tempfile.TemporaryDirectory() as scratch:
        report.paddle = paddle.version()
        standard = Standard(outline, model.graph, report.paddle, settings)
        report.rtol, report.atol = standard.tolerance.rtol, standard.tolerance.atol
        reference = Reference(outline, weights, paddle, Path(scratch), settings.timeout)
        try:
            found = samples.collect(outline, interface, reference, settings)
        except RunError as error:
            if not settings.feeds:
                report.notes.append("If it needs particular inputs, give them with --feed or --input-shape.")
            if standard.is_older:
                report.notes.append("It was saved by an older Paddle, which --paddle-python can name.")
            return Ruling("inconclusive", f"Paddle cannot run this model: {error}")
        return Judge(outline, interface, reference, standard, model, path, settings, report).decide(found)


def _replaced(program: Program, arrays: Mapping[str, Array]) -> dict[Var, Array]:
    weights = {var.name: var for var in program.weights}
    if unknown := sorted(arrays.keys() - weights):
        raise UsageError(f"the Paddle model has no weight called {unknown[0]!r}")
    return {weights[name]: np.asarray(array, weights[name].dtype) for name, array in arrays.items()}
