"""The command line. Each command is a module with `add_arguments` and `run`, and imports its work late."""

import argparse
import io
import sys
from collections.abc import Sequence

from paddle2onnx_py import __version__
from paddle2onnx_py.cli import convert, inspect, merge, ops, split, verify
from paddle2onnx_py.errors import Paddle2OnnxError

COMMANDS = {
    "convert": convert,
    "verify": verify,
    "inspect": inspect,
    "merge": merge,
    "ops": ops,
    "split": split,
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the console's encoding
    args = _parser().parse_args(argv)
    try:
        status: int = args.run(args)
    except Paddle2OnnxError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="paddle2onnx-py",
        description="Convert saved PaddlePaddle models to ONNX.",
        epilog="Exit status: 0 done, 1 refused, 2 usage, 3 verification failed.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
