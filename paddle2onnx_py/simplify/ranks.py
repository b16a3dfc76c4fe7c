"""Find the results whose rank may vary at run time, and need not be known while converting."""

from paddle2onnx_py.program import Block, Op, Var, variables

RANK_DEPENDS_ON_DATA = frozenset({"if", "squeeze", "while"})

_ELEMENTWISE = """abs add assign cast clip divide equal exp greater_than less_than log logical_not maximum
    minimum multiply pow relu scale sigmoid sqrt subtract tanh"""
_ANY_RANK = frozenset(_ELEMENTWISE.split())
# These map to the same nodes without a rank, but later passes would gain from knowing it.
_OTHERS = "argmax argmin dropout gelu linear_v2 matmul max mean min reshape shape shape64 softmax sum"
_DOES_WITHOUT_RANK = _ANY_RANK.union(_OTHERS.split())


def mark_returned(main: Block) -> None:
    """Set `returned` on the ops above: the positions of the outputs that the model only returns.

    On their way they may pass through elementwise ops, which take any rank.
    """
    _visit(main, set())
    _mark_any_rank(main)


def _mark_any_rank(main: Block) -> None:
    """Set `any_rank` on each squeeze whose result can be converted without its rank, up to the outputs."""
    needs_rank: set[Var] = set()
    for op in reversed(main.ops):
        is_free = needs_rank.isdisjoint(variables(op.outputs))
        if op.type == "squeeze":
            op.attrs["any_rank"] = is_free
        is_transposed = op.attrs.get("transpose_x") or op.attrs.get("transpose_y")
        is_aligned = op.type in _ANY_RANK and op.attrs.get("axis", -1) != -1
        if not is_free or op.type not in _DOES_WITHOUT_RANK or is_transposed or is_aligned:
            needs_rank.update(variables(op.inputs))
        for block in op.blocks:
            needs_rank.update(block.results, *(variables(nested.inputs) for nested in block.walk()))


def _visit(block: Block, computed_with: set[Var]) -> None:
    for op in reversed(block.ops):
        outputs = list(variables(op.outputs))
        if op.type in RANK_DEPENDS_ON_DATA:
            op.attrs["returned"] = [i for i, output in enumerate(outputs) if output not in computed_with]
        for nested in op.blocks:
            computed_with.update(_results_computed_with(op, nested, outputs, computed_with))
            _visit(nested, computed_with)
        takes_any_rank = op.type in _ANY_RANK and op.attrs.get("axis", -1) == -1
        if not takes_any_rank or not computed_with.isdisjoint(outputs):
            computed_with.update(variables(op.inputs))


def _results_computed_with(op: Op, block: Block, outputs: list[Var], computed_with: set[Var]) -> list[Var]:
    if op.type != "if":
        return block.results
    return [result for result, output in zip(block.results, outputs, strict=True) if output in computed_with]
