"""Convolutions and transposed convolutions."""

from paddle2onnx_py import Helper, UnsupportedError, Value, Vector, mapper
from paddle2onnx_py.helper.padding import same_pads
from paddle2onnx_py.ir.dims import Shape

from ..common.layout import channels_first, in_layout
from .window_padding import can_use_auto_pad, static_pads


def _kernel_shape(weight: Value) -> list[int] | None:
    """Optional in ONNX, but many of its consumers insist on it."""
    sizes = [size for size in weight.dims[2:] if isinstance(size, int)]
    return sizes if len(sizes) == weight.rank - 2 else None


def _pad_to_fit_kernel(
    sizes: Shape, kernel: Shape, strides: list[int], dilations: list[int], pads: list[int]
) -> list[int]:
    """Paddle rounds the output's size towards 0, so a kernel may overhang by less than a stride."""
    before, after = pads[: len(sizes)], pads[len(sizes) :]
    for axis, (size, length) in enumerate(zip(sizes, kernel, strict=True)):
        if isinstance(size, int) and isinstance(length, int):
            overhang = (length - 1) * dilations[axis] + 1 - (before[axis] + size + after[axis])
            after[axis] += overhang if 0 < overhang < strides[axis] else 0
    return before + after


@mapper("conv2d", "conv3d", "depthwise_conv2d")
def conv(
    g: Helper,
    x: Value,
    weight: Value,
    *,
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    data_format: str = "NCHW",
) -> Value:
    x, kernel, auto_pad = channels_first(g, x, data_format), weight.dims[2:], None
    rank = len(strides) + 2
    if padding_algorithm == "SAME":
        dilations = [1] * len(kernel)  # as Paddle does
    pads = static_pads(x.dims[2:], kernel, strides, paddings, padding_algorithm)
    if pads is not None:
        pads = _pad_to_fit_kernel(x.dims[2:], kernel, strides, dilations, pads)
    elif can_use_auto_pad(kernel, strides):
        auto_pad = "SAME_UPPER"
    else:
        before, after = same_pads(g, x, g.dims(weight, 2), strides)
        x = g.Pad(x, [0, 0, before, 0, 0, after])
    y = g.Conv(
        x,
        weight,
        kernel_shape=_kernel_shape(weight),
        strides=strides,
        pads=pads,
        auto_pad=auto_pad,
        dilations=dilations,
        group=groups,
    )
    return in_layout(g, g.refine_shape(y, [None] * rank), data_format)


@mapper("conv2d_transpose", "conv3d_transpose", "depthwise_conv2d_transpose")
def conv_transpose(
    g: Helper,
    x: Value,
    weight: Value,
    size: Vector | None,
    *,
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
    output_padding: list[int] | None = None,
    output_size: list[int] | None = None,
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    data_format: str = "NCHW",
) -> Value:
    x, rank = channels_first(g, x, data_format), len(strides)
    if padding_algorithm == "SAME":
        dilations = [1] * rank
    if size is None or size.shape == (0,):
        size = g.vector(output_size) if output_size else None

    def emit(pads: list[int] | None, extra: list[int] | None) -> Value:
        return g.ConvTranspose(
            x,
            weight,
            kernel_shape=_kernel_shape(weight),
            strides=strides,
            pads=pads,
            output_padding=extra if extra and any(extra) else None,
            dilations=dilations,
            group=groups,
        )

    pads = static_pads(x.dims[2:], weight.dims[2:], strides, paddings, padding_algorithm)
    if pads is not None and size is None:
        return in_layout(g, emit(pads, output_padding), data_format)

    kernel = g.dims(weight, 2)
    before, after = map(g.vector, (pads[:rank], pads[rank:])) if pads else same_pads(g, x, kernel, strides)
    smallest = (g.dims(x, 2) - 1) * strides + (kernel - 1) * dilations + 1 - before - after
    size = size or smallest + (output_padding or 0)
    if pads and (extra := size - smallest).is_constant:
        return in_layout(g, emit(pads, extra.array().tolist()), data_format)
    largest = emit(None, [stride - 1 for stride in strides])
    return in_layout(g, g.Slice(largest, before, before + size, list(range(2, 2 + rank))), data_format)


@mapper(
    "fused_conv2d_add_act", ignore=["exhaustive_search", "workspace_size_MB"], only={"split_channels": []}
)
def conv_add_activation(
    g: Helper,
    x: Value,
    weight: Value,
    bias: Value,
    residual: Value | None,
    *,
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    data_format: str = "NCHW",
    activation: str = "relu",
    fuse_alpha: float = 0.0,
) -> Value:
    if data_format != "NCHW" or activation not in (
        "identity",
        "leaky_relu",
        "relu",
        "sigmoid",
        "swish",
        "tanh",
    ):
        raise UnsupportedError(f"the layout {data_format} with the activation {activation} is not understood")
    window = {"strides": strides, "paddings": paddings, "dilations": dilations}
    y = conv(g, x, weight, padding_algorithm=padding_algorithm, groups=groups, data_format="NCHW", **window)
    y = y + g.Reshape(bias, [-1, 1, 1])
    y = y + residual if residual else y
    if activation in ("leaky_relu", "swish"):
        return y * g.Sigmoid(y) if activation == "swish" else g.LeakyRelu(y, alpha=fuse_alpha)
    return g.emit(activation.title(), y)
