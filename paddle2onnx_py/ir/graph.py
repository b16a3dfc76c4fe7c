"""The ONNX graph while it is built and optimized. Names are only hints until it is written."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn

from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.ir.dims import Dim, Shape
from paddle2onnx_py.ir.dtypes import UNTYPED, Array, DType
from paddle2onnx_py.ir.program import Op
from paddle2onnx_py.ir.weights import Weight, contents

if TYPE_CHECKING:
    import onnx

# How the helper at work emits a node, so that mappers can write `x * y + 1`.
emitter: ContextVar[Callable[..., Value]] = ContextVar("emitter")


def _operator(op_type: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    if reflected:
        return lambda self, other: emitter.get()(op_type, other, self)
    return lambda self, other: emitter.get()(op_type, self, other)


def _refuse_comparison(*arguments: object, **options: object) -> NoReturn:
    raise UnsupportedError(
        "Python's comparisons do not look at a tensor's elements. Use g.Equal, g.Less or g.Greater"
    )


class _Identity:
    """What `==` says of a value. Python takes it as a bool, and no node takes it as an operand."""

    def __init__(self, holds: bool) -> None:
        self._holds = holds

    def __bool__(self) -> bool:
        return self._holds

    __array__ = _refuse_comparison
    dtype = property(_refuse_comparison)


_IDENTITY = _Identity(False), _Identity(True)


@dataclass(slots=True, eq=False, repr=False)
class Value:
    """A tensor, or a sequence of tensors: a constant, a graph's input, or a node's output.

    Constants belong to no graph. The writer stores those in use, once, in the main graph.
    """

    dtype: DType
    shape: Shape | None  # None if even the rank is unknown; for a sequence, the shape of its items
    data: Array | Weight | None = None
    node: Node | None = None
    name: str = ""  # a value that bears a Paddle variable's name holds that variable's contents
    is_sequence: bool = False
    shape_values: tuple[Dim | None, ...] | None = None  # the known elements of a short integer vector
    possible_shapes: tuple[Shape, ...] = ()  # if the rank depends on the data; the most likely comes first
    default: Array | None = None  # of a model's input that need not be fed

    @property
    def dims(self) -> Shape:
        """The shape, for code that cannot do without the rank."""
        if self.shape is None:
            raise UnsupportedError("the rank of an operand is known only at run time")
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def is_constant(self) -> bool:
        return self.data is not None

    def array(self) -> Array:
        """The contents, for code that cannot do without them. A weight is read anew each time."""
        if self.data is None:
            raise UnsupportedError("an operand that must be a constant is computed at run time")
        return contents(self.data)

    def __repr__(self) -> str:
        return f"{self.dtype}{'[...]' if self.shape is None else list(self.shape)}"

    def __eq__(self, other: object) -> Any:
        return _IDENTITY[self is other]

    def __ne__(self, other: object) -> Any:
        return _IDENTITY[self is not other]

    __hash__ = object.__hash__
    __lt__ = __le__ = __gt__ = __ge__ = _refuse_comparison

    def __neg__(self) -> Value:
        return emitter.get()("Neg", self)

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)  # integers truncate
    __array_ufunc__ = None  # makes `array * value` come here


OMITTED = Value(UNTYPED, None)  # an optional output that a node read from an ONNX file leaves out


@dataclass(slots=True, eq=False, repr=False)
class Node:
    op_type: str
    inputs: list[Value | None]
    attrs: dict[str, Any]  # numbers, strings, non-empty lists of them, arrays, dtypes and graphs
    outputs: list[Value] = field(default_factory=list)
    origin: Op | None = None  # the Paddle op that it stems from
    domain: str = ""
    graphs: tuple[Graph, ...] = ()  # the graphs among `attrs`
    name: str = ""  # for a node with no origin

    def __repr__(self) -> str:
        return f"{self.op_type}{self.inputs} -> {self.outputs}"


@dataclass(slots=True, eq=False, repr=False)
class Graph:
    """Nodes in running order. An output may be any value in scope: a constant, an input, a repeat."""

    inputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)

    def walk(self) -> Iterator[Node]:
        """Every node, each before those nested in it."""
        for node in self.nodes:
            yield node
            for graph in node.graphs:
                yield from graph.walk()

    def copy(self, copies: dict[Value, Value]) -> Graph:
        """A graph that can be rewritten apart from this one. `copies` gets each value but the constants."""
        copies.update((x, replace(x)) for x in self.inputs)
        graph = Graph([copies[x] for x in self.inputs])
        for node in self.nodes:
            attrs = {name: x.copy(copies) if isinstance(x, Graph) else x for name, x in node.attrs.items()}
            nested = tuple(x for x in attrs.values() if isinstance(x, Graph))
            inputs = [x and copies.get(x, x) for x in node.inputs]
            graph.nodes.append(twin := replace(node, inputs=inputs, attrs=attrs, graphs=nested))
            twin.outputs = [replace(x, node=twin) for x in node.outputs]
            copies.update(zip(node.outputs, twin.outputs, strict=True))
        graph.outputs = [copies.get(x, x) for x in self.outputs]
        return graph


@dataclass(slots=True, eq=False)
class Model:
    graph: Graph  # its inputs keep their names exactly
    output_names: list[str]
    opset: int
    name: str = "model"
    metadata: dict[str, str] = field(default_factory=dict)
    # What a model that was read from ONNX files brings along.
    ir_version: int = 0
    domains: dict[str, int] = field(default_factory=dict)  # versions; any other custom domain's is 1
    functions: list[onnx.FunctionProto] = field(default_factory=list)
