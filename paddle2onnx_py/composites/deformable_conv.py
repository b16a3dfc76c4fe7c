"""Deformable convolution: sample the input at each kernel position plus its offset, then convolve."""

import numpy as np

from paddle2onnx_py.composites import Composite
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.geometry import cell_points, image_size, move_outliers_outside
from paddle2onnx_py.helper.guards import may_be_nonfinite
from paddle2onnx_py.helper.sizes import reshape_to, static_size
from paddle2onnx_py.ir.graph import Value


@Composite
def deformable_conv(
    g: Helper,
    x: Value,
    offset: Value,
    weight: Value,
    mask: Value | None,
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
    deformable_groups: int,
    groups: int,
) -> Value:
    channels, height, width = (static_size(weight, axis) for axis in (1, 2, 3))
    taps, channels = height * width, channels * groups
    planes, size = g.dim(x, 0) * deformable_groups, g.dims(offset, 2)
    points = g.dim(offset, 2) * g.dim(offset, 3)

    # Points are (x, y), as GridSample wants them. Paddle's attributes and offsets are (y, x).
    kernel = np.indices((height, width)).reshape(2, taps, 1).T.swapaxes(0, 1) * dilations - paddings
    regular = g.Reshape(cell_points(g, offset, x.dtype) * strides[::-1], [-1, 2]) + kernel[..., ::-1]
    shifts = g.Gather(reshape_to(g, offset, g.vector([planes, taps, 2, points])), [1, 0], axis=2)
    grid = (g.move_axis(shifts, 2, 3) + (regular + 0.5)) * (2 / image_size(g, x, x.dtype)) - 1
    if may_be_nonfinite(g, offset):
        grid = move_outliers_outside(g, grid)

    filters = static_size(weight, 0)
    if filters < channels and groups == deformable_groups == 1 and set(strides) == {1} and weight.is_constant:
        # Both steps are linear, so each tap's filters can go first. Then fewer channels are sampled.
        by_tap = g.Reshape(g.Transpose(weight, perm=[2, 3, 0, 1]), [taps * filters, channels, 1, 1])
        images = g.Conv(x, by_tap, kernel_shape=[1, 1])
        images = reshape_to(g, images, g.vector([planes * taps, filters, g.dims(x, 2)]))
        samples = _sample(g, images, reshape_to(g, grid, g.vector([planes * taps, 1, points, 2])), mask)
        return g.ReduceSum(reshape_to(g, samples, g.vector([planes, taps, filters, size])), [1], keepdims=0)
    images = reshape_to(g, x, g.vector([planes, channels // deformable_groups, g.dims(x, 2)]))
    columns = reshape_to(g, _sample(g, images, grid, mask), g.vector([g.dim(x, 0), channels * taps, size]))
    return g.Conv(columns, g.Reshape(weight, [0, -1, 1, 1]), group=groups, kernel_shape=[1, 1])


def _sample(g: Helper, images: Value, grid: Value, mask: Value | None) -> Value:
    samples = g.GridSample(images, grid, mode="linear", padding_mode="zeros", align_corners=0)
    return (
        samples * reshape_to(g, mask, g.vector([g.dim(grid, 0), 1, g.dims(grid, 1, 3)])) if mask else samples
    )
