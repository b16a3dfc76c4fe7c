"""The rules for older opsets, and their application."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.graph import Graph, Node
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.rewrite import Replacement, rewrite

Decomposition = TypeVar("Decomposition", bound=Callable[..., Replacement])
Respelling = Callable[[Node], None]

_decompositions: dict[str, list[tuple[int, Callable[..., Replacement]]]] = defaultdict(list)
_respellings: dict[str, list[tuple[int, Respelling]]] = defaultdict(list)


class OpsetTooLowError(UnsupportedError):
    def __init__(self, message: str, needed: int) -> None:
        super().__init__(message)
        self.needed = needed


def below(opset: int, *op_types: str) -> Callable[[Decomposition], Decomposition]:
    """Register `rule(g, *inputs, **attrs)`, which says an op in other ops, or returns None if it need not."""

    def register(rule: Decomposition) -> Decomposition:
        for op_type in op_types:
            _decompositions[op_type].append((opset, rule))
        return rule

    return register


def respelled_below(opset: int, *op_types: str) -> Callable[[Respelling], Respelling]:
    """Register a function that edits a node into the op's older spelling."""

    def register(rule: Respelling) -> Respelling:
        for op_type in op_types:
            _respellings[op_type].append((opset, rule))
        return rule

    return register


def lower(graph: Graph, opset: int) -> None:
    def decompose(g: Helper, node: Node) -> Replacement:
        for since, rule in _decompositions.get(node.op_type, ()):
            if opset < since and not node.domain and (results := rule(g, *node.inputs, **node.attrs)):
                return results
        return None

    rewrite(graph, decompose, recursive=True)
    for node in graph.walk():
        for since, respell in _respellings.get(node.op_type, ()):
            if opset < since and not node.domain:
                respell(node)
