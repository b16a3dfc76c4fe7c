"""Weights that a model changes as it runs. Paddle keeps the change for the next run, and ONNX cannot."""

from collections.abc import Iterable

from paddle2onnx_py.parser.scopes import Cell
from paddle2onnx_py.program import Block, Op, Operand, variables

# A weight that is only measured or passed through a branch is a cache that the model refills at need.
_READS_NO_CONTENTS = frozenset({"assign_value", "full", "if", "select_input", "shape", "shape64"})


def flag_state_between_runs(main: Block, weights: Iterable[Cell]) -> None:
    """Make a refusal of each op that overwrites a weight whose stored contents the run has used."""
    stored = {cell.value: cell.declared for cell in weights if cell.value is not cell.declared}
    if not stored:
        return
    nested = [op for outer in main.ops for block in outer.blocks for op in block.walk()]
    # An arm that leaves a variable as it is may say so with an `assign`.
    readers = [*main.ops, *(op for op in nested if op.type != "assign")]
    used = {value for op in readers for value in variables(_operands_read(op))}
    for op in main.ops:
        for value in variables(op.outputs):
            if value in stored and stored[value] in used:
                op.unread += (f"state kept between runs in {stored[value].name}",)


def _operands_read(op: Op) -> list[Operand]:
    if op.type in _READS_NO_CONTENTS:
        return []
    return op.inputs[:1] if op.type == "assign_out" else op.inputs
