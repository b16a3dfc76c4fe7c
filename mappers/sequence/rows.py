"""Ops that make sequences, or that move, repeat or drop their rows."""

from collections.abc import Sequence

import numpy as np

from paddle2onnx_py import Helper, Trait, UnsupportedError, Value, Vector, mapper
from paddle2onnx_py.helper.lod import counts_of, find_lod, row_images
from paddle2onnx_py.helper.selection import count_true, flatten_leading, where_true
from paddle2onnx_py.helper.sizes import reshape_to
from paddle2onnx_py.ir.dims import fresh
from paddle2onnx_py.ir.dtypes import INT64

from ..tensor.scatter import scatter_reduce
from .packed import Packed


@mapper("input_lengths", traits=Trait.INTERNAL)
def input_lengths(g: Helper, x: Value) -> Value:
    """An input that need not be fed. Its default stands for one sequence of all the rows."""
    if isinstance(x.dims[0], int):
        return g.dim(x, 0)
    g.optional_inputs.append(given := Value(INT64, (fresh(),), name=g.op.name, default=np.array([-1], INT64)))
    return g.Where(g.Less(given, 0), g.dim(x, 0), given)


@mapper("offsets_to_lengths", traits=Trait.INTERNAL)
def offsets_to_lengths(g: Helper, offsets: Vector) -> Value:
    return g.slice(offsets, 0, 1) - g.slice(offsets, 0, 0, -1)


@mapper("sequence_pad")
def sequence_pad(
    g: Helper, x: Value, fill: Value, lengths: Value | None, *, padded_length: int = -1
) -> tuple[Value, Value]:
    packed = Packed(g, lengths, x)
    return packed.pad(x, fill, None if padded_length < 0 else g.arange(padded_length)), packed.lengths


@mapper("sequence_unpad", traits=Trait.UNCHECKED)
def sequence_unpad(g: Helper, x: Value, lengths: Vector) -> tuple[Value, Value]:
    x = g.Unsqueeze(x, [2]) if x.rank == 2 else x
    is_real = g.Less(g.arange(g.dim(x, 1)), g.Unsqueeze(lengths, [1]))
    return g.Gather(flatten_leading(g, x, x.rank - 2), where_true(g, is_real)), lengths


@mapper("sequence_reverse")
def sequence_reverse(g: Helper, x: Value, lengths: Value | None) -> Value:
    return Packed(g, lengths, x).reverse(x)


@mapper("sequence_reshape")
def sequence_reshape(g: Helper, x: Value, lengths: Value | None, *, new_dim: int) -> tuple[Value, Value]:
    return g.Reshape(x, [-1, new_dim]), Packed(g, lengths, x).lengths * g.dim(x, 1) / new_dim


@mapper("sequence_slice", traits=Trait.UNCHECKED)
def sequence_slice(
    g: Helper, x: Value, offsets: Vector, sizes: Vector, lengths: Value | None
) -> tuple[Value, Value]:
    return _take_runs(g, x, Packed(g, lengths, x).starts + offsets, sizes), sizes


@mapper("sequence_concat")
def sequence_concat(g: Helper, xs: list[Value], lengths: list[Value]) -> tuple[Value, Value]:
    table = g.stack(lengths)  # [operand, sequence]
    starts = g.Reshape(g.CumSum(g.flatten(table), 0, exclusive=1), g.dims(table))
    runs = (g.flatten(g.Transpose(part, perm=[1, 0])) for part in (starts, table))
    return _take_runs(g, g.Concat(*xs, axis=0), *runs), g.ReduceSum(table, [0], keepdims=0)


@mapper("sequence_expand_as")
def sequence_expand_as(g: Helper, x: Value, y: Value, repeats: Value | None) -> tuple[Value, Value]:
    packed = Packed(g, repeats, y)
    return g.refine_shape(g.Gather(x, packed.owners), (y.dims[0], *x.dims[1:])), packed.lengths


@mapper("sequence_expand")
def sequence_expand(
    g: Helper, x: Value, y: Value, lengths: Value | None, repeats: Value | None, *, ref_level: int = -1
) -> tuple[Value, Value]:
    """Each sequence of `x`, or each row if it has no LoD, is repeated by the length of that of `y`."""
    if ref_level > 0:
        raise UnsupportedError("it reads a LoD of several levels")
    repeats = counts_of(g, y, repeats, batch=x)
    if not (lengths := lengths or find_lod(g, x)):
        return g.refine_shape(g.Gather(x, row_images(g, repeats, y)), (y.dims[0], *x.dims[1:])), repeats
    sources = Packed(g, repeats).owners
    repeated = g.Gather(lengths, sources)
    return _take_runs(g, x, g.Gather(Packed(g, lengths).starts, sources), repeated), repeated


@mapper("sequence_enumerate")
def sequence_enumerate(
    g: Helper, x: Value, lengths: Value | None, *, win_size: int, pad_value: int = 0
) -> Value:
    return Packed(g, lengths, x).neighbors(g.flatten(x), range(win_size), pad_value)


@mapper("sequence_erase", traits=Trait.DISCONTINUOUS)
def sequence_erase(
    g: Helper, x: Value, lengths: Value | None, *, tokens: Sequence[int]
) -> tuple[Value, Value]:
    matches = count_true(g, g.Equal(g.Reshape(x, [-1, 1]), g.constant(list(tokens), x.dtype)))
    return _keep_rows(g, x, g.Equal(matches, 0), Packed(g, lengths, x))


@mapper("sequence_scatter")
def sequence_scatter(g: Helper, x: Value, ids: Vector, updates: Value, lengths: Value | None) -> Value:
    positions = Packed(g, lengths).owners * g.dim(x, 1) + ids
    return reshape_to(g, scatter_reduce(g, g.flatten(x), positions, g.flatten(updates), 0, "add"), g.dims(x))


@mapper("ctc_align", traits=Trait.DISCONTINUOUS)
def ctc_align(
    g: Helper,
    x: Value,
    given: Vector | None,
    lengths: Value | None,
    *,
    blank: int = 0,
    merge_repeated: bool = True,
    padding_value: int = 0,
) -> tuple[Value, Value | None, Value]:
    """With `given` lengths, it takes and gives a padded batch."""
    packed = Packed(g, given or lengths, x)
    tokens = sequence_unpad(g, g.Flatten(x, axis=1), given)[0] if given else x
    is_kept = g.Not(g.Equal(g.flatten(tokens), blank))
    if merge_repeated:
        previous = g.flatten(packed.neighbors(g.flatten(tokens), range(-1, 0), -1))
        is_kept = g.And(is_kept, g.Not(g.Equal(g.flatten(tokens), previous)))
    kept, counts = _keep_rows(g, tokens, is_kept, packed)
    if given:
        padded = Packed(g, counts).pad(g.flatten(kept), padding_value, g.arange(g.dim(x, 1)))
        return reshape_to(g, padded, g.dims(x)), g.cast(g.Unsqueeze(counts, [1]), x.dtype), counts
    # If nothing is left, Paddle gives a single -1.
    return (
        g.slice(g.Concat(kept, g.constant([[-1]], x.dtype), axis=0), 0, 0, g.Max(g.dim(kept, 0), 1)),
        None,
        counts,
    )


@mapper("im2sequence", ignore=["out_stride"])
def im2sequence(
    g: Helper,
    x: Value,
    *,
    kernels: Sequence[int],
    strides: Sequence[int] = (1, 1),
    paddings: Sequence[int] = (0,) * 4,
) -> tuple[Value, Value]:
    """Each image is a sequence, and each patch a row."""
    patches = g.Pad(x, [0, 0, *paddings[:2], 0, 0, *paddings[2:]]) if any(paddings) else x
    for axis, kernel, stride in zip((2, 4), kernels, strides, strict=True):
        starts = g.Range(0, g.scalar(g.dim(patches, axis)) - (kernel - 1), stride)
        patches = g.Gather(patches, g.Unsqueeze(starts, [1]) + g.arange(kernel), axis=axis)
    rows = g.Reshape(
        g.Transpose(patches, perm=[0, 2, 4, 1, 3, 5]), [-1, g.dim(x, 1) * (kernels[0] * kernels[1])]
    )
    return rows, g.Expand(g.dim(patches, 2) * g.dim(patches, 4), g.dim(x, 0))


def _take_runs(g: Helper, x: Value, starts: Value, lengths: Value) -> Value:
    runs = Packed(g, lengths)
    return g.Gather(x, g.Gather(starts, runs.owners) + runs.positions)


def _keep_rows(g: Helper, x: Value, is_kept: Value, packed: Packed) -> tuple[Value, Value]:
    return g.Gather(x, where_true(g, is_kept)), g.ReduceSum(
        packed.pad(g.cast(is_kept, INT64)), [1], keepdims=0
    )
