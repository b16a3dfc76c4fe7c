"""A Paddle program, from either file format: blocks of ops in static single-assignment (SSA) form.

Op types, operand order and attribute names are PIR's. Control flow has one form:

- `while`: inputs are the condition and the carried values; its block takes the carried values as
  `args` and yields the next condition and the next carried values; outputs are their last values.
- `if`: the one input is the condition; blocks are (then, else), each with one result per output.

Blocks read outer variables directly, and never write them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from paddle2onnx_py.ir.dtypes import INT64, Array, DType
from paddle2onnx_py.ir.weights import Weight

LENGTHS_SUFFIX = "_lengths"  # of the input that divides the rows of another into sequences


@dataclass(slots=True, eq=False)
class Var:
    """A tensor or a tensor list. `dtype` and `shape` are as declared, and declarations can be false."""

    name: str  # unique in the program, and the same on every read; empty for an anonymous constant
    dtype: DType | None = None
    shape: tuple[int | None, ...] | None = None
    is_list: bool = False
    data: Array | Weight | None = None  # set for weights and constants, which no op produces
    saved_as: str | int | None = None  # what the file calls it: a legacy name or a PIR id


Operand: TypeAlias = Var | list[Var] | None


class Carried(NamedTuple):
    """A loop-carried value: before the loop, on entering the body, on leaving it, and after the loop."""

    start: Var
    arg: Var
    result: Var
    output: Var


@dataclass(slots=True, eq=False)
class Op:
    type: str
    inputs: list[Operand]
    outputs: list[Operand]
    attrs: dict[str, Any] = field(default_factory=dict)  # plain Python values, and numpy dtypes
    blocks: tuple[Block, ...] = ()
    name: str = ""  # unique in the program, such as "conv2d_3"
    layer: str = ""  # such as "/PPLCNet/Linear/", where the file tells
    saved_type: str = ""  # the type in the file, for messages
    saved_at: tuple[int, int] | None = None  # the block's number in file order, and the op's index in it
    unparsed: tuple[str, ...] = ()  # parts that the parser did not understand, such as "input Bias"
    is_custom: bool = False  # a custom op, which is not Paddle's own even if it has the same type

    @property
    def location(self) -> str:
        return f"{self.layer.rstrip('/')}/{self.name}" if self.layer else self.name

    def reads(self) -> Iterator[Var]:
        """The operands, and every variable that the nested blocks read or yield."""
        yield from variables(self.inputs)
        for block in self.blocks:
            yield from block.results
            for nested in block.ops:
                yield from nested.reads()

    def copy(self) -> Op:
        inputs, outputs, blocks = list(self.inputs), list(self.outputs), tuple(map(Block.copy, self.blocks))
        return replace(self, inputs=inputs, outputs=outputs, attrs=dict(self.attrs), blocks=blocks)

    def carried(self) -> list[Carried]:
        """The loop-carried values of a `while`."""
        (body,) = self.blocks
        columns = variables(self.inputs[1:]), body.args, body.results[1:], variables(self.outputs)
        return [Carried(*row) for row in zip(*columns, strict=True)]


@dataclass(slots=True, eq=False)
class Block:
    args: list[Var] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    results: list[Var] = field(default_factory=list)

    def walk(self) -> Iterator[Op]:
        """Every op, including nested ones, in pre-order."""
        for op in self.ops:
            yield op
            for block in op.blocks:
                yield from block.walk()

    def copy(self) -> Block:
        return Block(list(self.args), [op.copy() for op in self.ops], list(self.results))


@dataclass(slots=True, eq=False)
class Program:
    main: Block  # its args are the model's inputs, and its results the outputs
    output_names: list[str]
    weights: list[Var]
    format: Literal["pir", "legacy"]
    version: int  # PIR's 1 to 4, or the saving Paddle's, as in 2006002; 0 if unknown
    path: Path
    weight_paths: list[Path]
    state: dict[Var, Var] = field(default_factory=dict)  # weights that a run overwrites, and their new values
    lengths: dict[Var, Var] = field(default_factory=dict)  # of the sequences in each input that has a LoD

    def copy(self) -> Program:
        """A copy whose ops can be rewritten. It shares the variables with the original."""
        return replace(self, main=self.main.copy())


def constant(value: Any) -> Var:
    """An anonymous constant. An empty list is taken to be a list of integers."""
    data = np.array(value, INT64 if value == [] else None)
    return Var("", data.dtype, data.shape, data=data)


def variables(operands: Iterable[Operand]) -> Iterator[Var]:
    for operand in operands:
        if isinstance(operand, list):
            yield from operand
        elif operand is not None:
            yield operand


def substitute(block: Block, new: Mapping[Var, Var]) -> None:
    """Replace every use of each key with its value, in nested blocks too."""
    for op in block.ops:
        op.inputs = [
            [new.get(var, var) for var in operand]
            if isinstance(operand, list)
            else operand and new.get(operand, operand)
            for operand in op.inputs
        ]
        for nested in op.blocks:
            substitute(nested, new)
    block.results = [new.get(result, result) for result in block.results]


def prune(block: Block) -> None:
    """Remove dead ops, carried values and branch results. Dead code then needs no mapper."""
    dependencies: dict[Var, list[Operand]] = {}
    for op in block.walk():
        _add_dependencies(op, dependencies)
    live: set[Var] = set()
    pending = list(block.results)
    while pending:
        if (var := pending.pop()) not in live:
            live.add(var)
            pending += variables(dependencies.get(var, ()))
    _remove_dead(block, live)


def _add_dependencies(op: Op, dependencies: dict[Var, list[Operand]]) -> None:
    if op.type == "while":
        for start, arg, result, output in op.carried():
            dependencies[arg] = dependencies[output] = [op.inputs[0], op.blocks[0].results[0], start, result]
    elif op.type == "if":
        for position, output in enumerate(variables(op.outputs)):
            dependencies[output] = [op.inputs[0], *(branch.results[position] for branch in op.blocks)]
    else:
        operands = [*op.inputs, *(nested.results for nested in op.blocks)] if op.blocks else op.inputs
        for output in variables(op.outputs):
            dependencies[output] = operands


def _remove_dead(block: Block, live: set[Var]) -> None:
    block.ops = [op for op in block.ops if not live.isdisjoint(variables(op.outputs))]
    for op in block.ops:
        if op.type == "while":
            body, kept = op.blocks[0], [c for c in op.carried() if c.arg in live or c.output in live]
            op.inputs[1:], body.args = [c.start for c in kept], [c.arg for c in kept]
            body.results[1:], op.outputs = [c.result for c in kept], [c.output for c in kept]
        elif op.type == "if":
            is_kept = [output in live for output in op.outputs]
            op.outputs = list(compress(op.outputs, is_kept))
            for branch in op.blocks:
                branch.results = list(compress(branch.results, is_kept))
        for nested in op.blocks:
            _remove_dead(nested, live)
