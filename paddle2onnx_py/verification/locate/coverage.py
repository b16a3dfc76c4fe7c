"""Which branches and loop bodies of a model no run has compared."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import onnx

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.program import Block, Op, Var, variables
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.onnx_graph import subgraphs, walk
from paddle2onnx_py.verification.paddle.instrument import Probe
from paddle2onnx_py.verification.paddle.reference import Reference


class Coverage:
    """Of a file whose nodes are named after Paddle's ops."""

    def __init__(self, pair: ModelPair) -> None:
        self._pair = pair
        self._compared: set[str] = set()

    def add(self, nodes: Iterable[onnx.NodeProto]) -> None:
        for node in nodes:
            inside = [node] if self._pair.control_flow_op(node) else walk([node])
            self._compared.update(inner.name for inner in inside)

    def is_complete(self, nodes: Iterable[onnx.NodeProto]) -> bool:
        return next(self._find_missed(nodes), None) is None

    def describe_missed(self) -> list[str]:
        inner = (
            x
            for node in self._pair.model.graph.node
            for graph in subgraphs(node).values()
            for x in graph.node
        )
        return list(
            dict.fromkeys(_describe(*self._pair.index.ancestors[op][-1]) for op in self._find_missed(inner))
        )

    def _find_missed(self, nodes: Iterable[onnx.NodeProto]) -> Iterator[Op]:
        index = self._pair.index
        ops = (index.source_op(node) for node in walk(nodes) if node.name not in self._compared)
        return (op for op in ops if op and index.ancestors[op])


def describe_unreached(reference: Reference, feeds: Iterable[Mapping[Var, Array]]) -> list[str]:
    """From Paddle's side alone, for any other file. Only the first iteration of a loop is looked at."""
    main = reference.index.program.main
    missed = {(op, n): None for op in main.walk() for n, block in enumerate(op.blocks) if block.ops}

    def visit(block: Block, feed: Mapping[Var, Array], loops: Mapping[Op, range]) -> None:
        for op in block.ops:
            inside = {op, *(inner for nested in op.blocks for inner in nested.walk())}
            if op.blocks and any(outer in inside for outer, _ in missed):
                with suppress(RunError):
                    if (number := _find_taken_block(reference, op, feed, loops)) < len(op.blocks):
                        missed.pop((op, number), None)
                        visit(op.blocks[number], feed, loops if op.type == "if" else {**loops, op: range(1)})

    for feed in feeds:
        visit(main, feed, {})
    return [_describe(*block) for block in missed]


def _find_taken_block(
    reference: Reference, op: Op, feed: Mapping[Var, Array], loops: Mapping[Op, range]
) -> int:
    if op.type == "while":
        return 0 if reference.count_iterations(op, feed, loops, 1) else 1
    condition = next(variables(op.inputs))
    values = reference.fetch(Probe(feed, [condition], loops)).get(condition)
    if op.type != "if" or not values or values[0] is None:
        raise RunError(f"it did not give the condition of {op.name}")
    return 0 if values[0].any() else 1


def _describe(op: Op, block: int) -> str:
    return f"the {('then branch', 'else branch')[block] if op.type == 'if' else 'body'} of {op.name}"
