"""Ops that move pixels between the axes of an image."""

from paddle2onnx_py.dtypes import FLOAT32, INT64
from paddle2onnx_py.graph import Value
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.registry import mapper

from .layout import channels_first, in_layout


@mapper("pixel_shuffle")
def pixel_shuffle(g: Helper, x: Value, *, upscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    y = g.DepthToSpace(channels_first(g, x, data_format), blocksize=upscale_factor, mode="CRD")
    return in_layout(g, y, data_format)


@mapper("pixel_unshuffle")
def pixel_unshuffle(g: Helper, x: Value, *, downscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    x, factor = channels_first(g, x, data_format), downscale_factor
    height, width = g.dim(x, 2) / factor, g.dim(x, 3) / factor
    blocks = g.Transpose(g.Reshape(x, [0, 0, height, factor, width, factor]), perm=[0, 1, 3, 5, 2, 4])
    return in_layout(g, g.Reshape(blocks, [0, g.dim(x, 1) * factor**2, height, width]), data_format)


@mapper("channel_shuffle")
def channel_shuffle(g: Helper, x: Value, *, groups: int, data_format: str = "NCHW") -> Value:
    x = channels_first(g, x, data_format)
    shuffled = g.move_axis(g.Reshape(x, [0, groups, g.dim(x, 1) / groups, g.dims(x, 2)]), 1, 2)
    return in_layout(g, g.Reshape(shuffled, [0, g.dims(x, 1)]), data_format)


@mapper("temporal_shift")
def temporal_shift(
    g: Helper, x: Value, *, seg_num: int, shift_ratio: float = 0.25, data_format: str = "NCHW"
) -> Value:
    """A share of the channels comes from the frame before, and another from the frame after."""
    x = channels_first(g, x, data_format)
    first, second = (g.cast(g.cast(g.dim(x, 1) * n, FLOAT32) * shift_ratio, INT64) for n in (1, 2))
    clips = g.Reshape(x, [-1, seg_num, g.dims(x, 1)])

    def delayed(frames: Value, by: int) -> Value:
        padded = g.Pad(frames, [0, 1, 0, 0, 0] * 2)
        return g.slice(padded, 1, 1 - by, 1 - by + seg_num)

    past, future = delayed(g.slice(clips, 2, 0, first), 1), delayed(g.slice(clips, 2, first, second), -1)
    shifted = g.Concat(past, future, g.slice(clips, 2, second), axis=2)
    return in_layout(g, g.Reshape(shifted, g.dims(x)), data_format)


@mapper("unfold")
def unfold(
    g: Helper,
    x: Value,
    *,
    kernel_sizes: list[int],
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
) -> Value:
    patches = g.Pad(x, [0, 0, *paddings[:2], 0, 0, *paddings[2:]]) if any(paddings) else x
    for i in (1, 0):
        reach = dilations[i] * (kernel_sizes[i] - 1) + 1
        count = (g.dim(x, i + 2) + (paddings[i] + paddings[i + 2] - reach)) / strides[i] + 1
        offsets = g.Unsqueeze(g.arange(kernel_sizes[i]) * dilations[i], [1])
        patches = g.Gather(patches, offsets + g.arange(count) * strides[i], axis=i + 2)
    patches = g.move_axis(patches, 4, 3)
    return g.Reshape(patches, [0, g.ReduceProd(g.dims(patches, 1, 4)), g.ReduceProd(g.dims(patches, 4))])


@mapper("fold")
def fold(
    g: Helper,
    x: Value,
    *,
    output_sizes: list[int],
    kernel_sizes: list[int],
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
) -> Value:
    return g.Col2Im(x, output_sizes, kernel_sizes, strides=strides, pads=paddings, dilations=dilations)
