"""Find the op at which the runtimes part ways.

Each graph runs twice. The *free* run shows how the error grows. In the *forced* run, every tensor that both
models have is replaced with Paddle's before anything reads it, so what differs there is the op's own doing.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from paddle2onnx_py.dtypes import Array
from paddle2onnx_py.program import Op, Var
from paddle2onnx_py.verify import op_traits
from paddle2onnx_py.verify.compare import varies
from paddle2onnx_py.verify.excerpt import Request
from paddle2onnx_py.verify.feeds import Feed
from paddle2onnx_py.verify.opened_graph import OpenedGraph, Outcome
from paddle2onnx_py.verify.outline import Outline
from paddle2onnx_py.verify.reference import Reference
from paddle2onnx_py.verify.report import Cause, CauseKind, Point
from paddle2onnx_py.verify.runtime import subgraphs
from paddle2onnx_py.verify.spans import Span, Spans, origin
from paddle2onnx_py.verify.standard import Standard

_FIRST_TRIPS, _MOST_TRIPS = 4, 64  # how many trips of a loop Paddle is asked for at once
_SUSPICIOUS = 0.1  # of an op's tolerance: more than rounding explains


@dataclass
class Findings:
    fault: Cause | None = None
    suspect: Cause | None = None  # the first op that is within its tolerance, but only just
    drift: Cause | None = None  # where the free run first leaves the tolerance
    trace: list[Point] = field(default_factory=list)
    evidence: int = 0  # tensors that agree and that vary, of those before any random op


@dataclass(frozen=True)
class _Place:
    trips: Mapping[Op, range] = field(default_factory=dict)
    within: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Scopes:
    """What a graph can read in each of the two runs."""

    free: Mapping[str, Any]
    forced: Mapping[str, Any]

    def binding(self, names: list[str], free: list[Any], forced: list[Any]) -> _Scopes:
        return _Scopes(
            {**self.free, **dict(zip(names, free, strict=False))},
            {**self.forced, **dict(zip(names, forced, strict=False))},
        )


class _FaultError(Exception):
    def __init__(self, cause: Cause) -> None:
        self.cause = cause


@dataclass
class Locator:
    outline: Outline
    reference: Reference
    standard: Standard
    model: onnx.ModelProto
    path: Path
    outputs: Mapping[str, Var]
    timeout: float

    def examine(self, feed: Feed, onnx_feed: Mapping[str, Array]) -> Findings:
        self._feed, self._findings = feed, Findings()
        self._at = ""  # the main graph's tensor that is being looked at
        self._random = self.outline.downstream(filter(op_traits.is_random, self.outline.ops.values()))
        try:
            self._visit_once(self.model.graph, _Scopes(onnx_feed, onnx_feed), _Place())
        except _FaultError as found:
            self._findings.fault = found.cause
            self._findings.trace = [replace(x, is_cause=x.tensor == self._at) for x in self._findings.trace]
        return self._findings

    def _open(self, graph: onnx.GraphProto, loops: Mapping[Op, range]) -> Spans:
        outline, shared = self.outline, {}
        for name in (name for node in graph.node for name in node.output):
            var = self.outputs.get(name) or outline.vars.get(name)
            if var in outline.producers and not var.is_list and var not in self._feed:
                around = outline.places[outline.producers[var]]
                if all(op.type == "if" or op in loops for op, _ in around):
                    shared[name] = var
        opened = OpenedGraph(self.model, graph, shared, self.path, self.timeout)
        return Spans(outline, self.standard, opened, shared, self.outputs.keys())

    def _ask_paddle(self, spans: Spans, trips: Mapping[Op, range], count: int) -> list[dict[str, Array]]:
        """The shared tensors on each of `count` trips."""
        found = self.reference.probe(Request(self._feed, dict.fromkeys(spans.shared.values()), trips))
        known = [(name, found[var]) for name, var in spans.shared.items() if len(found.get(var, ())) == count]
        return [{name: x for name, row in known if (x := row[trip]) is not None} for trip in range(count)]

    def _visit_once(self, graph: onnx.GraphProto, scopes: _Scopes, place: _Place) -> None:
        spans = self._open(graph, place.trips)
        self._visit(spans, scopes, self._ask_paddle(spans, place.trips, 1)[0], place)

    def _visit(self, spans: Spans, scopes: _Scopes, paddle: dict[str, Array], place: _Place) -> _Scopes:
        free = spans.graph.run(scopes.free, {})
        forced = spans.graph.run(scopes.forced, spans.imposed(paddle, free.computed))
        errors = {
            name: (spans.compare_free(name, free, paddle), spans.compare_forced(name, forced, paddle))
            for name in paddle
            if name in forced.computed
        }
        if not place.within:
            self._findings.trace = [
                Point(spans.op_of(name).location, name, drift and drift.rel_error, own.rel_error)
                for name, (drift, own) in errors.items()
            ]
        findings = self._findings
        for name, (drift, own) in errors.items():
            self._at = self._at if place.within else name
            if own.problem:
                span = spans.span(name, forced)
                if not self._is_explained(span, _Scopes(forced.scope, forced.scope), place):
                    raise _FaultError(span.cause(self._kind_of_fault(span), own.problem, place.within, own))
            elif (
                own.rel_error or 0
            ) > _SUSPICIOUS * self.standard.op_tolerance.rtol and not findings.suspect:
                problem = f"its relative error is {own.rel_error:.1e}, and later ops enlarge it"
                findings.suspect = spans.span(name, forced).cause("fault", problem, place.within, own)
            if spans.shared[name] in self._random:
                continue
            if drift and drift.problem and not findings.drift:
                span = spans.span(name, forced)
                self._is_explained(span, _Scopes(free.scope, forced.scope), place)
                is_tie = self.standard.is_quantised or any(map(op_traits.is_stepped, span.ops))
                cause = span.cause("tie" if is_tie else "rounding", drift.problem, place.within, drift)
                findings.drift = findings.drift or cause
            findings.evidence += not own.problem and varies(paddle[name], self.standard.op_tolerance)
        self._check_failure(spans, forced, place)
        return _Scopes(forced.scope if free.error or findings.drift else free.scope, forced.scope)

    def _check_failure(self, spans: Spans, forced: Outcome, place: _Place) -> None:
        if forced.failed_at is not None:
            span = spans.span_of_node(forced.failed_at, forced)
            self._is_explained(span, _Scopes(forced.scope, forced.scope), place)
            problem = f"ONNX Runtime cannot run it: {forced.error}"
            raise _FaultError(span.cause(self._kind_of_fault(span), problem, place.within))

    def _kind_of_fault(self, span: Span) -> CauseKind:
        is_changed = self.standard.is_older and any(map(op_traits.changed_meaning, span.ops))
        return "version" if is_changed else "fault"

    def _is_explained(self, span: Span, scopes: _Scopes, place: _Place) -> bool:
        """Step through the span's loops and branches. Is its difference that of chance, or of rounding?"""
        findings = self._findings
        earlier, findings.drift = findings.drift, None
        for node in span.nodes:
            op = origin(node, self.outline)
            if op and op.type == "while" and node.op_type == "Loop":
                self._step_loop(node, op, scopes, place)
            elif op and op.type in ("if", "select_input") and node.op_type == "If":
                is_true = bool(self._value(node.input[0], scopes.forced).item())
                arm = subgraphs(node)["then_branch" if is_true else "else_branch"]
                label = f"{op.location}, {'then' if is_true else 'else'} branch"
                self._visit_once(arm, scopes, replace(place, within=(*place.within, label)))
        inner, findings.drift = findings.drift, earlier or findings.drift
        return inner is not None or any(map(op_traits.is_random, span.all_ops()))

    def _step_loop(self, node: onnx.NodeProto, op: Op, scopes: _Scopes, place: _Place) -> None:
        body = subgraphs(node)["body"]
        spans = self._open(body, {**place.trips, op: range(0)})
        names, results = [value.name for value in body.input], [value.name for value in body.output]
        most = self._value(node.input[0], scopes.forced).item() if node.input[0] else np.inf
        sources = node.input[1:]  # of the condition and the carried values
        count = self.reference.count_trips(Request(self._feed, trips=place.trips, counted=op))
        inner = scopes

        def miscount(trips: str) -> _FaultError:
            problem = f"it makes {trips} trips, and Paddle's makes {count}"
            return _FaultError(Cause("fault", op.name, op.saved_type, op.layer, problem, place.within))

        for trip, paddle in enumerate(self._trips(spans, op, count, place)):
            if trip >= most or not self._value(sources[0], inner.forced).item():
                raise miscount(str(trip))
            free, forced = (
                [np.array(trip, np.int64), *(self._value(name, scope) for name in sources)]
                for scope in (inner.free, inner.forced)
            )
            here = _Place(
                {**place.trips, op: range(trip, trip + 1)},
                (*place.within, f"{op.location}, iteration {trip + 1} of {count}"),
            )
            inner = self._visit(spans, scopes.binding(names, free, forced), paddle, here)
            sources = results[: len(names) - 1]
        if count < most and self._value(sources[0], inner.forced).item():
            raise miscount("more")

    def _trips(self, spans: Spans, loop: Op, count: int, place: _Place) -> Iterator[dict[str, Array]]:
        start, size = 0, _FIRST_TRIPS
        while trips := range(start, min(start + size, count)):
            yield from self._ask_paddle(spans, {**place.trips, loop: trips}, len(trips))
            start, size = trips.stop, min(2 * size, _MOST_TRIPS)

    def _value(self, name: str, scope: Mapping[str, Any]) -> Any:
        """A loop's absent condition is true."""
        if name in scope or not name:
            return scope.get(name, np.array(True))
        tensor = next(tensor for tensor in self.model.graph.initializer if tensor.name == name)
        return onnx.numpy_helper.to_array(tensor, str(self.path.parent))
