"""The arguments that several commands share. Most are made from the fields of an `OptionSet`."""

import argparse
import dataclasses
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.options import Options, OptionSet, Syntax
from paddle2onnx_py.verification.settings import VerifySettings

# The options that change what the model computes, and that verification must therefore know.
EDITS = (
    *("input_shapes", "inputs", "outputs", "drop_nms", "rename", "set_weights", "plugins", "custom_ops"),
    *("preprocess", "mean", "std", "bgr", "state_as_io"),
)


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


def split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def split_numbers(text: str) -> list[float]:
    return list(map(float, split_names(text)))


_PARSING: dict[Syntax, dict[str, Any]] = {
    "text": {},
    "int": {"type": int},
    "float": {"type": float},
    "switch": {"action": "store_const"},
    "optional": {"nargs": "?", "const": True},
    "repeated": {"action": "append"},
    "commas": {"action": "extend", "type": split_names},
    "numbers": {"type": split_numbers},
    "pairs": {"action": Pairs},
}


def add_flags(group: argparse._ActionsContainer, owner: type[OptionSet], names: Collection[str]) -> None:
    """Add the flags of the named fields. `given` reads them back."""
    for field in dataclasses.fields(owner):
        if field.name in names:
            declared, syntax = field.metadata, field.metadata["type"].syntax
            keywords = {"metavar": declared["metavar"], "help": declared["help"], **_PARSING[syntax]}
            if syntax == "switch":
                keywords["const"] = not field.default
            elif syntax in ("text", "int", "float") and field.default is not None:
                keywords["help"] += f" (default: {field.default})"
            group.add_argument(declared["flag"], dest=f"{owner.noun}_{field.name}", **keywords)


def given(args: argparse.Namespace, owner: type[OptionSet]) -> dict[str, Any]:
    """The values of the flags that the command line has, by the name of their field."""
    values = {name: getattr(args, f"{owner.noun}_{name}", None) for name in owner.names()}
    return {name: value for name, value in values.items() if value is not None}


def options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as keywords for `convert`."""
    found = given(args, Options)
    if "metadata" in found:
        found["metadata"] = {key: _text_or_file(text) for key, text in found["metadata"].items()}
    return found


def _text_or_file(text: str) -> str | Path:
    """@FILE names a file, and @@ stands for a text's own first @."""
    return Path(text[1:]) if re.match("@[^@]", text) else text.removeprefix("@") or text


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a folder, a program file, a path prefix or an archive"
    )
    parser.add_argument("--params", metavar="FILE", help="the weights (default: found beside the program)")


def add_options(parser: argparse.ArgumentParser) -> None:
    add_flags(parser.add_argument_group("conversion"), Options, {*Options.names()} - {*EDITS})
    edits = parser.add_argument_group("changes to the model", "`inspect --tensors` lists the names.")
    add_flags(edits, Options, EDITS)


def add_verification(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    group = parser.add_argument_group("verification")
    group.add_argument("--verify", action="store_true", help="keep the result only if it matches Paddle")
    add_flags(group, VerifySettings, {*VerifySettings.names()} - {*without})


def verify_settings(args: argparse.Namespace) -> VerifySettings | None:
    """What to give `convert` as `verify`."""
    settings = given(args, VerifySettings)
    if settings and not args.verify:
        first = next(field for field in dataclasses.fields(VerifySettings) if field.name in settings)
        raise UsageError(f"{first.metadata['flag']} has no effect without --verify")
    return VerifySettings(**settings) if args.verify else None
