"""Loop and If nodes, built from Python functions."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.helper.builder import Builder
from paddle2onnx_py.helper.loop_types import CarriedType
from paddle2onnx_py.helper.unification import (
    DtypeConflictError,
    common_dtype,
    has_one_element,
    merge_types,
    placeholder,
    reshape_to_rank,
    value_like,
)
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import Dim, relax_shape
from paddle2onnx_py.ir.dtypes import BOOL, FLOAT32, INT64
from paddle2onnx_py.ir.graph import Graph, Value
from paddle2onnx_py.ir.program import Op, Var
from paddle2onnx_py.target import STANDARD, Target


class Step(NamedTuple):
    """What one iteration of a loop gives."""

    carried: Sequence[Value]
    scanned: Sequence[Value] = ()  # stacked over the iterations, along a new first axis
    condition: Value | None = None  # a 0-d bool: whether to continue


class Control(Builder):
    def __init__(self, target: Target = STANDARD) -> None:
        super().__init__(target)
        # An op in a loop's body is mapped once for each trace. Here its mapper keeps what it has learned.
        self.mapper_state: dict[Op, Any] = {}
        # The lengths of a tensor's sequences (its LoD), by the symbol of its first axis.
        self.lods: dict[str, Value] = {}
        # Results whose rank the data could change, but which are to have the one that is most likely.
        self.assumed_ranks: set[Var] = set()
        self.optional_inputs: list[Value] = []  # that mappers add to the model
        self._undefined: set[Value] = set()

    def assumes_rank(self, position: int = 0) -> bool:
        """Whether that output of the op is among `assumed_ranks`."""
        return bool(self.assumed_ranks) and self.op.outputs[position] in self.assumed_ranks

    def undefined(self, declared: Var) -> Value:
        """A variable that has no value yet. Where it meets one that has, it takes that one's type."""
        shape = tuple(1 if size is None else size for size in declared.shape or ())
        zeros = np.zeros(shape, declared.dtype or FLOAT32)
        value = Value(zeros.dtype, shape, zeros)
        self._undefined.add(value)
        return value

    def is_undefined(self, x: object) -> bool:
        return isinstance(x, Value) and x in self._undefined

    @contextlib.contextmanager
    def extending(self, graph: Graph) -> Iterator[None]:
        """Send more nodes to a graph that was built earlier."""
        with self.subgraph() as addition:
            yield
        graph.nodes += addition.nodes

    def branch(
        self, condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
    ) -> list[Value]:
        """The results of one function or the other. `condition` has one element."""
        if condition.is_constant:
            return list(then() if condition.array().item() else otherwise())
        branches = []
        for build in (then, otherwise):
            with self.subgraph() as branch:
                branch.outputs = list(build())
            branches.append(branch)
        return self.emit_if(condition, *branches)

    def emit_if(self, condition: Value, then: Graph, otherwise: Graph) -> list[Value]:
        """The outputs of one graph or the other. What is the same in both does not pass through the If."""
        pairs = list(zip(then.outputs, otherwise.outputs, strict=True))
        differing = dict.fromkeys(
            (a, b) for a, b in pairs if a is not b and not (self.is_undefined(a) and self.is_undefined(b))
        )
        then.outputs, otherwise.outputs = [a for a, _ in differing], [b for _, b in differing]
        results = self.unify(then, otherwise)
        if results:
            self.append("If", [condition], results, then_branch=then, else_branch=otherwise)
        chosen = dict(zip(differing, results, strict=True))
        return [chosen.get(pair, pair[0]) for pair in pairs]

    def unify(self, first: Graph, second: Graph) -> list[Value]:
        """Give two graphs outputs of the same dtypes, and return new values of the types that cover both."""
        for graph, other in ((first, second), (second, first)):
            with self.extending(graph):
                graph.outputs = [
                    placeholder(self, like) if self.is_undefined(x) else x
                    for x, like in zip(graph.outputs, other.outputs, strict=True)
                ]
        dtypes = list(map(common_dtype, first.outputs, second.outputs))
        for graph in (first, second):
            with self.extending(graph):
                graph.outputs = [
                    x if x.dtype == dtype else self.Cast(x, to=dtype)
                    for x, dtype in zip(graph.outputs, dtypes, strict=True)
                ]
        return list(map(merge_types, first.outputs, second.outputs))

    def align_ranks(self, first: Graph, second: Graph, positions: Collection[int]) -> None:
        """Where one graph gives a single element and the other more axes, give both as many."""
        for graph, other in ((first, second), (second, first)):
            with self.extending(graph):
                for position in positions:
                    x, like = graph.outputs[position], other.outputs[position]
                    is_typed = like.shape is not None and not (
                        self.is_undefined(x) or self.is_undefined(like)
                    )
                    if is_typed and has_one_element(x) and x.rank < like.rank:
                        graph.outputs[position] = reshape_to_rank(self, x, like.rank)

    def loop(
        self,
        body: Callable[..., Step],
        initial: Sequence[Value],
        trip_count: int | Value | None = None,
        condition: Value | None = None,
        carried_types: Sequence[CarriedType] | None = None,
    ) -> list[Value]:
        """Call `body(iteration, *carried)` `trip_count` times, or while the condition holds. Both are 0-d.

        Returns the last carried values, then the scanned ones. `body` is traced until it preserves the
        carried types, so that a size of the first iteration alone is not folded into it. A caller that is
        itself traced repeatedly passes the same `carried_types` each time, and nesting then costs little.
        """
        carried_types = carried_types or [CarriedType() for _ in initial]
        starts, graph = self._trace_to_fixed_point(body, initial, carried_types)
        limit = self.constant(trip_count, INT64) if isinstance(trip_count, int) else trip_count
        finals = [start and t.typed(start) for t, start in zip(carried_types, starts, strict=True)]
        inputs = [limit, condition or self.constant(True), *filter(None, starts)]
        count = (
            _trip_count(limit) if condition is None and graph.outputs[0] is graph.inputs[1] else dims.fresh()
        )
        # After no iteration, a runtime cannot know the dynamic sizes of a scan output, and may make them 0.
        scans = [
            value_like(x, None if x.shape is None else (count, *(relax_shape(x.shape) or ())))
            for x in graph.outputs[len(inputs) - 1 :]
        ]
        if outputs := [*filter(None, finals), *scans]:
            self.append("Loop", inputs, outputs, body=graph)
        return [*(final or x for final, x in zip(finals, initial, strict=True)), *scans]

    def _trace_to_fixed_point(
        self, body: Callable[..., Step], initial: Sequence[Value], carried_types: Sequence[CarriedType]
    ) -> tuple[list[Value | None], Graph]:
        """The values to feed the loop, and a body that preserves their types."""
        origin, refusal = self.origin, None
        while True:
            starts = [
                t.start(self, x, self.is_undefined(x)) for t, x in zip(carried_types, initial, strict=True)
            ]
            try:
                if graph := self._trace(body, initial, starts, carried_types):
                    return starts, graph
                self.origin = origin
            except (UnsupportedError, ValueError) as error:
                # A branch that the first iteration does not take may make no sense at that iteration's sizes.
                # Vectors are relaxed last, as most are counters and shapes.
                self.origin, refusal = origin, refusal or error
                pairs = list(zip(carried_types, starts, strict=True))
                if not any(sum(t.relax(start, rank) for t, start in pairs) for rank in (2, 1)):
                    raise refusal from refusal.__cause__

    def _trace(
        self,
        body: Callable[..., Step],
        initial: Sequence[Value],
        starts: Sequence[Value | None],
        carried_types: Sequence[CarriedType],
    ) -> Graph | None:
        """The body's graph, or None if some type had to widen."""
        args = [
            t.typed(start) if start else x for t, start, x in zip(carried_types, starts, initial, strict=True)
        ]
        iteration, keep_going, is_stable = Value(INT64, ()), Value(BOOL, ()), True
        with self.subgraph([iteration, keep_going]) as graph:
            try:
                step = body(iteration, *args)
            except UnsupportedError as error:
                # A branch may give a float to what started as 1. The translator adds the op to the error.
                cause = error.__cause__ or error
                conflicts = cause.conflicts if isinstance(cause, DtypeConflictError) else {}
                for carried_type, start, arg in zip(carried_types, starts, args, strict=True):
                    if start and arg in conflicts and carried_type.adopt_dtype(start, conflicts[arg].dtype):
                        return None
                raise
            graph.outputs = [step.condition or keep_going]
            for carried_type, start, before, after in zip(
                carried_types, starts, args, step.carried, strict=True
            ):
                if start is not None:
                    after = placeholder(self, before) if self.is_undefined(after) else after
                    is_stable &= carried_type.widen(start, before, after)
                    graph.inputs.append(before)
                    graph.outputs.append(after if after.is_sequence else self.Cast(after, to=before.dtype))
                elif after is not before and not (self.is_undefined(before) and self.is_undefined(after)):
                    carried_type.note_change(after)
                    is_stable = False
        graph.outputs += step.scanned
        return graph if is_stable else None


def _trip_count(limit: Value | None) -> Dim:
    count = limit.shape_values[0] if limit and limit.shape_values else None
    return dims.fresh() if count is None else max(count, 0) if isinstance(count, int) else count
