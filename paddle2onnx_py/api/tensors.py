"""The names and types of a model's inputs and outputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paddle2onnx_py.ir.graph import Model


@dataclass(frozen=True)
class TensorInfo:
    """A tensor as its file declares it. A dynamic size is None, or in an ONNX file perhaps a name."""

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None

    def format_type(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if size is None else str(size) for size in self.shape]
        return f"{self.dtype}[{', '.join(sizes)}]"

    def __str__(self) -> str:
        return f"{self.name}: {self.format_type()}"


def describe_interface(model: Model) -> tuple[list[TensorInfo], list[TensorInfo]]:
    from paddle2onnx_py.onnx_io.naming import AxisNames

    graph, infos = model.graph, []
    names = [*(x.name for x in graph.inputs), *model.output_names]
    for name, x in zip(names, [*graph.inputs, *graph.outputs], strict=True):
        shape, dtype = AxisNames().shape(x, None), f"list of {x.dtype}" if x.is_sequence else str(x.dtype)
        infos.append(TensorInfo(name, dtype, None if shape is None else tuple(shape)))
    return infos[: len(graph.inputs)], infos[len(graph.inputs) :]
