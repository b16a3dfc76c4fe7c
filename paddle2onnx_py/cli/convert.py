"""Convert one model."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import paddle2onnx_py
from paddle2onnx_py.cli import arguments, verify
from paddle2onnx_py.errors import UsageError, VerificationError, printable
from paddle2onnx_py.parser.model_files import archive_stem
from paddle2onnx_py.support import progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_model(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="a file, or DIR/ (default: MODEL's name with .onnx, here)"
    )
    arguments.add_options(parser)
    arguments.add_verification(parser)
    parser.add_argument("--json", action="store_true", help="with --verify, print its report as JSON")


def run(args: argparse.Namespace) -> int:
    output = args.output or _default_output(Path(args.model))
    if args.json and not args.verify:
        raise UsageError("--json has no effect without --verify")
    options = {**arguments.options(args), "verify": arguments.verify_settings(args)}
    progress.tracker.set(_show_progress)
    try:
        done = paddle2onnx_py.convert(args.model, output, params=args.params, **options)
    except VerificationError as error:
        from paddle2onnx_py.verification.report import NotPassedError

        if not isinstance(error, NotPassedError):
            raise
        verify.print_report(error.report, args.json)
        raise VerificationError(f"{output} was not written, since verification did not pass") from error
    if done.report is not None:
        verify.print_report(done.report, args.json)
    if args.json:
        return 0
    lines = [f"wrote {done}", *(f"copied {path}" for path in done.side_files)]
    lines += [f"  input  {x}" for x in done.input_types] + [f"  output {x}" for x in done.output_types]
    print(printable("\n".join(map(str, filter(None, [*lines, done.preprocessing, done.quantization])))))
    return 0


def _show_progress(steps: Sequence[Any], description: str) -> Iterable[Any]:
    if not sys.stderr.isatty():
        print(f"{description} ({len(steps)} steps)", file=sys.stderr, flush=True)
        return steps
    from rich.console import Console
    from rich.progress import track

    return track(steps, description, console=Console(stderr=True), transient=True)


def _default_output(model: Path) -> str:
    """Most programs are called `model` or `inference`; then the folder's name tells them apart."""
    model = model.resolve()
    name = archive_stem(model) or (model.stem if model.is_file() else model.name)
    is_generic = not model.is_dir() and name.lower() in ("model", "inference", "__model__")
    return f"{(is_generic and model.parent.name) or name or 'model'}.onnx"
