"""The notation for the rules that translate a legacy op to PIR ops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.ir.dtypes import DType
from paddle2onnx_py.ir.program import Op, Operand, Var, constant
from paddle2onnx_py.parser.element_types import BY_CODE


@dataclass(slots=True)
class LegacyOp:
    """An op as a ProgramDesc stores it, without its empty slots."""

    type: str
    inputs: dict[str, list[Var]]
    outputs: dict[str, list[Var]]
    attrs: dict[str, Any]  # a Var, or a list of them, where the value is only known at run time
    version: int  # the saving Paddle's, as in 2006002; 0 if unknown

    @property
    def is_paddle_2(self) -> bool:
        """Whether Paddle 2 or an older one saved it. Paddle 3 changed the meaning of several ops."""
        return self.version < 3_000_000


# A rule removes the slots and attributes that it understands. The ops it returns define the outputs.
Rule: TypeAlias = Callable[[LegacyOp], list[Op]]


@dataclass(slots=True)
class From:
    """A PIR attribute that comes from the legacy attribute `name`."""

    name: str
    default: Any = None
    convert: Callable[[Any], Any] | None = None


@dataclass(slots=True)
class DropIf:
    """A legacy attribute that is dropped at this value. At any other, the mapper must take it."""

    value: Any


IGNORED = object()  # a legacy attribute that has no effect on inference


class Row:
    """A rule that translates a legacy op to one op.

    `inputs` and `outputs` list legacy slots in PIR's order. `X*` is a list of variables, `@axis` is an
    attribute that PIR made an operand, `A|B` is the first of them that the op has, and `-` is absent.

    A keyword gives an attribute's legacy default, or is a `From`, a `DropIf` or `IGNORED`. An attribute
    that has no keyword keeps its name and value.
    """

    __slots__ = ("attrs", "inputs", "outputs", "type")

    def __init__(self, type: str, inputs: str = "X", outputs: str = "Out", /, **attrs: Any) -> None:
        self.type = type
        self.inputs = inputs
        self.outputs = outputs
        self.attrs = attrs

    def __call__(self, op: LegacyOp) -> list[Op]:
        attrs = self._translate_attrs(op.attrs)
        inputs = [_pop_operand(choices, op.inputs, attrs) for choices in self.inputs.split()]
        outputs = [_pop_operand(choices, op.outputs, attrs) for choices in self.outputs.split()]
        return [Op(self.type, inputs, outputs, attrs)]

    def _translate_attrs(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for name, how in self.attrs.items():
            if isinstance(how, From):
                value = attrs.pop(how.name, how.default)
                if value is not None:
                    attrs[name] = how.convert(value) if how.convert else value
            elif isinstance(how, DropIf):
                if attrs.get(name) == how.value:
                    del attrs[name]
            elif how is IGNORED:
                attrs.pop(name, None)
            elif name not in attrs:
                attrs[name] = how.copy() if isinstance(how, list) else how
        return attrs


def _pop_operand(choices: str, slots: dict[str, list[Var]], attrs: dict[str, Any]) -> Operand:
    """Remove all of `choices` from the op, and return the first that it had."""
    found: list[Operand] = []
    for name in choices.split("|"):
        if name[0] == "@":
            if name[1:] in attrs:
                value = attrs.pop(name[1:])
                found.append(value if is_tensor(value) else constant(value))
        elif name[-1] == "*":
            if name[:-1] in slots:
                found.append(slots.pop(name[:-1]))
        elif len(slots.get(name, ())) == 1:  # a slot with more than it should hold stays unparsed
            found.append(slots.pop(name)[0])
    return found[0] if found else None


def is_tensor(value: object) -> bool:
    """Whether an attribute's value is only known at run time."""
    return isinstance(value[0] if isinstance(value, list) and value else value, Var)


def append_op(ops: list[Op], type: str, /, *operands: Operand, **attrs: Any) -> list[Op]:
    """Pass the first result of `ops` through one more op."""
    intermediate = Var("")
    result, ops[-1].outputs[0] = ops[-1].outputs[0], intermediate
    return [*ops, Op(type, [intermediate, *operands], [result], attrs)]


def declared_dtype(op: LegacyOp, slot: str = "Out") -> DType | None:
    return op.outputs[slot][0].dtype if slot in op.outputs else None


def dtype_of(code: int) -> DType | None:
    if code == -1:
        return None
    if code not in BY_CODE:
        raise UnsupportedError(f"an op asks for element type {code}, which ONNX does not have")
    return BY_CODE[code]


def dtype(default: int | None = None, name: str = "dtype") -> From:
    """An attribute that holds an element type's code: 3 is int64, 5 float32, and -1 none."""
    return From(name, default, dtype_of)


def layout(name: str = "data_format", default: str = "NCHW") -> From:
    """An attribute that holds a layout. Old programs say AnyLayout, which runs as channels first."""
    return From(name, default, lambda value: default if value == "AnyLayout" else value)


def same_name(names: str, inputs: str = "X", outputs: str = "Out", /, **attrs: Any) -> dict[str, Rule]:
    """Rows for ops that keep their names, and share a schema."""
    return {name: Row(name, inputs, outputs, **attrs) for name in names.split()}


def prepend_op(op: LegacyOp, slot: str, type: str, /, *operands: Operand, **attrs: Any) -> Op:
    """An op that the input in `slot` passes through first."""
    intermediate = Var("")
    source, op.inputs[slot] = op.inputs[slot][0], [intermediate]
    return Op(type, [source, *operands], [intermediate], attrs)


def without(slots: str, rule: Rule) -> Rule:
    """A rule for an op with slots that its mapper needs not: scratch space, or what it computes again."""

    def drop_slots(op: LegacyOp) -> list[Op]:
        for slot in slots.split():
            op.inputs.pop(slot, None)
            op.outputs.pop(slot, None)
        return rule(op)

    return drop_slots
