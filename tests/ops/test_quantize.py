"""Quantized models: Paddle's rounding and clipping, and the form that they take in ONNX."""

import numpy as np
import onnx
import paddle

from tests.harness import N, array, case, floats, legacy_op, table

F32 = "float32"
RANDOM = np.random.RandomState(0)
FILTER = RANDOM.uniform(-1, 1, (4, 3, 3, 3)).astype(F32)
FILTER[2] = 0  # a pruned channel, whose scale is 0
MATRIX = RANDOM.uniform(-1, 1, (64, 5)).astype(F32)
TIES = array([-300.0, -127.6, -2.5, -1.5, -0.5, 0.0, 0.5, 1.5, 2.5, 64.5, 126.5, 300.0])  # at a scale of 127
IMAGES = floats(N, 3, 5, 5)


def weight(values, dtype=F32):
    values = np.asarray(values, dtype)
    return paddle.static.create_parameter(
        values.shape, dtype, default_initializer=paddle.nn.initializer.Assign(values)
    )


def number(value):
    """Not a weight, which the harness would change for being the same throughout."""
    return paddle.full([1], value)


def linear(op_type, x, scale, zero_point=0, **attrs):
    inputs = {"X": x, "Scale": scale, "ZeroPoint": number(zero_point)}
    return legacy_op(op_type, inputs, {"Y": F32}, **{"quant_axis": -1} | attrs)


def pair(x, scale, **attrs):
    return linear("dequantize_linear", linear("quantize_linear", x, scale, **attrs), scale, **attrs)


def stored(op_type, x, scale, is_test=True, **attrs):
    outputs = {"Out": F32, "OutScale": F32}
    return legacy_op(op_type, {"X": x, "InScale": scale}, outputs, is_test=is_test, **attrs)[0]


def simulated(x, scale, bits=8, round_type=1):
    arguments = x, number(scale), None, None, 0.9, bits, True, round_type
    return paddle._C_ops.fake_quantize_dequantize_moving_average_abs_max(*arguments)[0]


def measured(op_type, x, **attrs):
    return legacy_op(op_type, {"X": x}, {"Out": F32, "OutScale": F32}, **attrs)


def trained_conv(x):
    filters, _ = measured("fake_channel_wise_quantize_dequantize_abs_max", weight(FILTER), quant_axis=0)
    x = stored("fake_quantize_dequantize_moving_average_abs_max", x, number(1.5))
    return paddle.nn.functional.conv2d(x, filters)


def conv_between_quantizers(x):
    return pair(paddle.nn.functional.relu(trained_conv(x)), number(4.0))


def exported_matmul(x):
    quantized = weight(np.rint(MATRIX * 127))
    matrix = linear("dequantize_linear", quantized, weight([1, 2, 3, 4, 5]), quant_axis=1)
    return pair(x, number(2.0)) @ matrix


def frozen_conv(x):
    scale = number(1.5)
    y = paddle.nn.functional.conv2d(
        stored("fake_quantize_range_abs_max", x, scale), weight(np.rint(FILTER * 127))
    )
    inputs = {"X": y, "Scales": [weight([1, 2, 3, 4]), scale]}
    return legacy_op("fake_channel_wise_dequantize_max_abs", inputs, quant_bits=[8, 8])


def frozen_matmul(x):
    """The scale is read back from the variable that the quantizer names as its output."""
    scale = weight([0.0])
    block = x.block
    quantized = block.create_var(name="quantized", dtype=F32)
    inputs, outputs = {"X": x, "InScale": scale}, {"Out": quantized, "OutScale": scale}
    block.append_op(
        type="fake_quantize_moving_average_abs_max", inputs=inputs, outputs=outputs, attrs={"is_test": True}
    )
    product = quantized @ weight(np.rint(MATRIX * 127))
    return legacy_op("fake_dequantize_max_abs", {"X": product, "Scale": scale}, max_range=20000.0)


def has_8_bit_weights(model):
    made_by = {output: node for node in model.graph.node for output in node.output}
    types = onnx.TensorProto.INT8, onnx.TensorProto.UINT8
    stored = {tensor.name for tensor in model.graph.initializer if tensor.data_type in types}
    (layer,) = (node for node in model.graph.node if node.op_type in ("Conv", "MatMul"))

    def skip_scaling(name):
        while name in made_by and made_by[name].op_type in ("Cast", "DequantizeLinear", "Mul"):
            name = made_by[name].input[0]
        return name

    x, filters = map(skip_scaling, layer.input)
    return made_by[x].op_type == "QuantizeLinear" and filters in stored


def legacy(name, model, *inputs, **options):
    return case(name, model, *inputs, legacy_only=True, **options)


CASES = [
    case("ties_away", lambda x: simulated(x, 127.0), TIES),
    case("ties_to_even", lambda x: simulated(x, 127.0, round_type=0), TIES),
    case("four_bits", lambda x: [simulated(x, 7.0, 4, round_type) for round_type in (0, 1)], TIES),
    case("sixteen_bits", lambda x: [simulated(x, 32767.0, 16, round_type) for round_type in (0, 1)], TIES),
    case("zero_scale", lambda x: simulated(x, 0.0), TIES),
    case(
        "after_relu",
        lambda x: simulated(paddle.nn.functional.relu(x), 1.3),
        IMAGES,
        inspect=lambda model: all(node.op_type != "Clip" for node in model.graph.node),
    ),
    case("four_bits_after_relu", lambda x: simulated(paddle.nn.functional.relu(x), 0.7, 4), IMAGES),
    legacy(
        "weight_ties",
        lambda x: x + stored("fake_quantize_range_abs_max", weight([-200, -2.5, 0.5, 1.5]), number(127.0)),
        floats(4),
    ),
    case("reshaped", lambda x: simulated(x, 1.3).reshape([-1, 15]) * 2, IMAGES),
    case("pooled", lambda x: paddle.nn.functional.max_pool2d(simulated(x, 1.3), 2) * 2, IMAGES),
    case("own_scale", lambda x: paddle._C_ops.fake_quantize_dequantize_abs_max(x, 8, 1), IMAGES),
    legacy("own_scale_levels", lambda x: measured("fake_quantize_abs_max", x, bit_length=6), IMAGES),
    legacy(
        "own_channel_scales",
        lambda x: measured("fake_channel_wise_quantize_dequantize_abs_max", x, quant_axis=1),
        IMAGES,
    ),
    legacy(
        "leftover_channel_scales",
        lambda x: measured("fake_channel_wise_quantize_abs_max", x),
        IMAGES,
        refused="test mode",
    ),
    legacy("linear_pair", lambda x: pair(x, number(127.0)), TIES),
    legacy("unread_zero_point", lambda x: pair(x, number(127.0), zero_point=9), TIES),
    legacy("linear_levels", lambda x: linear("quantize_linear", x, number(127.0), round_type=1), TIES),
    legacy("linear_channels", lambda x: pair(x, weight([0.5, 1, 3]), quant_axis=1), IMAGES),
    legacy("linear_observer", lambda x: pair(x, number(0.1), only_observer=True), IMAGES),
    legacy(
        "fractional_levels",
        lambda x: x + linear("dequantize_linear", weight([0.5, 200]), number(3.0)),
        floats(2),
    ),
    legacy("observer", lambda x: measured("moving_average_abs_max_scale", x, is_test=True)[0] * 2, IMAGES),
    legacy("trained_conv", trained_conv, IMAGES, inspect=has_8_bit_weights),
    legacy("conv_between_quantisers", conv_between_quantizers, IMAGES),
    legacy("exported_matmul", exported_matmul, floats(N, 64), inspect=has_8_bit_weights),
    legacy("frozen_conv", frozen_conv, IMAGES, inspect=has_8_bit_weights),
    legacy("frozen_matmul", frozen_matmul, floats(N, 64), inspect=has_8_bit_weights),
    legacy(
        "dequantize_channels",
        lambda x: legacy_op(
            "fake_channel_wise_dequantize_max_abs", {"X": x, "Scales": [weight([1, 2, 3])]}, quant_axis=1
        ),
        IMAGES,
    ),
    legacy(
        "dequantize_int8",
        lambda x: legacy_op(
            "dequantize_abs_max", {"X": x.astype("int8"), "Scale": number(3.0)}, {"Out": F32}, max_range=127.0
        ),
        floats(5, low=-99, high=99),
    ),
]
test_cases = table(CASES)
