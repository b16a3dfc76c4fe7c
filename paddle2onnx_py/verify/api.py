"""Verifying one ONNX file."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from paddle2onnx_py import edits, files, parser
from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.options import AnyPath, Options
from paddle2onnx_py.program import Program
from paddle2onnx_py.verify import samples
from paddle2onnx_py.verify.descent import Pair
from paddle2onnx_py.verify.interface import InterfaceError, match
from paddle2onnx_py.verify.judge import Judge, Ruling
from paddle2onnx_py.verify.outline import Outline
from paddle2onnx_py.verify.paddle_process import paddle_process
from paddle2onnx_py.verify.page import page
from paddle2onnx_py.verify.reference import Reference
from paddle2onnx_py.verify.report import NotPassedError, Report, RunError
from paddle2onnx_py.verify.runtime import load_onnx, runtime_version
from paddle2onnx_py.verify.settings import VerifySettings
from paddle2onnx_py.verify.standard import Standard


def verify(model: AnyPath, onnx: AnyPath, *, params: AnyPath | None = None, **keywords: Any) -> Report:
    """Run a saved Paddle model and an ONNX file on the same inputs, and report whether they agree.

    The keywords are those of `VerifySettings`, and those of `convert` that the file was made with, such as
    `outputs` or `set_weights`. A model that does not pass is reported, not raised.
    """
    options = {name: keywords.pop(name) for name in Options.names() if name in keywords}
    return check(model, params, Path(onnx), Options.of(options), VerifySettings.of(keywords))


class Gate:
    """A `check` for the writer: it raises unless the staged file passes, and keeps the report."""

    def __init__(
        self, model: AnyPath, params: AnyPath | None, options: Options, settings: object, label: str
    ) -> None:
        settings = VerifySettings() if settings is True else settings
        if not isinstance(settings, VerifySettings):
            raise UsageError(f"verify must be true, false or VerifySettings, not {settings!r}")
        self._check = partial(check, model, params, options=options, settings=settings, label=label)
        self.feed_files = settings.feed_files()
        self.report: Report | None = None

    def __call__(self, staged: Path) -> None:
        self.report = self._check(staged)
        if not self.report.passed:
            raise NotPassedError(self.report)


def check(
    model: AnyPath,
    params: AnyPath | None,
    path: Path,
    options: Options,
    settings: VerifySettings,
    label: str | None = None,
) -> Report:
    """`label` is what to call the ONNX file, if `path` is only where it waits."""
    program = parser.read_program(model, params)
    if settings.report:
        target = Path(settings.report)
        files.check_target(target, [*edits.source_files(program, options), path, *settings.feed_files()])
        if label and target.resolve() == Path(label).resolve():
            raise UsageError(f"the report and the ONNX model cannot both be {label}")
    report = Report(str(program.path), label or str(path), settings.seed, onnxruntime=runtime_version())
    ruling = _rule(program, path, options, settings, report)
    report.verdict, report.summary, report.cause = ruling.verdict, ruling.summary, ruling.cause
    if settings.report:
        files.write_text(Path(settings.report), page(report))
    return report


def _rule(program: Program, path: Path, options: Options, settings: VerifySettings, report: Report) -> Ruling:
    outline, model = Outline(program), load_onnx(path)
    try:
        interface = match(program, model.graph, options)
    except InterfaceError as error:
        return Ruling("mismatch", str(error))
    arrays = edits.set_weights(program, options.set_weights)
    weights = {outline.vars[name]: array for name, array in arrays.items()}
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
        pair = Pair(outline, reference, standard, model, path, interface.outputs, settings.timeout)
        judge = Judge(pair, interface, found, report)
        ruling = judge.decide()
        if settings.report:
            judge.trace()
        return ruling
