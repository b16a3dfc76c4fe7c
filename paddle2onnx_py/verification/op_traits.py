"""Which Paddle ops may give another result in a correct conversion."""

from paddle2onnx_py.ir.program import Op, Var, variables
from paddle2onnx_py.ir.traits import Trait
from paddle2onnx_py.registry import traits_of
from paddle2onnx_py.verification.paddle.program_index import ProgramIndex


def is_random(op: Op) -> bool:
    return Trait.RANDOM in traits_of(op)


def random_results(index: ProgramIndex) -> set[Var]:
    return index.find_dependents(
        var for op in index.ops.values() if is_random(op) for var in variables(op.outputs)
    )


def reads_only_shapes(op: Op) -> bool:
    return op.type in ("empty_like", "full_like", "is_empty", "numel", "shape", "shape64")


def needs_sorted(op: Op) -> bool:
    return Trait.NEEDS_SORTED in traits_of(op)


def has_preconditions(op: Op) -> bool:
    return Trait.UNCHECKED in traits_of(op)


def is_ranking(op: Op) -> bool:
    return Trait.SORTS in traits_of(op)


def is_quantizing(op: Op) -> bool:
    return Trait.QUANTIZES in traits_of(op)


def is_discontinuous(op: Op) -> bool:
    """Whether the smallest change of an operand can change the result by a lot."""
    return bool(traits_of(op) & (Trait.DISCONTINUOUS | Trait.SORTS | Trait.QUANTIZES))
