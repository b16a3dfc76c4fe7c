"""Run one graph, and compare its shared tensors (those that both models have) with Paddle's.

The graph is executed twice. In the *cumulative* execution, the nodes read each other's results, which shows
how the error grows. In the *isolated* one, they read Paddle's tensors, so each error is one op's own.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.program import Op, Var, variables
from paddle2onnx_py.verification import op_traits
from paddle2onnx_py.verification.agreement import count_other_rows
from paddle2onnx_py.verification.compare import Tolerance, align_ties, compare, find_errors, has_same_rows
from paddle2onnx_py.verification.locate.segments import Segment, find_segment
from paddle2onnx_py.verification.locate.subgraph import InstrumentedGraph
from paddle2onnx_py.verification.report import Cause, CauseKind, Comparison
from paddle2onnx_py.verification.sensitivity import Deviation, is_inexact, is_repeatable, perturb

_SELECTIONS = ("argsort", "kthvalue", "mode", "topk")  # which give values, and then their indices
_HALFWAY_FRACTION = 0.02  # of a quantized tensor: the values so near a half that they may round either way


@dataclass(frozen=True)
class Context:
    """The tensors that a graph can read in each of the two executions, and where in the program it runs."""

    cumulative: Mapping[str, Any]
    isolated: Mapping[str, Any]
    iterations: Mapping[Op, range] = field(default_factory=dict)
    within: tuple[str, ...] = ()

    def without_drift(self) -> "Context":
        return replace(self, cumulative=self.isolated)


class GraphRun:
    """One run of the main graph, of a branch, or of a loop's body. `expected` has Paddle's tensors."""

    def __init__(self, graph: InstrumentedGraph, expected: dict[str, Array], context: Context) -> None:
        self.graph, self.expected, self._pair = graph, expected, graph.pair
        self._unstable: dict[Op, bool] = {}
        self._cumulative = graph.run(context.cumulative, {})
        tensors = {name: x for name, x in self._cumulative.computed.items() if isinstance(x, np.ndarray)}
        overrides = {name: _cast_like(x, tensors[name]) for name, x in expected.items() if name in tensors}
        self._operands = context.isolated, overrides
        self.isolated = graph.run(*self._operands)
        self.names = [name for name in expected if name in self.isolated.computed]
        cumulative = self.isolated if self._cumulative.error else self._cumulative
        self.context = replace(context, cumulative=cumulative.scope, isolated=self.isolated.scope)

    def compare_cumulative(self, name: str) -> Comparison | None:
        if name not in self._cumulative.computed:
            return None
        return self._compare(name, self._cumulative.computed[name], self._pair.tolerances.for_outputs)

    def compare_isolated(self, name: str) -> Comparison:
        found = self._compare(name, self.isolated.computed[name], self._pair.tolerances.for_one_op)
        has_same_shape = found.abs_error is not None
        if found.problem and (
            (has_same_shape and self._is_tie(name))
            or any(map(self._selects_unstably, self.segment(name).ops))
        ):
            return replace(found, abs_error=0.0, rel_error=0.0, problem=None)
        return found

    def is_rounding(self, name: str) -> bool:
        """Whether a little noise on the operands changes the result as much as the two models differ."""
        if not is_repeatable(self.segment(name).nodes):
            return False
        observed = Deviation.of(
            self._reconcile(name, self.isolated.computed[name]),
            self.expected[name],
            self._pair.tolerances.for_one_op,
        )
        return any(
            deviations.get(name, Deviation()).explains(observed) for deviations in self._isolated_noise
        )

    def measure_cumulative_noise(self, names: Sequence[str]) -> Iterator[dict[str, Deviation]]:
        """The effect of noise on the weights, the inputs, and what is looked up for integer inputs."""
        scope = {**self._pair.weights, **self._operands[0]}
        floats = {
            name: x
            for name, x in self._cumulative.computed.items()
            if name in self.expected and is_inexact(x)
        }
        first = {
            name: x
            for name, x in floats.items()
            if not any(is_inexact(self.isolated.scope[y]) for y in self.segment(name).operands)
        }
        return self._measure_noise(
            scope, first, self._cumulative.computed, names, self._pair.tolerances.for_outputs
        )

    @functools.cached_property
    def _isolated_noise(self) -> list[dict[str, Deviation]]:
        return list(
            self._measure_noise(
                *self._operands, self.isolated.computed, self.names, self._pair.tolerances.for_one_op
            )
        )

    def _measure_noise(
        self,
        scope: Mapping[str, Any],
        overrides: Mapping[str, Array],
        exact: Mapping[str, Any],
        names: Sequence[str],
        tolerance: Tolerance,
    ) -> Iterator[dict[str, Deviation]]:
        for computed in self._run_with_noise(scope, overrides):
            yield {name: Deviation.of(computed.get(name), exact.get(name), tolerance) for name in names}

    def _run_with_noise(
        self, scope: Mapping[str, Any], overrides: Mapping[str, Array]
    ) -> Iterator[dict[str, Any]]:
        read = {name: x for name, x in {**scope, **overrides}.items() if name in self.graph.used}
        for noisy in perturb(read, self._pair.tolerances.is_half):
            yield self.graph.run(noisy, {name: noisy.get(name, x) for name, x in overrides.items()}).computed

    def source_op(self, name: str) -> Op:
        """Where ops were fused or dropped, this is the one that the node is named after."""
        index, node = self._pair.index, self.graph.nodes[self.graph.producers[name]]
        return index.source_op(node) or index.producers[self.graph.shared[name]]

    def segment(self, name: str) -> Segment:
        graph = self.graph
        return find_segment(graph, self.isolated.scope, graph.producers[name], graph.shared[name])

    def make_cause(self, segment: Segment, problem: str, result: Comparison | None = None) -> Cause:
        changed = self._pair.tolerances.find_changed_op(segment.ops)
        kind: CauseKind = "version" if changed else "fault"
        op, covers = changed or segment.op, tuple(op.name for op in segment.ops)
        shapes = {name: getattr(self.isolated.scope[name], "shape", ()) for name in segment.operands}
        return Cause(
            kind, op.name, op.saved_type, op.layer, problem, self.context.within, covers, shapes, result
        )

    def _compare(self, name: str, actual: Any, tolerance: Tolerance) -> Comparison:
        return compare(name, self._reconcile(name, actual), self.expected[name], tolerance)

    def _reconcile(self, name: str, actual: Any) -> Any:
        if name in self._pair.interface.outputs:  # whose dtype and rank matter too
            return self._pair.tolerances.reconcile_dtype(actual, self.expected[name])[0]
        return _cast_like(actual, self.expected[name]) if isinstance(actual, np.ndarray) else actual

    def _origin(self, name: str) -> Var:
        """The variable that a tensor copies. A legacy model ends each output in a scale by 1."""
        var = self.graph.shared[name]
        while (op := self._pair.index.producers.get(var)) and op.type in ("assign", "cast", "scale"):
            var = next(variables(op.inputs))
        return var

    def _selects_unstably(self, op: Op) -> bool:
        """Whether ties or rounding explain the rows that only one of the models selects, as in an NMS."""
        if op not in self._unstable and op_traits.is_ranking(op):
            table = next((name for name in self.names if self._origin(name) is op.outputs[0]), None)
            self._unstable[op] = table is not None and self._has_unstable_rows(op, table)
        return self._unstable.get(op, False)

    def _has_unstable_rows(self, op: Op, table: str) -> bool:
        actual, expected = self.isolated.computed[table], self.expected[table]
        if (
            expected.ndim != 2
            or op.type in _SELECTIONS
            or not (observed := count_other_rows(actual, expected))
        ):
            return False
        if "generate_proposals" in op.type:  # which sorts equal scores in any order
            scores = self.isolated.scope.get(next(variables(op.inputs)).name, np.zeros(0))
            if observed <= 2 * (scores.size - np.unique(scores).size):
                return True
        noisy = (computed.get(table, actual) for computed in self._run_with_noise(*self._operands))
        return any(observed <= 2 * count_other_rows(x, actual) for x in noisy)

    def _is_tie(self, name: str) -> bool:
        """Whether both results are right, because the operands leave a choice."""
        segment, tolerance, computed = (
            self.segment(name),
            self._pair.tolerances.for_one_op,
            self.isolated.computed,
        )
        op, expected = segment.op, self.expected[name]
        actual = _cast_like(computed[name], expected)
        if any(map(op_traits.is_quantizing, segment.ops)):
            is_wrong, _, _ = find_errors(actual, expected, tolerance)
            return float(is_wrong.mean()) <= max(_HALFWAY_FRACTION, 1 / expected.size)
        if op.type in _SELECTIONS and (keys := self._find_keys(segment)) is not None:
            return _select_the_same(
                op, keys, actual, expected, are_indices=self._origin(name) is op.outputs[1]
            )
        if "proposals" in op.type and expected.shape[1:] == (4,):  # boxes without their scores
            return has_same_rows(actual, expected, tolerance)
        if not any(map(op_traits.is_ranking, segment.ops)):
            return False
        results = {
            x.name: self.expected[x.name]
            for x in variables(op.outputs)
            if x.name in computed and x.name in self.expected
        }
        results |= {
            x: self.expected[x]
            for x in self._pair.interface.outputs
            if x in self.expected and x in computed and self.source_op(x) is op
        }
        results[name] = expected
        actuals = [_cast_like(computed[x], tensor) for x, tensor in results.items()]
        aligned = dict(zip(results, align_ties(actuals, list(results.values()), tolerance), strict=True))
        return name in aligned and compare(name, aligned[name], expected, tolerance).problem is None

    def _find_keys(self, segment: Segment) -> Array | None:
        """What a selection orders. The converter may have merged it with an equal tensor of another name."""
        var, scope = next(variables(segment.op.inputs)), self.isolated.scope
        operands = (scope[name] for name in segment.operands if isinstance(scope[name], np.ndarray))
        keys = scope.get(var.name, next((x for x in operands if x.ndim == len(var.shape or ())), None))
        return keys if isinstance(keys, np.ndarray) and keys.ndim else None


def _select_the_same(op: Op, keys: Array, actual: Array, expected: Array, *, are_indices: bool) -> bool:
    """Equal keys may come in any order. So may all the results of a `topk` that is not sorted."""
    axis = op.attrs.get("axis", -1)
    results = [x if x.ndim == keys.ndim else np.expand_dims(x, axis) for x in (actual, expected)]
    if are_indices:
        if actual.min() < 0 or actual.max() >= keys.shape[axis]:
            return False
        results = [np.take_along_axis(keys, x, axis) for x in results]
    first, second = results if op.attrs.get("sorted", True) else np.sort(results, axis % keys.ndim + 1)
    return np.array_equal(first, second, equal_nan=True)


def _cast_like(x: Array, other: Array) -> Array:
    """Inside a graph, a tensor may be held in another dtype, and a single value at another rank."""
    with np.errstate(all="ignore"):
        return (x.reshape(other.shape) if x.size == other.size == 1 else x).astype(other.dtype, copy=False)
