"""Viterbi decoding, and the backtracking of a beam search."""

from paddle2onnx_py import Helper, Step, Trait, Value, mapper
from paddle2onnx_py.ir.dtypes import INT64

from ..sequence.packed import Packed


@mapper("gather_tree")
def gather_tree(g: Helper, ids: Value, parents: Value) -> Value:
    beams = g.Expand(g.arange(g.dim(ids, 2)), g.dims(ids, 1))
    return g.refine_shape(
        g.GatherElements(ids, _backtrack(g, g.cast(parents, INT64), beams), axis=2), ids.dims
    )


@mapper("viterbi_decode", traits=Trait.DISCONTINUOUS)
def viterbi_decode(
    g: Helper, potentials: Value, transitions: Value, lengths: Value, *, include_bos_eos_tag: bool = True
) -> tuple[Value, Value]:
    start, stop = (
        (g.Gather(transitions, -1), g.Gather(transitions, -2)) if include_bos_eos_tag else (None, None)
    )
    steps = g.ReduceMax(lengths, keepdims=0)
    return _viterbi(g, potentials, transitions, start, stop, lengths, steps)


@mapper("crf_decoding", traits=Trait.DISCONTINUOUS | Trait.ANY_SIZE)
def crf_decoding(
    g: Helper,
    emission: Value,
    transition: Value,
    label: Value | None,
    length: Value | None,
    lengths: Value | None,
) -> Value:
    """With labels, the result tells where the path agrees with them. Without `length`, it takes a LoD."""
    if length is None:
        packed = Packed(g, lengths, emission)
        padded = crf_decoding(
            g, packed.pad(emission), transition, label and packed.pad(label), packed.lengths, None
        )
        return g.Unsqueeze(packed.unpad(padded), [1])
    start, stop, between = g.Gather(transition, 0), g.Gather(transition, 1), g.slice(transition, 0, 2)
    steps = g.scalar(g.dim(emission, 1))
    path = _viterbi(g, emission, between, start, stop, length, steps)[1]
    if label is None:
        return path
    is_inside = g.Less(g.arange(steps), g.Reshape(length, [-1, 1]))
    return g.cast(g.And(g.Equal(path, g.Reshape(label, g.dims(path))), is_inside), INT64)


def _viterbi(
    g: Helper,
    potentials: Value,
    transitions: Value,
    start: Value | None,
    stop: Value | None,
    lengths: Value,
    steps: Value,
) -> tuple[Value, Value]:
    """The score of each sequence's best path, and its tags, which are 0 past the sequence's end."""
    lengths, tags = g.Reshape(lengths, [-1, 1]), g.arange(g.dim(potentials, 2))

    def advance(time: Value, scores: Value) -> Step:
        moves = g.Unsqueeze(scores, [2]) + transitions
        is_move = g.And(g.Greater(time, 0), g.Less(time, lengths))
        best = g.ReduceMax(moves, [1], keepdims=0) + g.Gather(potentials, time, axis=1)
        backpointers = g.Where(is_move, g.ArgMax(moves, axis=1, keepdims=0), tags)
        return Step([g.Where(is_move, best, scores)], [backpointers])

    first = g.Gather(potentials, 0, axis=1)
    scores, backpointers = g.loop(advance, [first if start is None else first + start], steps)
    if stop is not None:
        scores = g.Where(g.Greater(lengths, 0), scores + stop, scores)
    path = g.Transpose(g.Squeeze(_backtrack(g, backpointers, g.ArgMax(scores, axis=1)), [2]), perm=[1, 0])
    return g.ReduceMax(scores, [1], keepdims=0), g.Where(g.Less(g.arange(steps), lengths), path, 0)


def _backtrack(g: Helper, backpointers: Value, last: Value) -> Value:
    """Where paths that end at `last` were at each time. `backpointers` is [time, batch, state]."""

    def step_back(iteration: Value, states: Value) -> Step:
        return Step([g.GatherElements(g.Gather(backpointers, -1 - iteration), states, axis=1)], [states])

    states = g.loop(step_back, [last], g.scalar(g.dim(backpointers, 0)))[1]
    states = g.Reshape(states, [g.dim(backpointers, 0), g.dims(last)], allowzero=1)  # for zero steps
    return g.slice(states, 0, -1, -(2**63), -1)
