"""Files that Paddle Inference has optimized, and the ops that its passes leave in them."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import inference, nn

import paddle2onnx_py
from tests.harness import N, PirFile, assert_same, case, floats, legacy_op, record, run_onnx, sequences, table

F32 = "float32"


class ConvolutionsAndAttention(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.Hardswish())
        self.conv, self.norm = nn.Conv2D(8, 8, 1), nn.BatchNorm2D(8)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu")

    def forward(self, x):
        x = self.stem(x)
        x = F.relu(self.norm(F.relu(self.conv(x) + x).tanh()))
        return self.encoder(x.flatten(2).transpose([0, 2, 1]))


@pytest.mark.parametrize("onednn", [False, True])
def test_a_file_that_paddle_has_optimized(onednn, tmp_path):
    recording = record(case("net", ConvolutionsAndAttention, floats(N, 3, 6, 6), jit=True), tmp_path)
    config = inference.Config(str(recording.program), str(tmp_path / "model.pdiparams"))
    config.disable_glog_info()
    (config.enable_mkldnn if onednn else config.disable_mkldnn)()
    config.enable_save_optim_model(True)
    inference.create_predictor(config)
    optimized = tmp_path / "_optimized.json"
    assert ("fused_conv2d" in optimized.read_text()) == onednn
    model = paddle2onnx_py.convert(optimized).model
    for feed, (expected,) in recording.runs:
        assert_same(run_onnx(model, feed)[0][0], expected, 1e-4)


def weight(*shape):
    return paddle.static.create_parameter(shape, F32)


def fused(op_type, inputs, scratch="", **attrs):
    outputs = legacy_op(op_type, inputs, {"Out": F32} | dict.fromkeys(scratch.split(), F32), **attrs)
    return outputs[0] if scratch else outputs


def row(name, model, *inputs, **options):
    return case(name, model, *inputs, legacy_only=True, clip_extra=False, **options)


ROWS = sequences(floats, 4, low=0)
CASES = [
    row(
        "repeated_fc_relu",
        lambda x: legacy_op(
            "fusion_repeated_fc_relu",
            {"X": x, "W": [weight(4, 5), weight(5, 3)], "Bias": [weight(1, 5), weight(1, 3)]},
            {"Out": F32, "ReluOut": [F32]},
        )[0],
        floats(N, 4),
    ),
    row(
        "squared_mat_sub",
        lambda x, y: fused(
            "fusion_squared_mat_sub", {"X": x, "Y": y}, "SquaredX SquaredY SquaredXY", scalar=0.5
        ),
        floats(N, 4),
        floats(4, 3),
    ),
    row(
        "seqconv_eltadd_relu",
        lambda x: fused(
            "fusion_seqconv_eltadd_relu",
            {"X": x, "Filter": weight(12, 3), "Bias": weight(1, 3)},
            "ColMat",
            contextLength=3,
            contextStart=-1,
        ),
        ROWS,
    ),
    row(
        "seqpool_concat", lambda x: fused("fusion_seqpool_concat", {"X": [x, x.exp()]}, pooltype="SQRT"), ROWS
    ),
    row(
        "seqpool_cvm_concat",
        lambda x, y: fused("fusion_seqpool_cvm_concat", {"X": [x, x.exp()], "CVM": y}),
        ROWS,
        floats(N, 2),
    ),
    row(
        "seqexpand_concat_fc",
        lambda x, y: fused(
            "fusion_seqexpand_concat_fc",
            {"X": [x, y], "FCWeight": weight(6, 3), "FCBias": weight(1, 3)},
            "FCOut",
            fc_activation="tanh",
        ),
        ROWS,
        sequences(floats, 2, lengths=((1, 1, 1), (1, 1))),
    ),
]
test_cases = table(CASES)

# Paddle runs the ops below only on a GPU, so they are compared with their definitions.

RANDOM = np.random.RandomState(0)


def noise(*shape):
    return RANDOM.standard_normal(shape).astype(F32)


def normalize(x, scale, bias):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(
        x.var(-1, keepdims=True) + np.float32(1e-5)
    ) * scale + bias


def run_op(folder, op_type, *operands, **attrs):
    """The first operand is an input. So is a list, and the others are weights."""
    pir, feed = PirFile(), {}

    def declare(name, x, is_input):
        if isinstance(x, list):
            return [declare(f"{name}_{i}", part, is_input) for i, part in enumerate(x)]
        feed[name] = x
        return (
            None if x is None else pir.input(name, x.shape, x.dtype.name) if is_input else pir.weight(name, x)
        )

    tensors = [declare(f"x{i}", x, i == 0) for i, x in enumerate(operands)]
    path = pir.save(folder / "m.json", pir.op(op_type, *tensors, result=((-1, -1, -1), F32), **attrs))
    return run_onnx(paddle2onnx_py.convert(path).model, feed)[0][0]


def test_multihead_matmul(tmp_path):
    x, weights, bias, mask = noise(2, 5, 6), noise(6, 3, 6) / 2, noise(3, 6), noise(2, 2, 5, 5)
    q, k, v = ((x @ weights[:, i] + bias[i]).reshape(2, 5, 2, 3) for i in range(3))
    scores = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k) / 2 + mask)
    expected = np.einsum("bhqk,bkhd->bqhd", scores / scores.sum(-1, keepdims=True), v).reshape(2, 5, 6)
    assert_same(
        run_op(tmp_path, "multihead_matmul", x, weights, bias, mask, alpha=0.5, head_number=2), expected
    )


def test_fused_layer_norms(tmp_path):
    x, y, matrix, scale, bias = noise(2, 3, 4), noise(2, 3, 4), noise(4, 4), noise(4), noise(4)
    assert_same(run_op(tmp_path, "skip_layernorm", x, y, scale, bias), normalize(x + y, scale, bias))
    attrs = {"x_num_col_dims": 2, "begin_norm_axis": 2, "activation_type": "relu"}
    got = run_op(tmp_path, "fused_fc_elementwise_layernorm", x, matrix, y, bias, scale, bias, **attrs)
    assert_same(got, normalize(np.maximum(x @ matrix + bias, 0) + y, scale, bias))
    ids, tables = [RANDOM.randint(5, size=(2, 3, 1), dtype="int64") for _ in "ab"], [noise(5, 4), noise(5, 4)]
    expected = normalize(tables[0][ids[0][..., 0]] + tables[1][ids[1][..., 0]], scale, bias)
    assert_same(run_op(tmp_path, "fused_embedding_eltwise_layernorm", ids, tables, bias, scale), expected)


@pytest.mark.parametrize(("bits", "arch"), [(8, 70), (8, 80), (4, 70), (4, 86)])
def test_weight_only_linear_reads_what_paddle_has_quantized(bits, arch, tmp_path):
    limit, x, bias = 2 ** (bits - 1) - 1, noise(1, 3, 128), noise(64)
    matrix = RANDOM.randint(-limit, limit + 1, (128, 64)) / 16
    matrix[0] = limit / 16  # so that quantization is exact
    packed, scales = paddle.nn.quant.weight_quantize(
        paddle.to_tensor(matrix, "float16"), f"weight_only_int{bits}", arch
    )
    operands = x, packed.numpy(), bias, scales.numpy().astype(F32)
    got = run_op(
        tmp_path, "weight_only_linear", *operands, weight_dtype=f"int{bits}", arch=arch, group_size=-1
    )
    assert_same(got, x @ matrix.astype(F32) + bias)


def test_top_p_sampling_draws_from_the_nucleus(tmp_path):
    pir, count = PirFile(), 4000
    operands = pir.input("x", (-1, 4)), pir.input("p", (-1, 1)), None, None
    model = paddle2onnx_py.convert(pir.save(tmp_path / "m.json", pir.op("top_p_sampling", *operands))).model
    x = np.tile(np.float32([0.125, 0.5, 0.125, 0.25]), (count, 1))
    ((scores,),) = run_onnx(model, {"x": x, "p": np.full((count, 1), 0.625, F32)})
    assert set(scores[:, 0]) == {0.5, 0.25} and (scores == 0.5).mean() == pytest.approx(0.8, abs=0.05)
