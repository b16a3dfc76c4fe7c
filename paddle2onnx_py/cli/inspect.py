"""Describe a model, and say whether it converts."""

from __future__ import annotations

import argparse
import dataclasses
import json
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import paddle2onnx_py
from paddle2onnx_py.cli import arguments

if TYPE_CHECKING:
    from paddle2onnx_py.inspection import Inspection, TensorInfo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_model(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    arguments.add_options(parser)


def run(args: argparse.Namespace) -> int:
    found = paddle2onnx_py.inspect(args.model, params=args.params, **arguments.options(args))
    if args.json:
        print(json.dumps(dataclasses.asdict(found), indent=2))
        return 0
    for heading, lines in _sections(found):
        for number, line in enumerate(lines):
            print(f"{'' if number else heading:10}{line}")
    return 0


def _sections(found: Inspection) -> Iterator[tuple[str, list[str]]]:
    counts = ", ".join(f"{op_type}:{count}" for op_type, count in found.ops.items())
    size = "not found" if found.weight_bytes is None else f"{found.weight_bytes / 1e6:.2f} MB"
    yield "program", [found.path]
    yield "format", [_format(found)]
    yield "inputs", [_tensor(tensor) for tensor in found.inputs]
    yield "outputs", [_tensor(tensor) for tensor in found.outputs]
    yield "weights", [f"{found.weights} tensors, {size}"]
    yield "ops", [f"{sum(found.ops.values())} of {len(found.ops)} types", *textwrap.wrap(counts)]
    yield (
        "converts",
        (f"yes, at opset {found.opset}" if found.converts else f"no: {found.refusal}").splitlines(),
    )


def _format(found: Inspection) -> str:
    if found.format == "pir":
        return f"PIR JSON, version {found.version}"
    release = ".".join(str(found.version // 1000**place % 1000) for place in (2, 1, 0))
    return "legacy ProgramDesc" + (f", saved by Paddle {release}" if found.version else "")


def _tensor(tensor: TensorInfo) -> str:
    sizes = ["..."] if tensor.shape is None else ["?" if size is None else str(size) for size in tensor.shape]
    return f"{tensor.name}: {tensor.dtype}[{', '.join(sizes)}]"
