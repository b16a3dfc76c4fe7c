"""Run any deterministic node on constants, loops and branches included, within a budget.

The budget counts nodes and elements, not seconds, so a model converts to the same bytes on every machine.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.helper import folding, onnx_inference, shape_inference, shape_values
from paddle2onnx_py.ir.dtypes import BOOL, INT64, Array
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.ir.op_classes import NONDETERMINISTIC, op_types

MAX_ELEMENTS = 1 << 18  # of any one tensor
MAX_NODES = 2_000  # run for one loop
MAX_TOTAL_NODES = 10_000
_MAX_REFERENCE_ELEMENTS = 1 << 14  # onnx.reference runs some ops element by element

_NEVER_FOLDED = NONDETERMINISTIC | {"DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear"}
# For these, onnx.reference takes minutes, or differs from the runtimes at borders and on ties.
_UNTRUSTED = op_types("""AffineGrid AveragePool Col2Im ConvTranspose DeformConv GRU GridSample
    GroupNormalization LSTM LpPool MaxPool MaxUnpool NonMaxSuppression RNN Resize RoiAlign STFT""")


class _GiveUpError(Exception):
    pass


def is_closed(node: Node) -> bool:
    """Whether the node may be evaluated, and its nested graphs read nothing from outside but constants."""
    nodes = list(Graph(nodes=[node]).walk())
    if any(each.domain or each.op_type in _NEVER_FOLDED or each.op_type in _UNTRUSTED for each in nodes):
        return False
    graphs = [graph for each in nodes for graph in each.graphs]
    made = {x for each in nodes for x in each.outputs} | {x for graph in graphs for x in graph.inputs}
    read = [x for each in nodes[1:] for x in each.inputs] + [x for graph in graphs for x in graph.outputs]
    return all(x is None or x in made or (x.data is not None and x.data.size <= MAX_ELEMENTS) for x in read)


class Evaluator:
    def __init__(self, budget: int) -> None:
        self.count = 0
        self._budget = budget
        self._values: dict[Value, Any] = {}  # arrays, and lists of them for sequences

    def try_run(self, node: Node, arrays: Sequence[Array | None]) -> list[Array] | None:
        """The node's results, or None if it fails or costs too much."""
        try:
            results = self._run(node, arrays)
        except (_GiveUpError, UnsupportedError, *folding.FAILURES):
            return None
        return results if all(map(_has_type, results, node.outputs)) else None

    def _charge_budget(self) -> None:
        self.count += 1
        if self.count > self._budget:
            raise _GiveUpError

    def _run(self, node: Node, inputs: Sequence[Any]) -> list[Any]:
        self._charge_budget()
        if node.op_type == "If":
            return self._call(node.attrs["then_branch" if inputs[0].item() else "else_branch"])
        if node.op_type == "Loop":
            return self._loop(node.attrs["body"], *inputs)
        if (sequence_op := _SEQUENCE_OPS.get(node.op_type)) is not None:
            return [sequence_op(node, *inputs)]
        if node.graphs or any(isinstance(x, list) for x in inputs):
            raise _GiveUpError
        return _compute(node, inputs)

    def _call(self, graph: Graph, *args: Any) -> list[Any]:
        self._values.update(zip(graph.inputs, args, strict=True))
        for node in graph.nodes:
            results = self._run(node, [x and self._read(x) for x in node.inputs])
            self._values.update(zip(node.outputs, results, strict=True))
        return [self._read(x) for x in graph.outputs]

    def _read(self, x: Value) -> Any:
        return x.array() if x.is_constant else self._values[x]

    def _loop(self, body: Graph, limit: Array | None, condition: Array | None, *carried: Any) -> list[Any]:
        condition = np.array(True, BOOL) if condition is None else condition
        iterations: list[list[Array]] = []
        size = 0
        while condition.item() and (limit is None or len(iterations) < limit.item()):
            self._charge_budget()
            condition, *results = self._call(body, np.array(len(iterations), INT64), condition, *carried)
            carried, scanned = tuple(results[: len(carried)]), results[len(carried) :]
            iterations.append(scanned)
            _check_size(size := size + sum(x.size for x in scanned))
        if not iterations and len(body.outputs) > 1 + len(carried):
            raise _GiveUpError  # the runtime decides the shape of an empty scan
        return [*carried, *map(np.stack, zip(*iterations, strict=True))]


def _check_size(size: int, limit: int = MAX_ELEMENTS) -> None:
    if size > limit:
        raise _GiveUpError


def _sequence_insert(
    node: Node, parts: list[Array], part: Array, position: Array | None = None
) -> list[Array]:
    _check_size(part.size + sum(x.size for x in parts))
    at = len(parts) if position is None else position.item()
    return [*parts[:at], part, *parts[at:]]


def _concat_from_sequence(node: Node, parts: list[Array]) -> Array:
    return (np.stack if node.attrs.get("new_axis") else np.concatenate)(parts, node.attrs["axis"])


_SEQUENCE_OPS: dict[str, Any] = {
    "ConcatFromSequence": _concat_from_sequence,
    "SequenceAt": lambda node, parts, position: parts[position.item()],
    "SequenceConstruct": lambda node, *parts: list(parts),
    "SequenceEmpty": lambda node: [],
    "SequenceInsert": _sequence_insert,
    "SequenceLength": lambda node, parts: np.array(len(parts), INT64),
}


def _has_type(array: Array, x: Value) -> bool:
    shape = array.shape if x.shape is None else x.shape
    sizes_agree = all(isinstance(a, str) or a == b for a, b in zip(shape, array.shape, strict=False))
    return array.dtype == x.dtype and array.ndim == len(shape) and sizes_agree


def _compute(node: Node, arrays: Sequence[Array | None]) -> list[Array]:
    """Type the node for these very operands, so that the size of its results is known beforehand."""
    inputs = [
        None if x is None else Value(x.dtype, x.shape, x, shape_values=shape_values.of_array(x))
        for x in arrays
    ]
    exact = Node(node.op_type, inputs, node.attrs)
    exact.outputs = shape_inference.infer(exact, len(node.outputs))
    given = [x for x in arrays if x is not None]
    if node.op_type == "NonZero":
        return [np.array(np.nonzero(given[0]), INT64)]
    sizes = [math.prod(folding.static_shape(x)) for x in exact.outputs if folding.is_static(x)]
    # Compress and Unique give no more than they take.
    if len(sizes) < len(exact.outputs) and node.op_type not in ("Compress", "Unique"):
        raise _GiveUpError
    if node.op_type in folding.KERNELS:
        _check_size(max(sizes))
        return folding.evaluate(exact, arrays)
    _check_size(max(sizes + [x.size for x in given]), _MAX_REFERENCE_ELEMENTS)
    if not all(x.size for x in given):
        raise _GiveUpError  # few of the reference's ops were written for empty tensors
    results = _run_reference(exact, given)
    if not all(map(_has_type, results, exact.outputs)):
        raise _GiveUpError
    return results


def _run_reference(node: Node, arrays: Sequence[Array]) -> list[Array]:
    from onnx.reference import ReferenceEvaluator  # takes longer than most conversions

    model = onnx_inference.model_of(node)
    feeds = dict(zip((x.name for x in model.graph.input), arrays, strict=True))
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = ReferenceEvaluator(model).run(None, feeds)
    except Exception as error:  # it raises all kinds for what it lacks
        raise _GiveUpError from error
    return [np.asarray(result) for result in results]
