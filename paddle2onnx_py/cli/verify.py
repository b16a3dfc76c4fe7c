"""Check an ONNX model against Paddle Inference."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING

import paddle2onnx_py
from paddle2onnx_py.cli import arguments
from paddle2onnx_py.errors import VerificationError
from paddle2onnx_py.options import Options
from paddle2onnx_py.verification.settings import VerifySettings

if TYPE_CHECKING:
    from paddle2onnx_py.verification.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_model(parser)
    parser.add_argument("onnx", metavar="ONNX", help="the file to check, from this converter or any other")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    arguments.add_flags(parser.add_argument_group("verification"), VerifySettings, VerifySettings.names())
    edits = parser.add_argument_group("changes to the model", "Repeat those that the file was made with.")
    arguments.add_flags(edits, Options, ["target", "int8", "min_agreement", *arguments.EDITS])


def run(args: argparse.Namespace) -> int:
    keywords = {**arguments.options(args), **arguments.given(args, VerifySettings)}
    report = paddle2onnx_py.verify(args.model, args.onnx, params=args.params, **keywords)
    print_report(report, args.json)
    return 0 if report.passed else VerificationError.exit_status


def print_report(report: Report, as_json: bool) -> None:
    from paddle2onnx_py.verification.report.text import describe

    print(json.dumps(report.to_dict(), indent=2) if as_json else describe(report))
