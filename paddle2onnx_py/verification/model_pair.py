"""The two models under comparison, and the runtimes that run them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import onnx

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.program import LENGTHS_SUFFIX, Op, Var
from paddle2onnx_py.verification.interface import Interface
from paddle2onnx_py.verification.onnx_graph import subgraphs, walk
from paddle2onnx_py.verification.paddle.program_index import ProgramIndex
from paddle2onnx_py.verification.paddle.reference import Reference
from paddle2onnx_py.verification.runners import Runner
from paddle2onnx_py.verification.tolerances import Tolerances


@dataclass(frozen=True)
class ModelPair:
    index: ProgramIndex
    reference: Reference
    model: onnx.ModelProto
    weights: Mapping[str, Array]  # the large initializers, which `model` is without
    path: Path  # of the ONNX file
    runner: Runner
    interface: Interface
    tolerances: Tolerances

    @functools.cached_property
    def has_op_names(self) -> bool:
        """Whether the nodes are named after Paddle's ops, as this converter names them."""
        return any(map(self.index.source_op, walk(self.model.graph.node)))

    def onnx_feed(self, feed: Mapping[Var, Array]) -> dict[str, Array]:
        """Only a model in half precision may take other dtypes than Paddle's."""
        arrays = {}
        for x in self.interface.inputs:
            if x.onnx_name:
                arrays[x.onnx_name] = feed[x.var].astype(x.onnx_dtype if self.tolerances.is_half else x.dtype)
                if x.lengths and x.lengths in feed:
                    arrays[x.onnx_name + LENGTHS_SUFFIX] = feed[x.lengths]
        return arrays

    def control_flow_op(self, node: onnx.NodeProto) -> Op | None:
        """The Paddle loop or conditional that a node stands for. Other ops can become Loop or If too."""
        op = self.index.source_op(node)
        if op and node.op_type == "If" and op.type in ("if", "select_input"):
            return op
        if op and node.op_type == "Loop":
            inside = filter(None, map(self.index.source_op, walk(subgraphs(node)["body"].node)))
            return op if any((op, 0) in self.index.ancestors[inner] for inner in inside) else None
        return None
