"""The command line. Each command is a module with `add_arguments` and `run`, and imports its work late."""

import argparse
import io
import sys
from collections.abc import Sequence

from paddle2onnx_py import __version__
from paddle2onnx_py.cli import batch, compat, convert, inspect, merge, ops, split, verify
from paddle2onnx_py.errors import Paddle2OnnxError

COMMANDS = {
    "convert": convert,
    "verify": verify,
    "batch": batch,
    "inspect": inspect,
    "merge": merge,
    "ops": ops,
    "split": split,
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the console's encoding
    words = sys.argv[1:] if argv is None else argv
    has_no_command = words and words[0].startswith("-") and words[0] not in ("-h", "--help")
    args = (_compat_parser() if has_no_command else _parser()).parse_args(words)
    try:
        status: int = args.run(args)
    except Paddle2OnnxError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def _compat_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="paddle2onnx-py", description=compat.__doc__)
    compat.add_arguments(parser)
    parser.set_defaults(run=compat.run)
    return parser


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="paddle2onnx-py",
        description="Convert saved PaddlePaddle models to ONNX.",
        epilog="Without a command, it takes paddle2onnx's flags: see `%(prog)s -m . --help`. "
        "Exit status: 0 done, 1 refused, 2 usage, 3 verification failed.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
