"""A segment is the part of a graph that computes one shared tensor from earlier ones. Most are one op."""

from collections.abc import Collection
from dataclasses import dataclass

import onnx

from paddle2onnx_py.ir.program import Op, Var, variables
from paddle2onnx_py.verification import op_traits
from paddle2onnx_py.verification.locate.subgraph import InstrumentedGraph
from paddle2onnx_py.verification.onnx_graph import reads
from paddle2onnx_py.verification.report import Comparison

_COPIES = frozenset({"assign", "print", "share_data"})


@dataclass(frozen=True)
class Segment:
    op: Op  # the one to name in a report
    ops: list[Op]
    nodes: list[onnx.NodeProto]
    operands: list[str]

    @property
    def has_control_flow(self) -> bool:
        return any(op.blocks for op in self.ops)

    def is_randomness_the_cause(self, difference: Comparison) -> bool:
        """Random ops explain other values, but another shape only if they are in a loop or a branch."""
        nested = (inner for op in self.ops for block in op.blocks for inner in block.walk())
        has_same_shape = difference.abs_error is not None
        return any(map(op_traits.is_random, [*nested, *(self.ops if has_same_shape else ())]))


def find_segment(graph: InstrumentedGraph, scope: Collection[str], last: int, result: Var | None) -> Segment:
    """The segment that ends with the node at position `last`, which computes `result`."""
    index, members, pending, operands = graph.pair.index, {last}, [last], []
    while pending:
        for name in reads(graph.nodes[pending.pop()]):
            producer = graph.producers.get(name)
            if name in scope and (producer is None or name in graph.shared):
                operands.append(name)
            elif producer is not None and producer not in members:
                members.add(producer)
                pending.append(producer)
    nodes = [graph.nodes[position] for position in sorted(members)]
    sources = [op for node in nodes if (op := index.source_op(node))]
    ops = sorted({*sources, *(_find_fused_ops(graph, result) if result else ())}, key=index.order.__getitem__)
    placeholder = Op("", [], [], name=nodes[-1].name, saved_type=nodes[-1].op_type)
    return Segment((sources or ops or [placeholder])[-1], ops, nodes, operands)


def _find_fused_ops(graph: InstrumentedGraph, result: Var) -> set[Op]:
    """The ops that Paddle runs between the last shared tensors and the result, except those on constants."""
    index, shared = graph.pair.index, graph.shared_vars
    last = index.producers[result]
    ops, pending = {last}, [last]
    while pending:
        for var in variables(pending.pop().inputs):
            op = index.producers.get(var)
            if op and op not in ops and var not in shared and index.ancestors[op] == index.ancestors[last]:
                ops.add(op)
                pending.append(op)
    return {op for op in ops if op is last or (op.type not in _COPIES and _has_tensor_operands(op))}


def _has_tensor_operands(op: Op) -> bool:
    return bool(op.blocks) or any(var.name for var in variables(op.inputs))
