"""Reading the elements that indices or a mask choose."""

from paddle2onnx_py import Helper, Trait, Value, Vector, mapper
from paddle2onnx_py.ir.dtypes import BOOL, INT64

from ..common.dynamic_axis import dispatch_on_axis
from .shape import broadcast_tensors


@mapper("gather", traits=Trait.GATHERS)
def gather(g: Helper, x: Value, index: Value, axis: Vector | None) -> Value:
    if index.rank == 2:
        index = g.flatten(index)  # a column
    return dispatch_on_axis(g, x, axis or g.vector([0]), lambda along: [g.Gather(x, index, axis=along)])[0]


@mapper("index_select", traits=Trait.GATHERS)
def index_select(g: Helper, x: Value, index: Value, *, axis: int = 0) -> Value:
    return g.Gather(x, g.flatten(index), axis=axis)


@mapper("gather_nd", traits=Trait.GATHERS)
def gather_nd(g: Helper, x: Value, index: Value) -> Value:
    if index.dims[-1] == 0:
        return g.Expand(x, g.vector([g.dims(index, 0, -1), g.dims(x)]))
    return g.GatherND(x, g.cast(index, INT64))


@mapper("take_along_axis", traits=Trait.GATHERS)
def take_along_axis(g: Helper, x: Value, indices: Value, *, axis: int) -> Value:
    return g.GatherElements(x, indices, axis=axis)


@mapper("index_sample", traits=Trait.GATHERS)
def index_sample(g: Helper, x: Value, index: Value) -> Value:
    return g.GatherElements(x, index, axis=1)


@mapper("masked_select", traits=Trait.ANY_SIZE)
def masked_select(g: Helper, x: Value, mask: Value) -> Value:
    x, mask = broadcast_tensors(g, [x, mask])
    return g.Compress(g.flatten(x), g.flatten(mask), axis=0)


@mapper("nonzero", traits=Trait.DISCONTINUOUS | Trait.ANY_SIZE)
def nonzero(g: Helper, condition: Value) -> Value:
    return g.Transpose(g.NonZero(g.cast(condition, BOOL)), perm=[1, 0])


@mapper("multiplex")
def multiplex(g: Helper, inputs: list[Value], index: Value) -> Value:
    rows = g.Unsqueeze(g.arange(g.dim(index, 0)), [1])
    return g.GatherND(g.stack(inputs), g.Concat(g.cast(index, INT64), rows, axis=1))


@mapper("embedding", "embedding_with_scaled_gradient", ignore=["sparse"])
def embedding(g: Helper, x: Value, weight: Value, *, padding_idx: int = -1) -> Value:
    ids = x if x.dtype.itemsize >= 4 else g.cast(x, INT64)
    rows = g.Gather(weight, ids, axis=0)
    if padding_idx == -1:
        return rows
    return g.Where(g.Unsqueeze(g.Equal(ids, padding_idx), [-1]), 0, rows)
