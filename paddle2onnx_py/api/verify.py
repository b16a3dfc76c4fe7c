"""Verify an ONNX file against its Paddle model."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paddle2onnx_py import edits, parser
from paddle2onnx_py.api import live
from paddle2onnx_py.errors import UsageError, VerificationError, shown, without_warnings
from paddle2onnx_py.onnx_io import destinations, writer
from paddle2onnx_py.options import AnyPath, Options, as_path
from paddle2onnx_py.pipeline import build_model
from paddle2onnx_py.support import files
from paddle2onnx_py.verification.report import NotPassedError, Report
from paddle2onnx_py.verification.report.page import render_page
from paddle2onnx_py.verification.settings import VerifySettings
from paddle2onnx_py.verification.verifier import Verifier

if TYPE_CHECKING:
    import paddle


def verify(
    model: AnyPath | paddle.nn.Layer,
    onnx: AnyPath,
    *,
    params: AnyPath | None = None,
    input_spec: Sequence[Any] | None = None,
    **keywords: Any,
) -> Report:
    """Run a Paddle model and an ONNX file on the same inputs, and report whether they agree.

    The model is a saved one, or a live layer with its `input_spec`, which is saved as `convert` saves it.
    The keywords are those of `VerifySettings`, and those of `convert` that the file was made with, such as
    `outputs` or `set_weights`. A model that does not pass is reported, not raised.
    """
    options = {name: keywords.pop(name) for name in Options.names() if name in keywords}
    arguments = as_path(onnx, "the ONNX model"), Options.of(options), VerifySettings.of(keywords)
    with live.as_saved(model, params, input_spec) as saved:
        return _verify_saved(saved, params, *arguments)


class VerifyHook:
    """A `check` for the writer: it raises unless the staged file passes, and keeps the report."""

    def __init__(
        self, model: live.Saved, params: AnyPath | None, options: Options, settings: object, label: str
    ) -> None:
        settings = VerifySettings() if settings is True else settings
        if not isinstance(settings, VerifySettings):
            raise UsageError(f"verify must be true, false or VerifySettings, not {settings!r}")
        self._verify = partial(_verify_saved, model, params, options=options, settings=settings, label=label)
        self.feed_files = settings.feed_files()
        self.report: Report | None = None

    def __call__(self, staged: Path) -> None:
        self.report = self._verify(staged)
        if not self.report.passed:
            raise NotPassedError(self.report)


def _verify_saved(
    model: live.Saved,
    params: AnyPath | None,
    path: Path,
    options: Options,
    settings: VerifySettings,
    label: str | None = None,
) -> Report:
    """`label` is the name of the ONNX file in the report, if `path` is a temporary one."""
    program = parser.read_program(model.path, params)
    target = files.output_path(settings.report, "report.html") if settings.report else None
    if target:
        inputs = [
            *edits.source_files(program, options),
            *filter(None, [model.archive]),
            path,
            *settings.feed_files(),
        ]
        destinations.check_report(target, inputs)
        if label and target.resolve() == Path(label).resolve():
            raise UsageError(f"the report and the ONNX model cannot both be {label}")
    report = Report(shown(str(program.path)), label or str(path), settings.seed)
    try:
        if options.int8 or options.preprocess:
            with tempfile.TemporaryDirectory() as scratch:
                twin = _write_plain_file(program.path, params, options, Path(scratch))
                Verifier(program, twin, options, settings, report, model.run_eagerly, path).run()
        else:
            Verifier(program, path, options, settings, report, model.run_eagerly).run()
    except VerificationError as error:  # a runtime is missing or broken
        report.summary, error.report = str(error), report
        raise
    if target:
        destinations.write_report(target, render_page(report))
    return report


def _write_plain_file(program: Path, params: AnyPath | None, options: Options, folder: Path) -> Path:
    """The same conversion in floats and with Paddle's own input, which can be compared op by op."""
    plain = replace(options, preprocess=False, mean=(), std=(), bgr=False)
    with without_warnings():
        return writer.write(
            build_model(parser.read_program(program, params), plain), folder / "float.onnx"
        ).path
