"""Run an ONNX graph, a loop body or a branch as a model of its own, with its inner tensors as outputs."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.program import Op, Var
from paddle2onnx_py.verification.errors import RunError, RunTimeoutError
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.onnx_graph import reads, subgraphs, walk
from paddle2onnx_py.verification.runners import Session

_COMPUTED = ":computed"  # the suffix of a node's result, where its uses are fed another value


@dataclass
class Execution:
    computed: dict[str, Any] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=dict)  # what the nodes read: fed, computed or overridden
    failed_at: int | None = None  # the position of the node that the runtime could not run
    error: str = ""


class InstrumentedGraph:
    """`shared` has the tensors that Paddle can compute too, when `fed` is given and `loops` are unrolled."""

    def __init__(
        self, pair: ModelPair, graph: onnx.GraphProto, fed: Collection[Var], loops: Collection[Op]
    ) -> None:
        self.pair, self.nodes, self._graph = pair, list(graph.node), graph
        self.producers = {name: i for i, node in enumerate(self.nodes) for name in node.output if name}
        self.shared: dict[str, Var] = {}
        for name in self.producers:
            var = pair.interface.outputs.get(name) or pair.index.vars.get(name)
            if var and var in pair.index.producers and not var.is_list and var not in fed:
                ancestors = pair.index.ancestors[pair.index.producers[var]]
                if all(op.type == "if" or op in loops for op, _ in ancestors):
                    self.shared[name] = var
        self.shared_vars = set(self.shared.values())
        captured = (name for node in self.nodes if subgraphs(node) for name in reads(node))
        self._exposed = {*self.shared, *captured, *(value.name for value in graph.output)}
        self.used = {name for node in self.nodes for name in reads(node)}
        self._sessions: dict[Any, Session] = {}

    def run(self, scope: Mapping[str, Any], overrides: Mapping[str, Array]) -> Execution:
        """Run up to the first node that fails. Nodes read the `overrides` in place of the computed values."""
        execution, end = Execution(), len(self.nodes)
        feed = {
            name: x for name, x in {**self.pair.weights, **scope, **overrides}.items() if name in self.used
        }
        while names := [name for name, i in self.producers.items() if i < end and name in self._exposed]:
            outputs = [name + _COMPUTED if name in overrides else name for name in names]
            try:
                execution.computed = dict(zip(names, self._load(feed, outputs, end)(feed), strict=True))
                break
            except RunError as error:
                execution.failed_at = end = self._find_failed_node(error, end)
                execution.error = str(error)
        execution.scope = {**scope, **execution.computed, **overrides}
        return execution

    def _find_failed_node(self, error: RunError, end: int) -> int:
        """The last loop after a timeout, or else the first node that the message names."""
        nodes, message = list(enumerate(self.nodes[:end])), str(error)
        if isinstance(error, RunTimeoutError):
            suspects = [i for i, node in reversed(nodes) if node.op_type == "Loop"]
        else:
            suspects = [i for i, node in nodes if any(_is_named(inner, message) for inner in walk([node]))]
        if not suspects:
            raise error
        return suspects[0]

    def _load(self, feed: Mapping[str, Any], outputs: list[str], end: int) -> Session:
        inputs = [self._declare_input(name, value) for name, value in feed.items()]
        key = end, tuple(outputs), tuple(value.SerializeToString() for value in inputs)
        if key not in self._sessions:
            original = self.pair.model
            stored = (*original.graph.initializer, *self._graph.initializer)
            weights = {x.name: x for x in stored if x.name in self.used and x.name not in feed}
            results = [onnx.ValueInfoProto(name=name) for name in outputs]
            graph = helper.make_graph(self.nodes[:end], "instrumented", inputs, results, [*weights.values()])
            renamed = {name.removesuffix(_COMPUTED): name for name in outputs}
            for node in graph.node:
                node.output[:] = [renamed.get(name, name) for name in node.output]
            model = helper.make_model(
                graph,
                ir_version=max(original.ir_version, 4),  # from which weights need not be inputs
                opset_imports=original.opset_import,
                functions=original.functions,
            )
            self._sessions[key] = self.pair.runner.load(model)
        return self._sessions[key]

    def _declare_input(self, name: str, value: Any) -> onnx.ValueInfoProto:
        """The shape is left open. An empty sequence takes its dtype from the graph's declaration."""
        if isinstance(value, np.ndarray):
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), None)
        declared = (x.type.sequence_type.elem_type.tensor_type for x in self._graph.input if x.name == name)
        default = next((tensor.elem_type for tensor in declared), onnx.TensorProto.FLOAT)
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else default
        return helper.make_tensor_sequence_value_info(name, element, None)


def _is_named(node: onnx.NodeProto, message: str) -> bool:
    name = node.name
    return bool(name and name in message and re.search(rf"['( ]{re.escape(name)}[') ,]", message))
