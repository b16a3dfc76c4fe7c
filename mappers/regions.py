"""Pooling regions of interest to a fixed size."""

import numpy as np

from paddle2onnx_py.dtypes import FLOAT64, INT64
from paddle2onnx_py.graph import Value
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.operands import Vector
from paddle2onnx_py.registry import mapper

from .boxes import LAST_PIXEL, coordinates
from .ragged import counts_of, owners
from .ties import round_half_away


@mapper("roi_align")
def roi_align(
    g: Helper,
    x: Value,
    boxes: Value,
    boxes_num: Vector | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Value:
    pooled = g.RoiAlign(
        x,
        boxes,
        _images(g, x, boxes, boxes_num),
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
        output_height=pooled_height,
        output_width=pooled_width,
        sampling_ratio=max(sampling_ratio, 0),
        spatial_scale=spatial_scale,
    )
    pooled.shape = (boxes.dims[0], x.dims[1], pooled_height, pooled_width)
    return pooled


@mapper("roi_pool")
def roi_pool(
    g: Helper,
    x: Value,
    boxes: Value,
    boxes_num: Vector | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    images = g.Unsqueeze(g.cast(_images(g, x, boxes, boxes_num), boxes.dtype), [1])
    regions = g.Concat(images, boxes, axis=1)
    pooled = g.MaxRoiPool(x, regions, pooled_shape=[pooled_height, pooled_width], spatial_scale=spatial_scale)
    pooled.shape = (boxes.dims[0], x.dims[1], pooled_height, pooled_width)
    return pooled


@mapper("psroi_pool")
def psroi_pool(
    g: Helper,
    x: Value,
    boxes: Value,
    boxes_num: Vector | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    output_channels: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    """Each bin averages channels of its own, here by four look-ups in a table of running sums."""
    left, top, right, bottom = coordinates(g, (round_half_away(g, boxes) + LAST_PIXEL) * spatial_scale)
    first_row, end_row = (g.Unsqueeze(e, [2]) for e in _edges(g, top, bottom, pooled_height, g.dim(x, 2)))
    first_column, end_column = (
        g.Unsqueeze(e, [1]) for e in _edges(g, left, right, pooled_width, g.dim(x, 3))
    )

    bins = pooled_height * pooled_width
    sums = g.CumSum(g.CumSum(g.Pad(g.cast(x, FLOAT64), [0, 0, 1, 1, 0, 0, 0, 0]), 2), 3)
    table = g.Flatten(g.move_axis(g.Reshape(sums, [0, output_channels, -1]), 1, 2), axis=2)
    planes = g.Unsqueeze(_images(g, x, boxes, boxes_num), [1, 2]) * bins
    planes = planes + np.arange(bins).reshape(pooled_height, pooled_width)

    def strip(row: Value) -> Value:
        start = (planes * g.dim(sums, 2) + row) * g.dim(sums, 3)
        return g.Gather(table, start + end_column) - g.Gather(table, start + first_column)

    cells = g.cast(g.Max((end_row - first_row) * (end_column - first_column), 1), FLOAT64)
    means = (strip(end_row) - strip(first_row)) / g.Unsqueeze(cells, [3])
    return g.move_axis(g.cast(means, x.dtype), 3, 1)


def _edges(g: Helper, low: Value, high: Value, bins: int, size: Value) -> list[Value]:
    """Where each region's bins begin and end along one axis."""
    length = g.Unsqueeze(g.Max(high - low, 0.1) / bins, [1])
    begin, end = (length * np.arange(i, bins + i) + g.Unsqueeze(low, [1]) for i in (0, 1))
    limit = g.scalar(g.cast(size, low.dtype))
    return [g.cast(g.Clip(edge, 0, limit), INT64) for edge in (g.Floor(begin), g.Ceil(end))]


def _images(g: Helper, x: Value, boxes: Value, boxes_num: Value | None) -> Value:
    if x.dims[0] == 1:
        return g.full(g.dim(boxes, 0), 0, INT64)
    return owners(g, counts_of(g, boxes, boxes_num), boxes)
