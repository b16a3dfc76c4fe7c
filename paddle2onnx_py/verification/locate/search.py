"""Compare the models op by op, up to the first fault.

*Drift* is the error that accumulates although each op is right for its own operands.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import numpy as np
import onnx

from paddle2onnx_py.verification import op_traits
from paddle2onnx_py.verification.compare import has_variation
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.locate.coverage import Coverage
from paddle2onnx_py.verification.locate.graph_run import Context, GraphRun
from paddle2onnx_py.verification.locate.lockstep import FaultError, Lockstep
from paddle2onnx_py.verification.locate.segments import Segment, find_segment
from paddle2onnx_py.verification.magnitudes import root_mean_square
from paddle2onnx_py.verification.onnx_graph import subgraphs, walk
from paddle2onnx_py.verification.report import Cause, Comparison, Point
from paddle2onnx_py.verification.sensitivity import is_inexact

_SUSPICIOUS_ERROR = 0.1  # times an op's tolerance: more than float32's rounding explains
_NEED_AN_ELEMENT = ("ArgMax", "ArgMin", "AveragePool", "GridSample", "MaxPool", "TopK")
_AVERAGES_AND_SUMS = ("AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum")
_ITERATIONS = 2  # that are compared of a loop whose results match
_ITERATIONS_OF_SENSITIVE_LOOP = 12  # whose results differ no more than noise on its operands makes them


class Purpose(Enum):
    EXPLAIN = auto()  # why the outputs differ
    SURVEY = auto()  # the outputs match, but may hide a fault
    FORCE = auto()  # likewise, and enter the branches that no run has taken


@dataclass
class Findings:
    main: GraphRun
    fault: Cause | None = None
    suspect: Cause | None = None  # the first op that is only just within its tolerance
    unreliable: Cause | None = None  # the first op for which this Paddle is no reference
    drift: Cause | None = None  # where the cumulative error first exceeds the tolerance
    trace: list[Point] = field(default_factory=list)
    informative_matches: int = 0  # tensors that match, are not constant, and depend on no random op
    tensors: dict[str, str] = field(default_factory=dict)  # of the main graph, by the op of each cause

    def mark(self, cause: Cause | None) -> list[Point]:
        """The trace, with the tensor of the main graph that the cause belongs to."""
        tensor = cause and self.tensors.get(cause.op)
        return [replace(point, is_cause=point.tensor == tensor) for point in self.trace]


def compare_op_by_op(lockstep: Lockstep, coverage: Coverage, purpose: Purpose) -> Findings:
    search = _Search(lockstep, coverage, purpose)
    try:
        search.check_graph(search.findings.main)
    except FaultError as error:
        search.findings.fault = search.record(error.cause)
    return search.findings


class _Search:
    def __init__(self, lockstep: Lockstep, coverage: Coverage, purpose: Purpose) -> None:
        self.findings = Findings(lockstep.run_main())
        self._lockstep, self._pair, self._tolerances = lockstep, lockstep.pair, lockstep.pair.tolerances
        self._coverage = coverage
        self._is_explaining, self._may_force = purpose is Purpose.EXPLAIN, purpose is Purpose.FORCE
        self._random = op_traits.random_results(self._pair.index)
        self._has_drift: dict[tuple[str, tuple[str, ...], int | None], bool] = {}
        self._main_tensor = ""  # how far the search is in the main graph
        self._is_forced = False  # whether it is in a branch that the model would not take

    def record(self, cause: Cause) -> Cause:
        self.findings.tensors[cause.op] = self._main_tensor
        return cause

    def check_graph(self, run: GraphRun) -> None:
        is_main, findings = not run.context.within, self.findings
        errors = [(name, run.compare_isolated(name), run.compare_cumulative(name)) for name in run.names]
        if is_main:
            findings.trace = [
                Point(run.source_op(name).location, name, total.rel_error if total else None, own.rel_error)
                for name, own, total in errors
            ]
        for name, own, total in errors:
            self._main_tensor = name if is_main else self._main_tensor
            self._check_op(run, own)
            if run.graph.shared[name] not in self._random:
                if total and total.problem and not findings.drift:
                    findings.drift = self.record(self._describe_drift(run, total))
                if not own.problem and has_variation(run.expected[name], self._tolerances.for_one_op):
                    findings.informative_matches += 1
        self._main_tensor = "" if is_main else self._main_tensor
        finished = run.graph.nodes[: run.isolated.failed_at]
        self._coverage.add(finished)
        for node in finished:
            if subgraphs(node) and not self._coverage.is_complete([node]):
                with suppress(RunError):
                    self._enter(node, run.context, _ITERATIONS, is_surveying=True)
        if run.isolated.failed_at is not None and self._is_explaining and not self._is_forced:
            segment = find_segment(run.graph, run.isolated.scope, run.isolated.failed_at, None)
            for node in segment.nodes:
                self._enter(node, run.context, None)
            problem = f"{self._pair.runner.name} cannot run it: {run.isolated.error}"
            is_undefined = self._lockstep.is_generated and _chooses_from_nothing(run, segment)
            self._report(run.make_cause(segment, problem), segment, is_undefined)

    def _check_op(self, run: GraphRun, own: Comparison) -> None:
        if not own.problem:
            self._check_suspect(run, own)
            return
        segment = run.segment(own.name)
        if segment.has_control_flow and not self._is_forced:
            is_sensitive = segment.is_randomness_the_cause(own) or run.is_rounding(own.name)
            limit = _ITERATIONS_OF_SENSITIVE_LOOP if is_sensitive else None
            drifts = [self._has_drift_inside(node, run, limit) for node in segment.nodes]
            if is_sensitive or any(drifts):
                return
        elif segment.is_randomness_the_cause(own) or self._is_excused(run, segment, own.name):
            return
        overflows = self._lockstep.is_generated and _has_overflowed(run, segment, own.name)
        is_undefined = overflows or _is_undefined(run, segment, own.name)
        self._report(run.make_cause(segment, own.problem, own), segment, is_undefined)

    def _has_drift_inside(self, node: onnx.NodeProto, run: GraphRun, limit: int | None) -> bool:
        """A loop is followed once, however many of its results differ."""
        if (key := (node.name, run.context.within, limit)) not in self._has_drift:
            earlier, self.findings.drift = self.findings.drift, None
            self._enter(node, run.context, limit)
            self._has_drift[key] = self.findings.drift is not None
            self.findings.drift = earlier or self.findings.drift
        return self._has_drift[key]

    def _report(self, cause: Cause, segment: Segment, is_undefined: bool = False) -> None:
        """A fault ends the search."""
        if is_undefined or (
            self._lockstep.is_generated and any(map(op_traits.has_preconditions, segment.ops))
        ):
            cause = replace(cause, kind="undefined")
        if cause.kind == "fault":
            raise FaultError(cause)
        self.findings.unreliable = self.findings.unreliable or self.record(cause)

    def _is_excused(self, run: GraphRun, segment: Segment, name: str) -> bool:
        """A model may compute NaN where it does not use it, and a condition may guard against that."""
        is_regular = all(
            isinstance(x, np.ndarray) and x.size and _is_finite(x) for x in _tensors(run, segment, name)
        )
        if not is_regular and (self._is_forced or not self._is_explaining):
            return True
        if self._is_forced and segment.has_control_flow:
            return True
        if self._tolerances.find_changed_op(segment.ops):
            return False
        return not any(map(op_traits.is_ranking, segment.ops)) and run.is_rounding(name)

    def _check_suspect(self, run: GraphRun, own: Comparison) -> None:
        """In a loop, and in float16, rounding errors do reach this size."""
        limit = _SUSPICIOUS_ERROR * self._tolerances.for_one_op.rtol
        if self._is_explaining and (own.rel_error or 0) > limit and not self._tolerances.is_half:
            segment = run.segment(own.name)
            is_negligible = (own.abs_error or 0) < limit * root_mean_square(run.expected[own.name])
            if not (
                is_negligible
                or (own.rel_error or 0) < _summation_error(run, segment, own.name)
                or self.findings.suspect
                or segment.has_control_flow
                or run.is_rounding(own.name)
            ):
                problem = f"its relative error is above {limit:g}, and later ops amplify it"
                self.findings.suspect = self.record(run.make_cause(segment, problem, own))

    def _describe_drift(self, run: GraphRun, total: Comparison) -> Cause:
        segment = run.segment(total.name)
        is_tie = self._tolerances.is_quantized or any(map(op_traits.is_discontinuous, segment.ops))
        return replace(
            run.make_cause(segment, total.problem or "", total), kind="tie" if is_tie else "rounding"
        )

    def _enter(
        self, node: onnx.NodeProto, context: Context, limit: int | None, is_surveying: bool = False
    ) -> None:
        """Compare the inside of a loop or a branch, from Paddle's operands."""
        lockstep, op, context = self._lockstep, self._pair.control_flow_op(node), context.without_drift()
        if op and node.op_type == "Loop":
            for run in lockstep.run_loop(node, op, context, limit):
                self.check_graph(run)
                if self.findings.drift:  # or else the next iteration may fail to run
                    run.context = run.context.without_drift()
        elif op:
            is_then = lockstep.is_then_taken(node, context)
            taken, other = (
                subgraphs(node)["then_branch" if x else "else_branch"].node for x in (is_then, not is_then)
            )
            if not (is_surveying and self._coverage.is_complete(taken)):
                self.check_graph(lockstep.run_branch(node, op, is_then, context))
            has_loop = any(
                inner.op_type == "Loop" and self._pair.control_flow_op(inner) for inner in walk(other)
            )
            if (
                self._may_force and not has_loop and not self._coverage.is_complete(other)
            ):  # a loop may not end
                was_forced, self._is_forced = self._is_forced, True
                with suppress(RunError):
                    self.check_graph(lockstep.run_branch(node, op, not is_then, context))
                self._is_forced = was_forced


def _tensors(run: GraphRun, segment: Segment, name: str) -> list[Any]:
    """Paddle's result and operands."""
    return [run.expected[name], *(run.isolated.scope[operand] for operand in segment.operands)]


def _summation_error(run: GraphRun, segment: Segment, name: str) -> float:
    """The bound on the relative error of a float32 sum that is taken one term after another."""
    if not any(node.op_type in _AVERAGES_AND_SUMS for node in segment.nodes):
        return 0
    result, *operands = map(np.size, _tensors(run, segment, name))
    return max(operands, default=0) / max(result, 1) * 2**-24


def _is_finite(x: Any) -> bool:
    return not isinstance(x, np.ndarray) or bool(np.isfinite(x).all())


def _has_overflowed(run: GraphRun, segment: Segment, name: str) -> bool:
    """A loop has diverged, or a layer gets infinity from the layers before it, and makes NaN of it."""
    if run.context.iterations and not _is_finite(run.expected[name]):
        return True
    inner = (run.isolated.scope[operand] for operand in segment.operands if operand in run.expected)
    results = run.expected[name], run.isolated.computed[name]
    return not all(map(_is_finite, inner)) and any(is_inexact(x) and np.isnan(x).any() for x in results)


def _chooses_from_nothing(run: GraphRun, segment: Segment) -> bool:
    """Paddle returns uninitialized memory there."""
    operands = (run.isolated.scope[name] for name in segment.operands)
    is_empty = any(isinstance(x, np.ndarray) and not x.size for x in operands)
    return is_empty and segment.nodes[-1].op_type in _NEED_AN_ELEMENT


def _is_undefined(run: GraphRun, segment: Segment, name: str) -> bool:
    if any(op.type == "while" for op in segment.ops):  # Paddle 3 ignores that a loop variable became empty
        return np.size(run.isolated.computed[name]) == 0
    if any(map(op_traits.needs_sorted, segment.ops)):
        operands = (run.isolated.scope[operand] for operand in segment.operands)
        return not any(np.ndim(x) and np.array_equal(x, np.sort(x)) for x in operands)
    return segment.op.type == "roi_align" and bool(
        np.isnan(run.expected[name]).any()
    )  # 0 / 0 for an empty region
