"""The arguments that several commands share."""

import argparse
from typing import Any

from paddle2onnx_py.options import Options


class Pairs(argparse.Action):
    """Collect a repeatable KEY=VALUE into a dictionary."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        text: Any,
        flag: str | None = None,
    ) -> None:
        key, equals, value = text.partition("=")
        pairs = getattr(namespace, self.dest) or {}
        if not key or not equals:
            raise argparse.ArgumentError(self, f"expected {self.metavar}, got {text!r}")
        if key in pairs:
            raise argparse.ArgumentError(self, f"{key} is given twice")
        setattr(namespace, self.dest, {**pairs, key: value})


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder, a program file or a path prefix")
    parser.add_argument("--params", metavar="FILE", help="the weights (default: found beside the program)")


def add_options(parser: argparse.ArgumentParser) -> None:
    """A flag for each field of `Options`. One that is not given is None."""
    add = parser.add_argument_group("conversion").add_argument
    add("--opset", metavar="N", type=int, help="11 to 23 (default: 17, or the lowest above that will do)")
    add("--no-optimize", dest="optimize", action="store_false", default=None, help="skip the passes")
    add("--plugin", dest="plugins", metavar="FILE", action="append", help="load a Python file of mappers")
    add("--custom-op", dest="custom_ops", metavar="OP=DOMAIN::TYPE", action=Pairs, help="pass an op through")


def options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as keywords for `convert`."""
    return {name: value for name in Options.names() if (value := getattr(args, name, None)) is not None}
