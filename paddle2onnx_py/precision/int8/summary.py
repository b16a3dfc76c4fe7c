"""What a conversion with `int8` did."""

from __future__ import annotations

from dataclasses import dataclass

from paddle2onnx_py.ir.graph import Graph, Node
from paddle2onnx_py.precision.int8.plan import Plan
from paddle2onnx_py.precision.int8.weights import channel_axes

_MAX_LISTED = 12


@dataclass(frozen=True)
class Quantization:
    """Each list has the names of Paddle's ops."""

    integer_layers: list[str]
    stored_layers: list[str]  # computed in floats, from 8-bit weights
    float_layers: list[str]
    agreement: float | None = None  # with the float model, on the inputs that calibration held out
    check: str = "the accuracy was not checked, since there were no calibration inputs"

    @classmethod
    def of(cls, graph: Graph, plan: Plan) -> Quantization:
        layers = {node.outputs[0]: _name(node) for node in graph.walk() if channel_axes(node)}
        parts = plan.integer, plan.stored, layers.keys() - plan.integer - plan.stored
        integer, stored, kept = ([name for x, name in layers.items() if x in part] for part in parts)
        return cls(integer, stored, kept)

    def __str__(self) -> str:
        kept = self.float_layers
        more = f" and {len(kept) - _MAX_LISTED} more" if len(kept) > _MAX_LISTED else ""
        lines = [
            f"{len(self.integer_layers)} layers compute in integers, and {len(self.stored_layers)} more "
            "have 8-bit weights",
            f"kept in float32: {', '.join(kept[:_MAX_LISTED]) or 'no layer'}{more}",
            self.check,
        ]
        return "\n".join(f"int8: {line}" for line in lines)


def _name(node: Node) -> str:
    return node.origin.name if node.origin else node.op_type
