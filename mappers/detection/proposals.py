"""Region proposals, and their distribution over the levels of a feature pyramid."""

import math

from paddle2onnx_py import Helper, Trait, Value, Vector, mapper
from paddle2onnx_py.composites.greedy_nms import GreedyNms, greedy_nms
from paddle2onnx_py.helper.geometry import area, coordinates, corners, side_length
from paddle2onnx_py.helper.lod import count_by_image, counts_of, row_images, with_lod
from paddle2onnx_py.helper.selection import count_true, flatten_leading, top_k, where_true
from paddle2onnx_py.helper.sizes import reshape_to
from paddle2onnx_py.ir.dtypes import INT32

from .boxes import clip_to_image, decode

_MAX_GROWTH = math.log(1000 / 16)


@mapper("generate_proposals", "legacy_generate_proposals", traits=Trait.SORTS | Trait.ANY_SIZE)
def generate_proposals(
    g: Helper,
    scores: Value,
    deltas: Value,
    images: Value,
    anchors: Value,
    variances: Value,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool = True,
) -> tuple[Value, Value, Value]:
    every_score = g.Flatten(g.move_axis(scores, 1, 3), axis=1)
    scores, order = top_k(g, every_score, pre_nms_top_n or -1)
    deltas = reshape_to(g, g.move_axis(deltas, 1, 3), g.vector([g.dims(every_score), 4]))
    deltas = g.GatherElements(deltas, g.Expand(g.Unsqueeze(order, [2]), [1, 1, 4]), axis=1)
    anchors, variances = (g.Gather(g.Reshape(table, [-1, 4]), order) for table in (anchors, variances))
    boxes = clip_to_image(
        g, decode(g, anchors, deltas * variances, pixel_offset, _MAX_GROWTH), images, pixel_offset
    )
    is_large_enough = _is_large_enough(g, boxes, images, max(min_size, 1), pixel_offset)

    # An image with no box that is large enough gets a box of zeros.
    needs_placeholder = g.Unsqueeze(g.Equal(count_true(g, is_large_enough), 0), [1])
    is_large_enough = g.Concat(is_large_enough, needs_placeholder, axis=1)
    boxes, scores = g.Pad(boxes, [0, 0, 0, 0, 1, 0]), g.Pad(scores, [0, 0, 0, 1])

    if nms_thresh > 0:
        greedy = GreedyNms(nms_thresh, pixel_offset, eta, limit=post_nms_top_n or -1)
        candidates = g.Unsqueeze(g.Where(is_large_enough, scores, -math.inf), [1])
        kept = greedy_nms(g, boxes, candidates, greedy, is_regular=not pixel_offset)
    else:
        kept = where_true(g, is_large_enough)
    counts = count_by_image(g, kept / g.dim(scores, 1), g.dim(scores, 0))
    rois, probabilities = (
        g.Gather(flatten_leading(g, boxes, keep=1), kept),
        g.Gather(g.Flatten(scores, axis=2), kept),
    )
    return with_lod(g, rois, counts), with_lod(g, probabilities, counts), g.cast(counts, INT32)


def _is_large_enough(g: Helper, boxes: Value, images: Value, min_size: float, inclusive: bool) -> Value:
    """Whether each clipped box is large enough. Its center cannot be outside the image."""
    low, high = corners(g, boxes)
    size = side_length(low, high, inclusive)
    if g.op.type == "legacy_generate_proposals":  # measures boxes in the image as it was before resizing
        size = (high - low) / g.Unsqueeze(g.slice(images, 1, 2, 3), [1]) + 1
    return g.GreaterOrEqual(g.ReduceMin(size, [2], keepdims=0), min_size)


@mapper("distribute_fpn_proposals", traits=Trait.DISCONTINUOUS | Trait.ANY_SIZE)
def distribute_fpn_proposals(
    g: Helper,
    rois: Value,
    rois_num: Vector | None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
) -> tuple[list[Value], list[Value], Value]:
    counts = counts_of(g, rois, rois_num)
    rois = g.slice(rois, 0, 0, g.ReduceSum(counts, keepdims=1))
    images = row_images(g, counts, rois)
    ratios = g.Sqrt(area(g, coordinates(g, rois), pixel_offset)) / refer_scale + 1e-6
    bounds = [2.0 ** (level - refer_level) for level in range(min_level + 1, max_level + 1)]
    levels = g.Min(count_true(g, g.LessOrEqual([*bounds, math.inf], g.Unsqueeze(ratios, [1]))), len(bounds))

    members = [where_true(g, g.Equal(levels, level)) for level in range(len(bounds) + 1)]
    level_counts = [count_by_image(g, g.Gather(images, rows), g.dim(counts, 0)) for rows in members]
    parts = [with_lod(g, g.Gather(rois, rows), n) for rows, n in zip(members, level_counts, strict=True)]
    positions = g.cast(g.arange(g.dim(rois, 0)), INT32)
    restore = g.ScatterElements(positions, g.Concat(*members, axis=0), positions)
    return parts, [g.cast(n, INT32) for n in level_counts], g.Unsqueeze(restore, [1])


@mapper("collect_fpn_proposals", traits=Trait.SORTS)
def collect_fpn_proposals(
    g: Helper, rois: list[Value], scores: list[Value], rois_nums: list[Value] | None, *, post_nms_topn: int
) -> tuple[Value, Value]:
    """The limit is on the whole batch, and not on each image."""
    given = [g.vector(counts) for counts in rois_nums] if rois_nums else [None] * len(rois)
    counts = [counts_of(g, part, n) for part, n in zip(rois, given, strict=True)]
    images = g.Concat(*(row_images(g, n, part) for part, n in zip(rois, counts, strict=True)), axis=0)
    best = top_k(g, g.flatten(g.Concat(*scores, axis=0)), post_nms_topn)[1]
    images, order = top_k(g, g.Gather(images, best), largest=False)
    total = count_by_image(g, images, g.dim(counts[0], 0))
    return with_lod(g, g.Gather(g.Concat(*rois, axis=0), g.Gather(best, order)), total), g.cast(total, INT32)
