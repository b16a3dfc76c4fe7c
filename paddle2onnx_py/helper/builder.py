"""Emitting one node: its operands and types, with constant folding and common subexpression elimination."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from paddle2onnx_py.helper import folding, noops, shape_inference, shape_values
from paddle2onnx_py.ir.dtypes import FLOAT32, INT64, Array, DType
from paddle2onnx_py.ir.graph import Graph, Node, Value, emitter
from paddle2onnx_py.ir.op_classes import NONDETERMINISTIC
from paddle2onnx_py.ir.program import Op
from paddle2onnx_py.ir.schemas import Signature, as_dtype, signature
from paddle2onnx_py.ir.weights import Weight
from paddle2onnx_py.target import STANDARD, Target

if TYPE_CHECKING:
    from typing_extensions import Self

_INTEGER = frozenset({int})


class Builder:
    def __init__(self, target: Target = STANDARD) -> None:
        self.target = target  # for composites and rewrite rules; a mapper does not depend on it
        self.nodes: list[Node] = []
        self.origin: Op | None = None
        self._constants: dict[Hashable, Value] = {}
        self._in_scope: dict[Hashable, list[Value]] = {}  # results, by their CSE key or by their contents

    def __enter__(self) -> Self:
        self._token = emitter.set(self.emit)
        return self

    def __exit__(self, *exception: object) -> None:
        emitter.reset(self._token)

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        emit = self.__dict__[op_type] = functools.partial(self.emit, op_type)
        return emit

    @property
    def op(self) -> Op:
        """The Paddle op that is being mapped."""
        assert self.origin is not None
        return self.origin

    def emit(self, op_type: str, /, *operands: Any, **attrs: Any) -> Value:
        return self._emit(op_type, 1, operands, attrs)[0]

    def emit_many(self, op_type: str, count: int, /, *operands: Any, **attrs: Any) -> list[Value]:
        """Emit an op with `count` outputs: `values, indices = g.emit_many("TopK", 2, x, [k])`."""
        return list(self._emit(op_type, count, operands, attrs))

    def append(
        self,
        op_type: str,
        inputs: Sequence[Value | None],
        outputs: list[Value],
        /,
        domain: str = "",
        **attrs: Any,
    ) -> list[Value]:
        """Add a node just as it is given, with outputs that the caller has typed."""
        graphs = tuple(value for value in attrs.values() if isinstance(value, Graph))
        return self._insert(Node(op_type, list(inputs), attrs, outputs, self.origin, domain, graphs))

    def constant(self, data: Any, dtype: DType | None = None) -> Value:
        """Without a dtype, Python's floats become float32, and its integers int64."""
        if (
            type(data) is list
            and len(data) <= shape_values.MAX_LENGTH
            and _INTEGER.issuperset(map(type, data))
        ):
            # The same few axes and sizes recur, and are found faster than numpy would convert them.
            if (value := self._constants.get(key := (dtype, tuple(data)))) is None:
                value = self._constants[key] = self._array_constant(data, dtype)
            return value
        if isinstance(data, Weight):
            return Value(data.dtype, data.shape, data)
        return self._array_constant(data, dtype)

    def vector(self, parts: Value | Array | Sequence[int | Value]) -> Value:
        """Join integers, and integer tensors of any shape, into one int64 vector."""
        if isinstance(parts, Value):
            flat = self._flat(parts)
            return flat if flat.dtype == INT64 else self.emit("Cast", flat, to=INT64)
        if Value not in map(type, parts):
            return self.constant(parts, INT64)
        vectors = [self.vector(part if isinstance(part, Value) else [part]) for part in parts]
        return vectors[0] if len(vectors) == 1 else self.emit("Concat", *vectors, axis=0)

    @contextlib.contextmanager
    def subgraph(self, inputs: Sequence[Value] = ()) -> Iterator[Graph]:
        """Send nodes to a new graph, which sees the values around it. The caller sets its outputs."""
        graph, outer_nodes, outer_count = Graph(list(inputs)), self.nodes, len(self._in_scope)
        self.nodes = graph.nodes
        try:
            yield graph
        finally:
            self.nodes = outer_nodes
            while len(self._in_scope) > outer_count:
                self._in_scope.popitem()

    def _array_constant(self, data: Any, dtype: DType | None) -> Value:
        array = np.asarray(data)
        if dtype is None and not isinstance(data, (np.ndarray, np.generic)) and array.dtype.kind in "fi":
            dtype = FLOAT32 if array.dtype.kind == "f" and array.size else INT64
        if dtype is not None and array.dtype != dtype:
            with np.errstate(all="ignore"):
                array = array.astype(as_dtype(dtype))
        if array.size > folding.SMALL:
            return Value(array.dtype, array.shape, array)
        key = (array.dtype, array.shape, array.tobytes())
        if (value := self._constants.get(key)) is None:
            value = self._constants[key] = Value(
                array.dtype, array.shape, array, shape_values=shape_values.of_array(array)
            )
        return value

    def _flat(self, x: Value) -> Value:
        if x.shape is not None and len(x.shape) < 2:
            return x if x.shape else self.emit("Unsqueeze", x, [0])
        return self.emit("Reshape", x, [-1])

    def _emit(
        self, op_type: str, count: int, operands: tuple[Any, ...], given: dict[str, Any]
    ) -> list[Value]:
        formal = signature(op_type)
        inputs, attrs = self._inputs(formal, operands), given and formal.attributes(given)
        formal.check(len(inputs), attrs)
        key = cse_key(op_type, count, inputs, attrs)
        if (outputs := self._in_scope.get(key)) is None:
            outputs = self._build(Node(op_type, inputs, attrs, [], self.origin), count)
            if op_type not in NONDETERMINISTIC:
                self._in_scope[key] = outputs
        return outputs

    def _inputs(self, formal: Signature, operands: tuple[Any, ...]) -> list[Value | None]:
        inputs = list(operands)
        while inputs and inputs[-1] is None:
            inputs.pop()
        for position, operand in enumerate(inputs):
            if operand is None or type(operand) is Value:
                continue
            if isinstance(operand, (list, tuple)) and Value in map(type, operand):
                inputs[position] = self.vector(operand)
                continue
            constraint = formal.type_constraint(position)
            if (dtype := formal.fixed_dtypes.get(constraint)) is None:
                siblings = (
                    x
                    for i, x in enumerate(inputs)
                    if type(x) is Value and formal.type_constraint(i) == constraint
                )
                dtype = next((x.dtype for x in siblings), None)
            inputs[position] = self.constant(operand, dtype)
        return inputs

    def _build(self, node: Node, count: int) -> list[Value]:
        node.outputs = shape_inference.infer(node, count)
        if count == 1 and (same := noops.unchanged_input(node)) is not None:
            return [same]
        if (arrays := folding.fold_small(node)) is not None:
            return [self.constant(array) for array in arrays]
        result = node.outputs[0]
        if count == 1 and (known := shape_values.of_result(node)):
            if constant := self._as_constant(result, known):
                return [constant]
            result.shape_values = known
            if None not in known:
                first = self._in_scope.setdefault((result.dtype, result.shape, known), node.outputs)
                if first is not node.outputs:
                    return first
        return self._insert(node)

    def _as_constant(self, x: Value, known: shape_values.ShapeValues) -> Value | None:
        if not all(isinstance(element, int) for element in known):
            return None
        return self.constant(np.array(known, x.dtype).reshape(-1 if x.shape else ()))

    def _insert(self, node: Node) -> list[Value]:
        for output in node.outputs:
            output.node = node
        self.nodes.append(node)
        return node.outputs


def cse_key(op_type: str, count: int, inputs: Sequence[Value | None], attrs: dict[str, Any]) -> Hashable:
    """Deterministic nodes with equal keys give equal results."""
    if not attrs:
        return op_type, count, *inputs
    return op_type, count, *inputs, *map(_hashable, attrs.items())


def _hashable(attr: tuple[str, Any]) -> Hashable:
    name, value = attr
    if isinstance(value, np.ndarray):
        return name, value.dtype, value.shape, value.tobytes()
    return (name, tuple(value)) if isinstance(value, list) else attr
