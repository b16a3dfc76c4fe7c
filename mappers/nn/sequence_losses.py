"""Losses and distances over all the ways to align two padded sequences."""

import numpy as np

from paddle2onnx_py import Helper, Step, Trait, Value, mapper
from paddle2onnx_py.helper.sizes import merge_axes
from paddle2onnx_py.ir.dtypes import FLOAT32, INT64

_LOG_ZERO = -1e30  # finite, so that differences of it are not NaN


# The ignored attribute changes only the gradient.
@mapper("warpctc", ignore=["norm_by_times"], traits=Trait.UNCHECKED)
def ctc_loss(
    g: Helper, logits: Value, label: Value, logits_length: Value, labels_length: Value, *, blank: int = 0
) -> Value:
    """The states are the labels, with a blank around each. Labels that cannot fit in the time cost 0."""
    durations, counts = _as_column(g, logits_length), _as_column(g, labels_length)
    label = _fill_padding(g, label, counts, blank)
    pairs = merge_axes(g, g.stack([g.full(g.dims(label), blank, INT64), label], 2), 1, 3)
    states = g.Pad(pairs, [0, 0, 0, 1], blank)
    may_skip = g.Not(g.Equal(states, _shift(g, states, 2, blank)))
    floor = np.log(np.finfo(logits.dtype).tiny)  # Paddle lets no probability fall to 0
    log_probs, positions = g.Max(g.LogSoftmax(logits, axis=2), floor), g.arange(g.dim(states, 1))

    def advance(time: Value, scores: Value) -> Step:
        skipping = g.Where(may_skip, _shift(g, scores, 2), _LOG_ZERO)
        arriving = _log_sum_exp(g, scores, _shift(g, scores, 1), skipping)
        emitted = arriving + g.GatherElements(g.Gather(log_probs, time), states, axis=1)
        return Step([g.Where(g.Less(time, durations), emitted, scores)])

    start = _initial_scores(g, states, g.constant(0, logits.dtype), _LOG_ZERO)
    (scores,) = g.loop(advance, [start], g.ReduceMax(durations, keepdims=0))
    is_final = g.Equal((positions + 1) / 2, counts)
    total = g.ReduceLogSumExp(g.Where(is_final, scores, _LOG_ZERO), [1])
    return g.Where(g.Less(total, _LOG_ZERO / 2), 0, -total)


# The ignored attribute changes only the gradient.
@mapper("warprnnt", ignore=["fastemit_lambda"], traits=Trait.UNCHECKED)
def rnnt_loss(
    g: Helper, log_probs: Value, label: Value, input_lengths: Value, label_lengths: Value, *, blank: int = 0
) -> Value:
    """`log_probs` is [batch, time, labels emitted, class]. Like Paddle on a CPU, this applies no softmax.

    Each iteration fills one antidiagonal of the lattice of times and labels emitted.
    """
    durations, counts = _as_column(g, input_lengths), _as_column(g, label_lengths)
    emitted = g.arange(g.dim(log_probs, 2))
    following = g.Pad(_fill_padding(g, label, counts, blank), [0, 0, 0, 1], blank)
    classes = g.Expand(g.Unsqueeze(following, [1, 3]), [g.dims(log_probs, 0, 3), 1])
    blank_logs, label_logs = (
        g.Gather(log_probs, blank, axis=3),
        g.Squeeze(g.GatherElements(log_probs, classes, axis=3), [3]),
    )

    def advance(iteration: Value, scores: Value) -> Step:
        times = iteration - emitted
        is_inside = g.And(g.Greater(times, -1), g.Less(times, durations))
        rows = g.Unsqueeze(g.Where(is_inside, times, 0), [1])
        by_blank, by_label = (
            g.Where(is_inside, scores + g.Squeeze(g.GatherElements(moves, rows, axis=1), [1]), _LOG_ZERO)
            for moves in (blank_logs, label_logs)
        )
        arriving = _log_sum_exp(g, by_blank, _shift(g, by_label, 1))
        return Step([g.Where(g.Less(iteration, durations + counts), arriving, scores)])

    start = _initial_scores(g, following, g.constant(0, log_probs.dtype), _LOG_ZERO)
    (scores,) = g.loop(advance, [start], g.ReduceMax(durations + counts, keepdims=0))
    return -g.flatten(g.GatherElements(scores, counts, axis=1))


@mapper("edit_distance")
def edit_distance(
    g: Helper,
    hypotheses: Value,
    references: Value,
    hypothesis_lengths: Value,
    reference_lengths: Value,
    *,
    normalized: bool = False,
) -> tuple[Value, Value]:
    """Each iteration fills one antidiagonal of the distances between prefixes, from the two before it."""
    counts = _as_column(g, reference_lengths)
    iterations = _as_column(g, hypothesis_lengths) + counts
    hypotheses, references = (g.Pad(x, [0, 1, 0, 0]) for x in (hypotheses, references))
    positions = g.arange(g.dim(references, 1))

    def advance(iteration: Value, older: Value, newer: Value) -> Step:
        opposite = g.Gather(hypotheses, g.Mod(iteration + 1 - positions, g.dim(hypotheses, 1)), axis=1)
        replacing = _shift(g, older, 1, float("inf")) + g.cast(g.Not(g.Equal(opposite, references)), FLOAT32)
        best = g.Min(g.Min(newer, _shift(g, newer, 1, float("inf"))) + 1, replacing)
        return Step([newer, g.Where(g.Less(iteration, iterations), best, newer)])

    start = _initial_scores(g, references, g.constant(0.0), float("inf"))
    _, last = g.loop(advance, [start + float("inf"), start], g.ReduceMax(iterations, keepdims=0))
    distances = g.GatherElements(last, counts, axis=1)
    return g.dim(references, 0), distances / g.cast(counts, FLOAT32) if normalized else distances


def _as_column(g: Helper, lengths: Value) -> Value:
    return g.Unsqueeze(g.vector(lengths), [1])


def _fill_padding(g: Helper, label: Value, counts: Value, fill: int) -> Value:
    return g.Where(g.Less(g.arange(g.dim(label, 1)), counts), g.cast(label, INT64), fill)


def _initial_scores(g: Helper, like: Value, first: Value, others: float) -> Value:
    return g.Expand(g.Where(g.Equal(g.arange(g.dim(like, 1)), 0), first, others), g.dims(like))


def _shift(g: Helper, x: Value, by: int, fill: float = _LOG_ZERO) -> Value:
    return g.slice(g.Pad(x, [0, by, 0, 0], fill), 1, 0, -by)


def _log_sum_exp(g: Helper, *log_probs: Value) -> Value:
    return g.ReduceLogSumExp(g.stack(log_probs), [0], keepdims=0)
