"""Loop and If nodes, built from Python functions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from paddle2onnx_py import dims
from paddle2onnx_py.dims import Shape
from paddle2onnx_py.dtypes import BOOL, INT64
from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.graph import Graph, Value
from paddle2onnx_py.helper.builder import Builder


class Step(NamedTuple):
    """What one trip of a loop gives."""

    carried: Sequence[Value]
    scanned: Sequence[Value] = ()  # stacked over the trips, along a new first axis
    condition: Value | None = None  # a 0-d bool: whether to go on


class Control(Builder):
    def branch(
        self, condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
    ) -> list[Value]:
        """The results of one function or the other. `condition` has one element."""
        if condition.is_constant:
            return list(then() if condition.array().item() else otherwise())
        arms = []
        for build in (then, otherwise):
            with self.subgraph() as arm:
                arm.outputs = list(build())
            arms.append(arm)
        pairs = zip(arms[0].outputs, arms[1].outputs, strict=True)
        results = [_like(a, dims.most_general(a.shape, b.shape)) for a, b in pairs]
        return self.append("If", [condition], results, then_branch=arms[0], else_branch=arms[1])

    def loop(
        self,
        body: Callable[..., Step],
        initial: Sequence[Value],
        trips: int | Value | None = None,
        condition: Value | None = None,
    ) -> list[Value]:
        """Call `body(trip, *carried)` for `trips` trips, or while the condition holds; both are 0-d.

        Returns the last carried values, then the scanned ones. `body` may be traced more than once.
        """
        shapes = [x.shape for x in initial]
        outer = {size for x in initial for size in x.shape or ()}
        while True:
            graph = self._trace(body, list(map(_like, initial, shapes)))
            # A size that holds on the first trip only must not be folded into the body.
            widened = [
                _widened(shape, x.shape, outer) for shape, x in zip(shapes, graph.outputs[1:], strict=False)
            ]
            if widened == shapes:
                break
            shapes = widened
        limit = self.constant(trips, INT64) if isinstance(trips, int) else trips
        results = [_like(x, _outside(shape, outer)) for x, shape in zip(initial, shapes, strict=True)]
        for x in graph.outputs[1 + len(initial) :]:
            results.append(
                _like(x, None if x.shape is None else (dims.fresh(), *(_outside(x.shape, set()) or ())))
            )
        return self.append("Loop", [limit, condition or self.constant(True), *initial], results, body=graph)

    def _trace(self, body: Callable[..., Step], carried: list[Value]) -> Graph:
        trip, going = Value(INT64, ()), Value(BOOL, ())
        with self.subgraph([trip, going, *carried]) as graph:
            step = body(trip, *carried)
        for before, after in zip(carried, step.carried, strict=True):
            if before.dtype != after.dtype:
                raise UnsupportedError(f"a loop turns a value of {before.dtype} into {after.dtype}")
        graph.outputs = [step.condition or going, *step.carried, *step.scanned]
        return graph


def _like(x: Value, shape: Shape | None) -> Value:
    return Value(x.dtype, shape, is_sequence=x.is_sequence)


def _widened(before: Shape | None, after: Shape | None, outer: set[dims.Dim]) -> Shape | None:
    """`before`, with a symbol of the loop's own for each outer size that a trip does not preserve."""
    if before is None or after is None or len(before) != len(after):
        return None
    return tuple(dims.fresh() if a != b and a in outer else a for a, b in zip(before, after, strict=True))


def _outside(shape: Shape | None, outer: set[dims.Dim]) -> Shape | None:
    """A shape from a loop's body, without the symbols that mean something only within one trip."""
    return shape and tuple(size if isinstance(size, int) or size in outer else dims.fresh() for size in shape)
