"""Paddle's quantization ops. They simulate integers in floats, and none of them reads its zero point."""

from collections.abc import Sequence

import numpy as np

from paddle2onnx_py import Helper, Trait, UnsupportedError, Value, mapper
from paddle2onnx_py.ir.dtypes import FLOAT32, INT8, Array
from paddle2onnx_py.ir.weights import CompressedWeight, ComputedWeight

from .common.quant_params import QuantParams, abs_max

_FLOAT8_QMAX = (448, 57344)


def _qmax(bit_length: int) -> int:
    return (1 << bit_length - 1) - 1


def _require_calibrated(is_test: bool) -> None:
    if not is_test:
        raise UnsupportedError("it was saved in training mode, in which every run changes its scale")


@mapper("quantize_linear", ignore=["bit_length", "qmin"], traits=Trait.QUANTIZES)
def quantize_linear(
    g: Helper,
    x: Value,
    scale: Value,
    *unused: Value | None,
    quant_axis: int = 0,
    qmax: int = 127,
    round_type: int = 0,
    is_test: bool = True,
    only_observer: bool = False,
) -> Value:
    if only_observer:
        return x
    _require_calibrated(is_test)
    if qmax in _FLOAT8_QMAX:
        raise UnsupportedError("it quantizes to 8-bit floats")
    return QuantParams(scale, qmax, None if quant_axis < 0 else quant_axis, round_type != 0).quantize(g, x)


@mapper("dequantize_linear", ignore=["bit_length", "qmin"], traits=Trait.QUANTIZES)
def dequantize_linear(
    g: Helper,
    x: Value,
    scale: Value,
    *unused: Value | None,
    quant_axis: int = 0,
    qmax: int = 127,
    round_type: int = 0,
    only_observer: bool = False,
) -> Value:
    if only_observer:
        return x
    return QuantParams(scale, qmax, None if quant_axis < 0 else quant_axis, round_type != 0).dequantize(g, x)


def _fake_quantize(g: Helper, x: Value, params: QuantParams) -> Value:
    quantized = params.quantize(g, x)
    return params.dequantize(g, quantized) if "dequantize" in g.op.type else quantized


@mapper(
    "fake_quantize_moving_average_abs_max",
    "fake_quantize_dequantize_moving_average_abs_max",
    "fake_quantize_range_abs_max",
    ignore=["moving_rate", "window_size"],
    traits=Trait.QUANTIZES,
)
def quantize_static(
    g: Helper,
    x: Value,
    scale: Value,
    *training_state: Value | None,
    bit_length: int = 8,
    round_type: int = 1,
    is_test: bool = False,
) -> Value:
    _require_calibrated(is_test)
    return _fake_quantize(g, x, QuantParams(scale, _qmax(bit_length), None, round_type != 0))


@mapper("fake_quantize_abs_max", "fake_quantize_dequantize_abs_max", traits=Trait.QUANTIZES)
def quantize_dynamic(g: Helper, x: Value, *, bit_length: int = 8, round_type: int = 1) -> tuple[Value, Value]:
    scale = abs_max(g, x, None)
    return _fake_quantize(g, x, QuantParams(scale, _qmax(bit_length), None, round_type != 0)), scale


@mapper(
    "fake_channel_wise_quantize_abs_max",
    "fake_channel_wise_quantize_dequantize_abs_max",
    traits=Trait.QUANTIZES,
)
def quantize_dynamic_per_channel(
    g: Helper,
    x: Value,
    *,
    bit_length: int = 8,
    round_type: int = 1,
    quant_axis: int = 0,
    is_test: bool = False,
) -> tuple[Value, Value]:
    if is_test and "dequantize" not in g.op.type:
        raise UnsupportedError("in test mode it takes its scales from whatever its own output held before")
    scales = abs_max(g, x, quant_axis)
    return _fake_quantize(g, x, QuantParams(scales, _qmax(bit_length), quant_axis, round_type != 0)), scales


@mapper("moving_average_abs_max_scale", ignore=["moving_rate"])
def observer(g: Helper, x: Value, *training_state: Value | None) -> Value:
    return x


@mapper("fake_dequantize_max_abs", "dequantize_abs_max", traits=Trait.QUANTIZES)
def dequantize_max_abs(g: Helper, x: Value, scale: Value, *, max_range: float) -> Value:
    return QuantParams(scale, max_range).dequantize(g, x)


@mapper("fake_channel_wise_dequantize_max_abs", traits=Trait.QUANTIZES)
def dequantize_per_channel(
    g: Helper,
    x: Value,
    scales: list[Value],
    *,
    quant_bits: Sequence[int] = (8,),
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
) -> Value:
    if len(scales) == 1:
        return QuantParams(scales[0], _qmax(quant_bits[0]), quant_axis).dequantize(g, x)
    weight_scale, input_scale = scales
    if weight_scale.is_constant and input_scale.is_constant:
        both = g.constant(weight_scale.array() * input_scale.array())
    else:
        both = weight_scale * input_scale
    return QuantParams(both, _qmax(quant_bits[0]) * _qmax(quant_bits[1]), x_num_col_dims).dequantize(g, x)


# By the bits of a weight and by whether it is for Volta GPUs: the axes in which Paddle stores the matrix,
# of which capitals belong to the input channels, their sizes, and their order in the plain matrix.
_INTERLEAVINGS = {
    (8, False): ("nAmBCD", {"m": 2, "B": 4, "C": 8, "D": 2}, "ABDCnm"),
    (4, False): ("nAmBCD", {"m": 4, "B": 2, "C": 8, "D": 4}, "ABDCnm"),
    (8, True): ("Anml", {"m": 2, "l": 2}, "Anlm"),
    (4, True): ("Anml", {"m": 2, "l": 4}, "Anlm"),
}


@mapper("weight_only_linear")
def weight_only_linear(
    g: Helper,
    x: Value,
    weight: Value,
    bias: Value | None,
    scales: Value,
    *,
    weight_dtype: str,
    arch: int = 80,
    group_size: int = -1,
) -> Value:
    """`weight` is laid out for a GPU's kernel, as `weight_quantize` gives it."""
    if weight_dtype not in ("int4", "int8") or arch not in (70, 75, 80, 86, 89, 90) or not weight.is_constant:
        raise UnsupportedError(
            f"it needs stored weights of int4 or int8, for an arch from 70 to 90, not {arch}"
        )
    bits, depth, width = int(weight_dtype[3:]), int(weight.dims[1]), int(scales.dims[-1])
    stored, sizes, plain = _INTERLEAVINGS[bits, arch == 70]
    sizes = {**sizes, "A": depth if arch == 70 else depth // 64, "n": -1}

    def unpack() -> Array:
        numbers = weight.array().view(np.uint8).reshape(-1, 1)
        numbers = numbers if bits == 8 else np.hstack([numbers & 15, numbers >> 4])
        matrix = np.einsum(f"{stored}->{plain}", numbers.reshape([sizes[axis] for axis in stored]))
        return np.asarray(matrix.astype(np.int16) - (1 << bits - 1), INT8)

    groups = 1 if group_size < 0 else depth // group_size
    matrix = CompressedWeight(
        ComputedWeight(INT8, (groups, depth // groups, width), unpack),
        scales.array().astype(FLOAT32).reshape(groups, 1, width),
    )
    y = g.MatMul(x, g.cast(g.Reshape(g.constant(matrix), [depth, width]), x.dtype))
    return y + bias if bias else y
