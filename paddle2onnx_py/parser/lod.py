"""Make the LoD of Paddle 1's sequence models explicit.

Such a tensor holds the rows of all its sequences, one after another, and carries their offsets unseen. Here
the lengths become a variable: each sequence op gets them as its last operands, and an op that changes them
gives them as its last result. Any other op passes on those of its first operand that has some.
"""

from collections.abc import Mapping

import numpy as np

from paddle2onnx_py.ir.dtypes import INT32, INT64
from paddle2onnx_py.ir.program import LENGTHS_SUFFIX, Block, Op, Operand, Var, constant, prune, variables

# The operands whose lengths each op needs.
_READERS = {
    **dict.fromkeys(
        [
            *("crf_decoding", "ctc_align", "gru", "lstm", "row_conv", "sequence_concat", "sequence_conv"),
            *("sequence_enumerate", "sequence_erase", "sequence_pad", "sequence_pool", "sequence_reshape"),
            *("sequence_reverse", "sequence_slice", "sequence_softmax"),
        ],
        (0,),
    ),
    "sequence_expand": (0, 1),
    "sequence_expand_as": (1,),
    "sequence_scatter": (1,),
}
_WRITERS = {
    *("ctc_align", "im2sequence", "sequence_concat", "sequence_erase", "sequence_expand"),
    *("sequence_expand_as", "sequence_reshape", "sequence_slice", "sequence_unpad"),
}
_GIVE_NO_LOD = ("sequence_pad", "sequence_pool", "sequence_scatter", "shape", "shape64")
_PROJECTION = 3  # the operands of `gru` and `lstm` from here on are the weight and the bias of their input


def make_lod_explicit(main: Block, levels: Mapping[Var, int]) -> dict[Var, Var]:
    """`levels` has the declared LoD level of each input. Returns the lengths of those that need them."""
    if not any(op.type in _READERS or op.type in _WRITERS for op in main.walk()):
        return {}
    inputs = {x: _new_lengths(x.name + LENGTHS_SUFFIX) for x, level in levels.items() if level == 1}
    _Propagation(inputs, {x for x, level in levels.items() if level > 1}).visit(main)
    main.ops[:0] = [Op("input_lengths", [x], [y], name=y.name, saved_type="feed") for x, y in inputs.items()]
    prune(live := main.copy())
    read = {var for op in live.ops for var in op.reads()}
    return {x: lengths for x, lengths in inputs.items() if lengths in read}


def _new_lengths(name: str) -> Var:
    return Var(name, INT64, (None,))


class _Propagation:
    def __init__(self, lengths: Mapping[Var, Var], nested: set[Var]) -> None:
        self._lengths, self._nested = dict(lengths), nested
        self._producers: dict[Var, Op] = {}

    def visit(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        for op in ops:
            for nested in op.blocks:
                self.visit(nested)
            operands, results = list(variables(op.inputs)), list(variables(op.outputs))
            self._producers.update(dict.fromkeys(results, op))
            if not self._nested.isdisjoint(operands):
                self._nested.update(results)
                op.unparsed += ("a LoD of several levels",) * (op.type in _READERS)
            if lengths := self._visit_op(op, block):
                self._lengths.update(dict.fromkeys(results, lengths))
            block.ops.append(op)

    def _visit_op(self, op: Op, block: Block) -> Var | None:
        """The lengths of its results."""
        if op.is_custom or op.blocks:
            return None
        inherited = next((self._lengths[x] for x in variables(op.inputs) if x in self._lengths), None)
        op.inputs += [self._look_up(op.inputs[position]) for position in _READERS.get(op.type, ())]
        if op.type in ("gru", "lstm"):
            self._absorb_projection(op)
        if op.type == "lod_reset":
            return self._reset(op, block)
        if op.type in _WRITERS and (inherited or op.type not in _READERS):
            op.outputs.append(lengths := _new_lengths(f"{op.name}.lengths"))
            return lengths
        joins_rows = op.type == "concat" and _is_zero(op.inputs[1])
        return None if op.type in _GIVE_NO_LOD or joins_rows else inherited

    def _look_up(self, operand: Operand) -> Operand:
        found = [self._lengths[x] for x in variables([operand]) if x in self._lengths]
        if isinstance(operand, list):
            return found if len(found) == len(operand) else None
        return found[0] if found else None

    def _reset(self, op: Op, block: Block) -> Var | None:
        source = op.inputs[1]
        if isinstance(source, Var) and (source in self._lengths or source.dtype != INT32):
            return self._lengths.get(source)
        offsets, lengths = (
            source or constant(op.attrs.get("target_lod", [])),
            _new_lengths(f"{op.name}.lengths"),
        )
        block.ops.append(
            Op("offsets_to_lengths", [offsets], [lengths], name=lengths.name, saved_type=op.saved_type)
        )
        return lengths

    def _absorb_projection(self, op: Op) -> None:
        """These ops take an input that a dense layer has projected. ONNX's do that projection themselves."""
        bias: Operand = None
        last = self._producer(op)
        if last and last.type == "add" and last.attrs.get("axis", 1) in (1, -1):
            bias, last = last.inputs[1], self._producer(last) if _is_weight(last.inputs[1], rank=1) else None
        if not last or last.type != "matmul_with_flatten" or last.unparsed or op.inputs[_PROJECTION]:
            return
        if set(last.attrs.values()) <= {1} and _is_weight(last.inputs[1], rank=2):
            op.inputs[0], op.inputs[_PROJECTION : _PROJECTION + 2] = last.inputs[0], [last.inputs[1], bias]

    def _producer(self, op: Op) -> Op | None:
        """That of its first operand."""
        return self._producers.get(next(variables(op.inputs)))


def _is_weight(operand: Operand, rank: int) -> bool:
    return isinstance(operand, Var) and operand.data is not None and len(operand.shape or ()) == rank


def _is_zero(operand: Operand) -> bool:
    return isinstance(operand, Var) and isinstance(operand.data, np.ndarray) and not operand.data.any()
