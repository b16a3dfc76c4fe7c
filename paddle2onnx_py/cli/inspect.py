"""Describe a Paddle model and say whether it converts, or describe an ONNX file."""

from __future__ import annotations

import argparse
import dataclasses
import json
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import paddle2onnx_py
from paddle2onnx_py.cli import arguments
from paddle2onnx_py.errors import printable
from paddle2onnx_py.support.tables import format_table

if TYPE_CHECKING:
    from paddle2onnx_py.api.inspect import Inspection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_model(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    parser.add_argument("--tensors", action="store_true", help="list the names to cut at, and the weights")
    arguments.add_options(parser)


def run(args: argparse.Namespace) -> int:
    found = paddle2onnx_py.inspect(
        args.model, params=args.params, tensors=args.tensors, **arguments.options(args)
    )
    if args.json:
        print(json.dumps(dataclasses.asdict(found), indent=2))
        return 0
    for heading, lines in _sections(found):
        for number, line in enumerate(lines):
            print(f"{'' if number else heading:10}{printable(line)}")
    return 0


def _sections(found: Inspection) -> Iterator[tuple[str, list[str]]]:
    from paddle2onnx_py.edits.metadata import describe_format

    counts = ", ".join(f"{op_type}:{count}" for op_type, count in found.ops.items())
    size = "not read" if found.weight_bytes is None else f"{found.weight_bytes / 1e6:.2f} MB"
    is_onnx = found.format == "onnx"
    onnx_format = f"ONNX, opset {found.opset}, IR version {found.version}"
    yield "file" if is_onnx else "program", [found.path]
    yield "format", [onnx_format if is_onnx else describe_format(found.format, found.version)]
    yield "inputs", list(map(str, found.inputs))
    yield "outputs", list(map(str, found.outputs))
    yield "weights", [f"{found.weights} tensors, {size}"]
    yield "ops", [f"{sum(found.ops.values())} of {len(found.ops)} types", *textwrap.wrap(counts)]
    if is_onnx:
        yield "metadata", [f"{key}: {textwrap.shorten(text, 80)}" for key, text in found.metadata.items()]
        return
    yield (
        "converts",
        (f"yes, at opset {found.opset}" if found.converts else f"no: {found.refusal}").splitlines(),
    )
    refusals = {name: why for name, why in found.targets.items() if why}
    yield "targets", [f"yes: {', '.join(name for name in found.targets if name not in refusals) or 'none'}"]
    for name, why in refusals.items():
        if why != found.refusal:
            yield "", f"no for {name}: {why}".splitlines()
    rows = [(x.name, x.format_type(), x.source, x.layer) for x in found.tensors or []]
    yield "tensors", format_table([list(map(printable, row)) for row in rows])
