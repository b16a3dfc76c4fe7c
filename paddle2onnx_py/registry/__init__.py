"""Which function maps which Paddle op, and what each function's signature lets it take."""

import contextlib
import functools
import importlib
import inspect
import keyword
import pkgutil
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.complex import Complex
from paddle2onnx_py.ir.graph import Value
from paddle2onnx_py.ir.program import Op
from paddle2onnx_py.ir.traits import Trait
from paddle2onnx_py.registry.operands import Converter, converter

Body: TypeAlias = Callable[..., list[Any]]
"""One of an op's blocks. Called with its arguments, it emits its nodes and returns its results."""

Traits: TypeAlias = Trait | Callable[[Op], Trait]
Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = "paddle2onnx_py.mappers"
# Modules are imported until each op of a model has its mapper: these first, then the rest.
_COMMON_MODULES = """tensor.shape tensor.creation math.elementwise nn.activation tensor.concat_split
    nn.normalization nn.conv tensor.slicing nn.softmax linalg.matmul math.unary nn.pool nn.interpolate
    math.reduce tensor.gather nn.dropout math.logic tensor.padding tensor.sorting detection.nms
    control_flow.branches control_flow.loops control_flow.list_ops nn.grid nn.rnn math.cumulative
    tensor.diagonals math.bitwise linalg.norms detection.anchors tensor.scatter nn.pixels nn.deformable
    linalg.products math.fourier detection.roi detection.proposals nn.decoding"""
NO_MAPPER = "no mapper"
_ALWAYS_IGNORED = frozenset({"is_test"})  # Paddle saves it on every op; a mapper that needs it names it

Table: TypeAlias = dict[str, dict[type, "Mapper"]]

_global_table: Table = {}
_table: ContextVar[Table] = ContextVar("mappers", default=_global_table)


def mapper(
    *op_types: str,
    ignore: Sequence[str] = (),
    only: Mapping[str, object] = {},
    on: type = Value,
    traits: Traits | None = None,
) -> Callable[[Function], Function]:
    """Register `function(g, *operands, **attrs)` for Paddle ops, by their PIR names.

    The signature is the op's schema. Operands come by position, as annotated: `Value`, `list[Value]`,
    `Vector`, or `int`, `float` and `list[int]` for one that must be a constant; each may be `| None`.
    Attributes come by keyword, and so do the op's `blocks`. The function returns the op's outputs in
    order, and may leave out the last ones or give None: a model that reads those is refused.

    An op with any other attribute is refused, unless `ignore` lists it as having no effect on the
    result, or it has the value that `only` gives. `on` makes the function the one for operands of a
    class that other mappers return in place of a `Value`.

    `traits` are facts about the ops, or a function that reads them from an op. Without any, a mapper that
    replaces another keeps the traits of that one.
    """
    ignored = _ALWAYS_IGNORED.union(ignore)

    def register(function: Function) -> Function:
        # `mappers()` loads the built-in mappers first, so that a user's mapper replaces them.
        table = _global_table if is_built_in(function) else mappers()
        for op_type in op_types:
            overloads = dict(table.get(op_type, {}))  # a copy, because an overlay shares the old one
            inherited = overloads[on].traits if on in overloads else Trait.NONE
            overloads[on] = Mapper(function, ignored, only, inherited if traits is None else traits)
            table[op_type] = overloads
        return function

    return register


@dataclass
class Mapper:
    function: Callable[..., Any]
    ignore: frozenset[str]
    only: Mapping[str, object]
    traits: Traits

    @functools.cached_property
    def spec(self) -> inspect.FullArgSpec:
        return inspect.getfullargspec(self.function)

    @functools.cached_property
    def converters(self) -> list[Converter]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        return [converter(name, hints.get(name, Any)) for name in self.spec.args[1:]]

    @functools.cached_property
    def parameters(self) -> dict[str, str]:
        """The parameter for each attribute, which is `lambda_` for `lambda`."""
        return {
            name[:-1] if keyword.iskeyword(name[:-1]) and name[-1] == "_" else name: name
            for name in self.spec.kwonlyargs
        }

    @functools.cached_property
    def required(self) -> list[str]:
        optional = {"blocks", *(self.spec.kwonlydefaults or ())}
        return [name for name, parameter in self.parameters.items() if parameter not in optional]

    def unsupported_reasons(self, op: Op) -> Iterator[str]:
        """The attributes and operands of the op that do not fit this mapper's signature."""
        spec, attrs = self.spec, op.attrs
        for name, value in attrs.items():
            if name in self.parameters or name in self.ignore or spec.varkw:
                continue
            if name not in self.only or self.only[name] != value:
                yield f"attribute {name}={value!r:.40} is not understood"
        for name in self.required:
            if name not in attrs:
                yield f"attribute {name} is missing"
        for position in range(len(spec.args) - 1, len(op.inputs)):
            if op.inputs[position] and not spec.varargs:
                yield f"operand {position} is not understood"

    def __call__(self, g: Helper, operands: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
        spec, converters = self.spec, self.converters
        count, arguments = len(operands), []
        for position, convert in enumerate(converters):
            arguments.append(convert(g, operands[position] if position < count else None))
        if spec.varargs:
            arguments += operands[len(converters) :]
        if attrs and not spec.varkw:
            attrs = {parameter: attrs[name] for name, parameter in self.parameters.items() if name in attrs}
        return self.function(g, *arguments, **attrs)


def mappers() -> Table:
    """Every op's mappers, by the class of operand that each is for."""
    _load_package()
    return _table.get()


@contextlib.contextmanager
def overlay() -> Iterator[None]:
    """Forget, on leaving, the mappers that were registered inside."""
    token = _table.set(dict(mappers()))
    try:
        yield
    finally:
        _table.reset(token)


@functools.cache
def _load_package() -> None:
    for module in pkgutil.walk_packages(importlib.import_module(PACKAGE).__path__, f"{PACKAGE}."):
        importlib.import_module(module.name)


@functools.cache
def _load_for(op_type: str) -> None:
    for module in _COMMON_MODULES.split():
        importlib.import_module(f"{PACKAGE}.{module}")
        if Value in _global_table.get(op_type, ()):
            return
    _load_package()


def default_mapper(op_type: str) -> Mapper:
    """The op's mapper for tensors, or else the one that it has. Raises KeyError if it has none."""
    _load_for(op_type)
    overloads = _table.get()[op_type]
    return overloads.get(Value) or next(iter(overloads.values()))


def traits_of(op: Op) -> Trait:
    _load_for(op.type)
    traits = default_mapper(op.type).traits if op.type in _table.get() else Trait.NONE
    return traits(op) if callable(traits) else traits


def unsupported_reasons(op: Op) -> list[str]:
    """Why the op is refused, as far as can be told without mapping it."""
    _load_for(op.type)
    if op.type not in _table.get():
        return [NO_MAPPER]
    default = default_mapper(op.type)
    if op.is_custom and is_built_in(default.function):
        return [NO_MAPPER]
    unparsed = [f"{part} is not understood" for part in op.unparsed] if op.unparsed else ()
    return [*unparsed, *default.unsupported_reasons(op)]


def is_built_in(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith(PACKAGE)


def call(g: Helper, op_type: str, operands: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
    """Map one op, with the mapper that suits its operands."""
    chosen = _find_overload(op_type, operands, attrs) or default_mapper(op_type)
    return chosen(g, operands, attrs)


def _find_overload(op_type: str, operands: Sequence[Any], attrs: Mapping[str, Any]) -> Mapper | None:
    """The mapper for an operand that is not a `Value`, or for a complex result."""
    for operand in operands:
        for part in operand if type(operand) is list else (operand,):
            if type(part) is not Value and part is not None and (found := _overload_for(op_type, type(part))):
                return found
    is_complex = getattr(attrs.get("dtype"), "kind", None) == "c"
    return _overload_for(op_type, Complex) if is_complex else None


def _overload_for(op_type: str, kind: type) -> Mapper | None:
    return mappers().get(op_type, {}).get(kind)
