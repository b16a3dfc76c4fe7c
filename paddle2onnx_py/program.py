"""A Paddle program, whichever format it came in: blocks of ops over single-assignment variables.

Op types, operand order and attribute names are PIR's. Control flow has one form:

- `while`: inputs are the condition and the carried values; its block takes the carried values as
  `args` and gives the next condition and the next carried values; outputs are their last values.
- `if`: the one input is the condition; blocks are (then, else), each with one result per output.

Blocks read outer variables directly, and never write them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from paddle2onnx_py.dtypes import Array, DType
from paddle2onnx_py.weights import Weight


@dataclass(slots=True, eq=False)
class Var:
    """A tensor or a tensor list. `dtype` and `shape` are as declared, and declarations can be false."""

    name: str  # unique in the program, and the same on every read; empty for an attribute made operand
    dtype: DType | None = None
    shape: tuple[int | None, ...] | None = None
    is_list: bool = False
    data: Array | Weight | None = None  # set for weights and constants, which no op produces
    saved_as: str | int | None = None  # what the file calls it: a legacy name or a PIR id


Operand: TypeAlias = Var | list[Var] | None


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
    unread: tuple[str, ...] = ()  # what the reader could not place, such as "input Bias"; a refusal
    is_foreign: bool = False  # not of PIR's vocabulary, even if it shares a name: a custom op

    @property
    def location(self) -> str:
        return f"{self.layer.rstrip('/')}/{self.name}" if self.layer else self.name


@dataclass(slots=True, eq=False)
class Block:
    args: list[Var] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    results: list[Var] = field(default_factory=list)

    def walk(self) -> Iterator[Op]:
        """Every op, each before those nested in it."""
        for op in self.ops:
            yield op
            for block in op.blocks:
                yield from block.walk()


@dataclass(slots=True, eq=False)
class Program:
    main: Block  # its args are the model's inputs, and its results the outputs
    output_names: list[str]
    weights: list[Var]
    format: Literal["pir", "legacy"]
    version: int  # PIR's 1 to 4, or the saving Paddle's, as in 2006002; 0 if unknown
    path: Path
    weight_paths: list[Path]


def variables(operands: Iterable[Operand]) -> Iterator[Var]:
    for operand in operands:
        if isinstance(operand, list):
            yield from operand
        elif operand is not None:
            yield operand


def prune(block: Block, needed: set[Var] | None = None) -> None:
    """Drop the ops that no result depends on, so that they need no mapper."""
    needed = set() if needed is None else needed
    needed.update(block.results)
    kept = []
    for op in reversed(block.ops):
        if not needed.isdisjoint(variables(op.outputs)):
            kept.append(op)
            needed.update(variables(op.inputs))
            for nested in op.blocks:
                prune(nested, needed)
    block.ops = kept[::-1]
