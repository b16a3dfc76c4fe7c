"""The registry of lowering rules, keyed by ONNX op.

A decomposition is `rule(g, *inputs, **attrs)`. It returns what replaces the node, or None if the node
will do. It emits ops in their newest form, which are lowered in their turn.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from paddle2onnx_py.graph import Node
from paddle2onnx_py.helper.rewrite import Replacement
from paddle2onnx_py.helper.schemas import NEWEST_OPSET

Decomposition = TypeVar("Decomposition", bound=Callable[..., Replacement])
Respelling = Callable[[Node], None]


class Rule(NamedTuple):
    apply: Callable[..., Replacement]
    opsets: range = range(NEWEST_OPSET + 1)
    only_without_kernel: bool = False


decompositions: dict[str, list[Rule]] = defaultdict(list)
respellings: dict[str, list[tuple[int, Respelling]]] = defaultdict(list)


def below(opset: int, *op_types: str) -> Callable[[Decomposition], Decomposition]:
    """Register a decomposition for the opsets that lack the op, or one of its features."""
    return _register(op_types, range(opset))


def since(opset: int, *op_types: str) -> Callable[[Decomposition], Decomposition]:
    """Register a decomposition for the versions of an op that ONNX Runtime has not caught up with."""
    return _register(op_types, range(opset, NEWEST_OPSET + 1))


def always(*op_types: str) -> Callable[[Decomposition], Decomposition]:
    """Register a decomposition for every opset."""
    return since(0, *op_types)


def without_kernel(*op_types: str) -> Callable[[Decomposition], Decomposition]:
    """Register a decomposition for the dtypes that the opset or ONNX Runtime lacks. It precedes casting."""
    return _register(op_types, range(NEWEST_OPSET + 1), only_without_kernel=True)


def respelled_below(opset: int, *op_types: str) -> Callable[[Respelling], Respelling]:
    """Register a function that edits a node into the op's older spelling, once all else is done."""

    def register(respell: Respelling) -> Respelling:
        for op_type in op_types:
            respellings[op_type].append((opset, respell))
        return respell

    return register


def _register(
    op_types: tuple[str, ...], opsets: range, only_without_kernel: bool = False
) -> Callable[[Decomposition], Decomposition]:
    def register(apply: Decomposition) -> Decomposition:
        for op_type in op_types:
            decompositions[op_type].append(Rule(apply, opsets, only_without_kernel))
        return apply

    return register
