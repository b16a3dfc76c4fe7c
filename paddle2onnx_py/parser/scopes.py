"""SSA construction: from variables that are overwritten to values that are assigned once.

Both formats let an op overwrite a variable, even one of an enclosing block. A `Cell` stands for such a
variable and holds its current value. What a nested block wrote to outer cells becomes the outputs of
its `if`, or the carried values of its `while`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TypeAlias

from paddle2onnx_py.ir.program import Block, Op, Var, substitute
from paddle2onnx_py.parser.limits import MAX_NESTING, damaged, no_outputs, too_deep
from paddle2onnx_py.parser.names import Names, output_names
from paddle2onnx_py.parser.stateful_weights import flag_stateful_uses


@dataclass(slots=True, eq=False)
class Cell:
    declared: Var  # the name and type that each of its values takes
    depth: int  # of the block that owns it
    value: Var | None = None


Writes: TypeAlias = dict[Cell, Var]  # outer cells, and the last value that a block gave each


@dataclass(slots=True)
class _Frame:
    block: Block
    overwritten: dict[Cell, Var | None] = field(default_factory=dict)  # outer cells, as they were on entry


class Scopes:
    """The blocks being read, from the main one to the innermost."""

    def __init__(self, names: Names) -> None:
        self.main = Block()
        self.block = self.main
        self.depth = 0
        self.state: dict[Var, Var] = {}
        self._frames = [_Frame(self.main)]
        self._names = names
        self._fetches: list[tuple[int, str, Var]] = []

    def add_fetch(self, column: int, name: str, value: Var) -> None:
        if self.depth:
            raise damaged("an output is declared inside a nested block")
        self._fetches.append((column, name, value))

    def close_main(self, weights: Collection[Cell]) -> list[str]:
        """Give the main block its results, and return their names."""
        if not self._fetches:
            raise no_outputs()
        if overwritten := {x.declared: x.value for x in weights if x.value and x.value is not x.declared}:
            used = set(flag_stateful_uses(self.main, overwritten))
            self.state = {weight: value for weight, value in overwritten.items() if weight in used}
        outputs = [(name, value) for _, name, value in sorted(self._fetches, key=lambda fetch: fetch[0])]
        self.main.results = [value for _, value in outputs]
        return output_names(outputs, [*self.main.args, *(cell.declared for cell in weights)])

    def add(self, op: Op) -> None:
        op.name = self._names.for_op(op.type)
        self.block.ops.append(op)

    def new_value(self, cell: Cell) -> Var:
        like = cell.declared
        return Var(self._names.for_var(like.name), like.dtype, like.shape, like.is_list, None, like.saved_as)

    def read(self, cell: Cell) -> Var:
        """The current value. Before any write, a list is empty and a tensor is `undefined`."""
        if cell.value is None:
            cell.value = value = self.new_value(cell)
            op_type, attrs = ("create_array", {"dtype": value.dtype}) if value.is_list else ("undefined", {})
            op = Op(op_type, [], [value], attrs, name=self._names.for_op(op_type), saved_type=op_type)
            self._frames[cell.depth].block.ops.append(op)
        return cell.value

    def write(self, cell: Cell, value: Var) -> None:
        if cell.depth < self.depth:
            self._frames[-1].overwritten.setdefault(cell, cell.value)
        cell.value = value

    def update_alias(self, alias: Cell, written: Var, is_shared: Var) -> Op:
        """The op that passes an in-place write on to another variable. The caller adds it."""
        op = Op("update_alias", [self.read(alias), written, is_shared], [updated := self.new_value(alias)])
        updated.saved_as = None
        self.write(alias, updated)
        return op

    def read_nested(self, fill: Callable[[], None]) -> tuple[Block, Writes]:
        """Call `fill` to read a new block, and then restore the outer cells."""
        if self.depth == MAX_NESTING:
            raise too_deep()
        outer, frame = self.block, _Frame(Block())
        self._frames.append(frame)
        self.block, self.depth = frame.block, self.depth + 1
        fill()
        self._frames.pop()
        self.block, self.depth = outer, self.depth - 1
        writes = {cell: self.read(cell) for cell in frame.overwritten}
        for cell, before in frame.overwritten.items():
            cell.value = before
        return frame.block, writes

    def inline(self, block: Block, writes: Writes) -> None:
        """Make a nested block that always runs once part of the current one."""
        self.block.ops += block.ops
        for cell, value in writes.items():
            self.write(cell, value)

    def close_branches(self, op: Op, branches: list[tuple[Block, Writes]]) -> None:
        """Give an `if` its blocks, and an output for each outer cell that either of them wrote."""
        op.blocks = tuple(block for block, _ in branches)
        for cell in dict.fromkeys(cell for _, writes in branches for cell in writes):
            for block, writes in branches:
                block.results.append(writes.get(cell) or self.read(cell))
            self._add_output(op, cell)

    def close_loop(self, op: Op, body: Block, writes: Writes) -> None:
        """Give a `while` its body, and carry each outer cell that the body wrote."""
        op.blocks = (body,)
        carried: dict[Var, Var] = {}
        for cell, last in writes.items():
            first = self.read(cell)
            carried[first] = self.new_value(cell)
            op.inputs.append(first)
            body.results.append(last)
            self._add_output(op, cell)
        if carried:
            body.args += carried.values()
            # The body was read before its writes were known, so its early reads took the first values.
            substitute(body, carried)

    def _add_output(self, op: Op, cell: Cell) -> None:
        value = self.new_value(cell)
        op.outputs.append(value)
        self.write(cell, value)
