"""Converting one model."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paddle2onnx_py import parser, writer
from paddle2onnx_py.options import AnyPath, Options
from paddle2onnx_py.pipeline import build_model, paused_collector

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class Conversion:
    """What `convert` made: files at `path` and `data_path`, or else `model` in memory."""

    opset: int
    inputs: list[str]
    outputs: list[str]
    nodes: int
    nbytes: int
    path: Path | None = None
    data_path: Path | None = None
    model: onnx.ModelProto | None = None


def convert(
    model: AnyPath,
    output: AnyPath | None = None,
    *,
    params: AnyPath | None = None,
    opset: int | None = None,
    **options: Any,
) -> Conversion:
    """Convert a saved Paddle model, given as a folder, a program file or a path prefix.

    Without `output`, nothing is written. `Options` lists the other keywords.
    """
    chosen = Options.of({"opset": opset, **options})
    with paused_collector():
        program = parser.read_program(model, params)
        sources = [program.path, *program.weight_paths, *map(Path, chosen.plugins)]
        if output is not None:
            writer.check_target(Path(output), sources)
        built = build_model(program, chosen)
        inputs = [x.name for x in built.graph.inputs]
        summary = built.opset, inputs, built.output_names, sum(1 for _ in built.graph.walk())
        if output is None:
            proto = writer.to_proto(built)
            return Conversion(*summary, proto.ByteSize(), model=proto)
        written = writer.write(built, Path(output), inputs=sources)
        return Conversion(*summary, written.nbytes, written.path, written.data_path)
