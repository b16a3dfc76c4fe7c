"""Reductions over segments, and message passing along a graph's edges."""

from paddle2onnx_py import Helper, Trait, Value, Vector, mapper
from paddle2onnx_py.helper.sizes import align_to_axis
from paddle2onnx_py.ir.dtypes import INT64

from ..tensor.scatter import count_indices, expand_index, scatter_reduce
from ..tensor.shape import repeat_indices

_MESSAGES = {"ADD": "Add", "MUL": "Mul"}
_REDUCTIONS = {"SUM": "add", "MEAN": "add", "MAX": "max", "MIN": "min"}


@mapper("segment_pool", traits=Trait.NEEDS_SORTED)
def segment_pool(g: Helper, x: Value, segment_ids: Value, *, pooltype: str = "SUM") -> Value:
    ids = g.vector(segment_ids)
    count = g.Gather(g.vector([-1, ids]), [-1]) + 1  # the ids are sorted, and there may be none
    return reduce_segments(g, x, ids, count, pooltype)


@mapper("send_u_recv")
def send_u_recv(
    g: Helper, x: Value, src_index: Vector, dst_index: Vector, out_size: Vector, *, reduce_op: str = "SUM"
) -> Value:
    return reduce_segments(g, g.Gather(x, src_index), dst_index, _node_count(g, x, out_size), reduce_op)


@mapper("send_ue_recv")
def send_ue_recv(
    g: Helper,
    x: Value,
    y: Value,
    src_index: Vector,
    dst_index: Vector,
    out_size: Vector,
    *,
    message_op: str = "ADD",
    reduce_op: str = "SUM",
) -> Value:
    messages = compute_messages(g, g.Gather(x, src_index), y, message_op)
    return reduce_segments(g, messages, dst_index, _node_count(g, x, out_size), reduce_op)


@mapper("send_uv")
def send_uv(
    g: Helper, x: Value, y: Value, src_index: Vector, dst_index: Vector, *, message_op: str = "ADD"
) -> Value:
    return compute_messages(g, g.Gather(x, src_index), g.Gather(y, dst_index), message_op)


@mapper("reindex_graph", traits=Trait.UNCHECKED)
def reindex_graph(
    g: Helper, x: Value, neighbors: Value, count: Vector, table_value: Value | None, table_index: Value | None
) -> tuple[Value, Value, Value]:  # the tables are scratch space for a GPU
    node_ids = g.Concat(g.flatten(x), g.flatten(neighbors), axis=0)
    nodes, _, new_ids = g.emit_many("Unique", 3, g.cast(node_ids, INT64), sorted=0)
    owners = g.Mod(repeat_indices(g, count), g.dim(x, 0))  # each kind of edge has counts of its own
    sources, targets = g.slice(new_ids, 0, g.dim(x, 0)), g.Gather(new_ids, owners)
    return g.cast(sources, x.dtype), g.cast(targets, x.dtype), g.cast(nodes, x.dtype)


def _node_count(g: Helper, x: Value, out_size: Value) -> Value:
    if out_size.is_constant:
        return out_size if out_size.array()[0] > 0 else g.dim(x, 0)
    return g.Where(g.Greater(out_size, 0), out_size, g.dim(x, 0))


def compute_messages(g: Helper, x: Value, y: Value, message_op: str) -> Value:
    return g.emit(_MESSAGES[message_op], *align_messages(g, x, y))


def align_messages(g: Helper, x: Value, y: Value) -> list[Value]:
    """The first axis counts the edges, and those after it broadcast."""
    rank = max(x.rank, y.rank, 2)
    return [g.Unsqueeze(part, list(range(1, 1 + rank - part.rank))) for part in (x, y)]


def reduce_segments(g: Helper, rows: Value, ids: Value, count: Value, reduce_op: str) -> Value:
    """Reduce the rows that share an id. An id that no row has gets zeros."""
    reduction = _REDUCTIONS[reduce_op]
    zeros = g.full([count, g.dims(rows, 1)], 0, rows.dtype)
    pooled = scatter_reduce(
        g, zeros, expand_index(g, ids, rows), rows, 0, reduction, include_self=reduction == "add"
    )
    if reduce_op != "MEAN":
        return pooled
    return pooled / align_to_axis(g, g.cast(g.Max(count_indices(g, ids, count), 1), rows.dtype), 0, rows.rank)
