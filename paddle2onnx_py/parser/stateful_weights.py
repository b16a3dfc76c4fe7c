"""Weights that a model changes as it runs. Paddle keeps the change for the next run, and ONNX cannot."""

from collections.abc import Container

from paddle2onnx_py.ir.program import Block, Var, variables

# A weight that only these ops use is a cache, which the model fills again when it needs to.
_READS_NO_CONTENTS = frozenset({"assign_value", "full", "if", "select_input", "shape", "shape64"})


def flag_stateful_uses(block: Block, overwritten: Container[Var], *, is_nested: bool = False) -> list[Var]:
    """Mark as unsupported each op that uses the stored contents of a weight which the run overwrites.

    Marking the op that writes is not enough: it is dead code if only the next run reads its result.
    Returns those weights.
    """
    used = []
    for op in block.ops:
        # A branch that leaves a variable unchanged may yield it through an `assign`.
        if op.type not in _READS_NO_CONTENTS and not (is_nested and op.type == "assign"):
            operands = op.inputs[:1] if op.type == "assign_out" else op.inputs
            used += (weights := [var for var in dict.fromkeys(variables(operands)) if var in overwritten])
            op.unparsed += tuple(map(describe_state, weights))
        for nested in op.blocks:
            used += flag_stateful_uses(nested, overwritten, is_nested=True)
    return used


def describe_state(weight: Var) -> str:
    return f"without --state-as-io, state kept between runs in {weight.name}"
