"""Run both models in lockstep: the main graph, a branch, or a loop one iteration at a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.program import Op, Var
from paddle2onnx_py.support.files import for_native_code
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.locate.graph_run import Context, GraphRun
from paddle2onnx_py.verification.locate.subgraph import InstrumentedGraph
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.onnx_graph import subgraphs
from paddle2onnx_py.verification.paddle.instrument import NO_LIMIT, Probe
from paddle2onnx_py.verification.report import Cause

_FIRST_WINDOW, _MAX_WINDOW = 4, 64  # how many iterations of a loop are fetched from Paddle at once


class FaultError(Exception):
    """Ends a search."""

    def __init__(self, cause: Cause) -> None:
        self.cause = cause


@dataclass(frozen=True)
class Lockstep:
    pair: ModelPair
    feed: Mapping[Var, Array]
    is_generated: bool
    graphs: dict[tuple[str, str], InstrumentedGraph]  # by node and attribute, to be shared between feeds

    def run_main(self) -> GraphRun:
        feed = self.pair.onnx_feed(self.feed)
        return self._run_once(self._instrument(None, "", ()), Context(feed, feed))

    def is_then_taken(self, node: onnx.NodeProto, context: Context) -> bool:
        return bool(self._read_scalar(node.input[0], context))

    def run_branch(self, node: onnx.NodeProto, op: Op, is_then: bool, context: Context) -> GraphRun:
        """Either branch can be run, whatever the condition."""
        name = "then" if is_then else "else"
        inside = replace(context, within=(*context.within, f"the {name} branch of {op.name}"))
        return self._run_once(self._instrument(node, f"{name}_branch", context.iterations), inside)

    def run_loop(
        self, node: onnx.NodeProto, op: Op, context: Context, most: int | None
    ) -> Iterator[GraphRun]:
        """Each iteration starts from the `context` of the run before it, which the caller may replace.

        It stops after `most` iterations. Raises `FaultError` if one loop ends before the other.
        """
        body = subgraphs(node)["body"]
        graph = self._instrument(node, "body", [*context.iterations, op])
        counter, *args = (x.name for x in body.input)
        limit = self._read_scalar(node.input[0], context) if node.input[0] else np.inf
        count = self.pair.reference.count_iterations(op, self.feed, context.iterations, most or NO_LIMIT)
        previous, sources = context, list(node.input[1:])  # of the condition and the carried values

        def is_running(iteration: int) -> bool:
            return bool(iteration < limit and self._read_scalar(sources[0], previous))

        def bind_args(iteration: int, outer: Mapping[str, Any], scope: Mapping[str, Any]) -> dict[str, Any]:
            carried = {arg: self._read(name, scope) for arg, name in zip(args, sources, strict=True)}
            return {**outer, counter: np.array(iteration, np.int64), **carried}

        def trip_count_fault(actual: int | str) -> FaultError:
            expected = f"at least {count}" if count == most else count
            problem = f"its number of iterations is {actual}, and Paddle's is {expected}"
            return FaultError(Cause("fault", op.name, op.saved_type, op.layer, problem, context.within))

        for iteration, expected in enumerate(self._fetch_in_windows(graph, op, count, context)):
            if not is_running(iteration):
                raise trip_count_fault(iteration)
            cumulative = bind_args(iteration, context.cumulative, previous.cumulative)
            isolated = bind_args(iteration, context.isolated, previous.isolated)
            iterations = {**context.iterations, op: range(iteration, iteration + 1)}
            within = (*context.within, f"iteration {iteration + 1} of {op.name}")
            yield (run := GraphRun(graph, expected, Context(cumulative, isolated, iterations, within)))
            previous, sources = run.context, [x.name for x in body.output[: len(args)]]
        if count != most and is_running(count):
            raise trip_count_fault(f"more than {count}")

    def _instrument(
        self, node: onnx.NodeProto | None, attribute: str, loops: Collection[Op]
    ) -> InstrumentedGraph:
        if (key := (node.name if node else "", attribute)) not in self.graphs:
            proto = subgraphs(node)[attribute] if node else self.pair.model.graph
            self.graphs[key] = InstrumentedGraph(self.pair, proto, self.feed, loops)
        return self.graphs[key]

    def _run_once(self, graph: InstrumentedGraph, context: Context) -> GraphRun:
        return GraphRun(graph, self._fetch(graph, context.iterations, 1)[0], context)

    def _fetch(
        self, graph: InstrumentedGraph, loops: Mapping[Op, range], count: int
    ) -> list[dict[str, Array]]:
        """Paddle's values of the shared tensors, in each of `count` iterations."""
        found = self.pair.reference.fetch(Probe(self.feed, dict.fromkeys(graph.shared.values()), loops))
        rows = {name: found[var] for name, var in graph.shared.items() if len(found.get(var, ())) == count}
        return [{name: x for name, row in rows.items() if (x := row[i]) is not None} for i in range(count)]

    def _fetch_in_windows(
        self, graph: InstrumentedGraph, loop: Op, count: int, context: Context
    ) -> Iterator[dict[str, Array]]:
        start, size = 0, _FIRST_WINDOW
        while window := range(start, min(start + size, count)):
            yield from self._fetch(graph, {**context.iterations, loop: window}, len(window))
            start, size = window.stop, min(2 * size, _MAX_WINDOW)

    def _read_scalar(self, name: str, context: Context) -> Any:
        if (value := self._read(name, context.isolated)).size != 1:
            raise RunError(f"{name} controls a loop or a branch, but has {value.size} elements")
        return value.item()

    def _read(self, name: str, scope: Mapping[str, Any]) -> Any:
        """A loop's omitted condition is true."""
        if name in scope or name in self.pair.weights or not name:
            return scope.get(name, self.pair.weights.get(name, np.array(True)))
        tensor = next(tensor for tensor in self.pair.model.graph.initializer if tensor.name == name)
        return numpy_helper.to_array(tensor, for_native_code(self.pair.path.parent))
