"""Paddle 1's sequence and recommendation ops, as Paddle 2.6.2 ran them on batches of several sequences."""

import numpy as np
import onnxruntime
import paddle
import pytest
from paddle.static import nn

import paddle2onnx_py
from tests.harness import (
    N,
    archive,
    array,
    assert_same,
    case,
    floats,
    ints,
    legacy_op,
    run_onnx,
    sequences,
    table,
)
from tests.harness.inputs import Axis

ROWS, WIDE, TOKENS = sequences(floats, 4), sequences(floats, 12), sequences(ints, 1, high=4)
OTHER, WITH_EMPTY = (sequences(floats, 4, lengths=x) for x in (((1, 2, 2), (3, 1)), ((2, 0, 3), (0, 4))))
F32, I64 = "float32", "int64"


def weight(*shape):
    return paddle.static.create_parameter(
        shape, F32, default_initializer=paddle.nn.initializer.Uniform(-0.6, 0.6)
    )


def with_sum(x):
    """The sum of each sequence shows that the lengths are right too."""
    x.desc.set_lod_level(1)
    return x, nn.sequence_pool(x.astype(F32), "sum")


def lstm(x, *initial, **attrs):
    bias = weight(1, 21 if attrs.get("use_peepholes", True) else 12)
    inputs = {"Input": x, "Weight": weight(3, 12), "Bias": bias} | dict(
        zip(("H0", "C0"), initial, strict=False)
    )
    outputs = dict.fromkeys(["Hidden", "Cell", "BatchGate", "BatchCellPreAct"], F32)
    return legacy_op("lstm", inputs, outputs, **attrs)[:2]


def gru(x, *initial, **attrs):
    inputs = {"Input": x, "Weight": weight(4, 12), "Bias": weight(1, 12)} | (
        {"H0": initial[0]} if initial else {}
    )
    outputs = dict.fromkeys(["Hidden", "BatchGate", "BatchResetHiddenPrev", "BatchHidden"], F32)
    return legacy_op("gru", inputs, outputs, **attrs)[0]


def fusion_gru(x, **attrs):
    inputs = {"X": x, "WeightX": weight(4, 9), "WeightH": weight(3, 9), "Bias": weight(1, 9)}
    outputs = dict.fromkeys(["Hidden", "XX", "ReorderedH0", "BatchedInput", "BatchedOut"], F32)
    return legacy_op("fusion_gru", inputs, outputs, **attrs)[0]


def fusion_lstm(x, **attrs):
    inputs = {"X": x, "WeightX": weight(4, 12), "WeightH": weight(3, 12), "Bias": weight(1, 21)}
    names = "Hidden Cell XX BatchedInput BatchedHidden BatchedCell ReorderedH0 ReorderedC0 CheckedCell"
    return legacy_op("fusion_lstm", inputs, dict.fromkeys(names.split(), F32), **attrs)[:2]


def dense(x, width):
    product = legacy_op("mul", {"X": x, "Y": weight(x.shape[1], width)})
    return legacy_op("elementwise_add", {"X": product, "Y": weight(width)}, axis=1)


def tagger(ids):
    words = legacy_op("lookup_table", {"Ids": ids, "W": weight(4, 5)}, {"Out": F32})
    both = paddle.concat([gru(dense(words, 12), is_reverse=flag) for flag in (False, True)], axis=1)
    scores = dense(both, 3)
    return scores, legacy_op(
        "crf_decoding", {"Emission": scores, "Transition": weight(5, 3)}, {"ViterbiPath": I64}
    )


def ctc_align(x, **attrs):
    return legacy_op("ctc_align", {"Input": x}, {"Output": I64}, **attrs)


def data_norm(x, **attrs):
    names = ("BatchSize", "BatchSum", "BatchSquareSum", *(("scale_w", "bias") if attrs else ()))
    inputs = {"X": x} | {name: weight(4).abs() + 0.5 for name in names}
    return legacy_op("data_norm", inputs, dict.fromkeys(["Y", "Means", "Scales"], F32), **attrs)[0]


def row(name, model, *inputs, **options):
    return case(name, model, *inputs, legacy_only=True, clip_extra=False, **options)


POOLS = ("sum", "average", "sqrt", "max", "first", "last")
STATE3, STATE4 = floats(N, 3), floats(N, 4)
CASES = [
    row("pool", lambda x: [nn.sequence_pool(x, kind) for kind in POOLS], ROWS),
    row("pool_empty", lambda x: [nn.sequence_pool(x, kind, pad_value=7.0) for kind in POOLS], WITH_EMPTY),
    row("softmax", lambda x: with_sum(nn.sequence_softmax(x)), sequences(floats, 1)),
    row("conv", lambda x: with_sum(nn.sequence_conv(x, 5, 3, act="tanh")), ROWS),
    row("conv_ahead", lambda x: nn.sequence_conv(x, 2, 4, padding_start=1), ROWS),
    row("row_conv", lambda x: nn.row_conv(x, 2), ROWS),
    row("row_conv_padded", lambda x: nn.row_conv(x, 2), floats(N, 5, 4)),
    row("reverse", lambda x: with_sum(nn.sequence_reverse(x)), ROWS),
    row("reshape", lambda x: with_sum(nn.sequence_reshape(x, 2)), ROWS),
    row("concat", lambda x, y: with_sum(nn.sequence_concat([x, y, x])), ROWS, OTHER),
    row("pad", lambda x: nn.sequence_pad(x, paddle.full([1], -1.0)), ROWS),
    row("pad_to_7", lambda x: nn.sequence_pad(x, weight(4), maxlen=7), ROWS),
    row("unpad", lambda x, n: with_sum(nn.sequence_unpad(x, n)), floats(N, 5, 2), ints(N, low=1, high=6)),
    row(
        "slice",
        lambda x, start, size: with_sum(nn.sequence_slice(x, start, size)),
        ROWS,
        array([[1], [0], [1]], [[0], [2]]),
        array([[2], [1], [2]], [[1], [3]]),
    ),
    row("expand_rows", lambda x, y: nn.sequence_expand(x, y), STATE3, ROWS),
    row("expand_sequences", lambda x, y: with_sum(nn.sequence_expand(x, y)), ROWS, OTHER),
    row("expand_as", lambda x, y: with_sum(nn.sequence_expand_as(x, y)), STATE3, ROWS),
    row("enumerate", lambda x: nn.sequence_enumerate(x, 3, pad_value=9), TOKENS),
    row("erase", lambda x: with_sum(legacy_op("sequence_erase", {"X": x}, tokens=[0, 2])), TOKENS),
    row("scatter", lambda *xs: nn.sequence_scatter(*xs), STATE4, TOKENS, sequences(floats, 1)),
    row("ctc_align", lambda x: with_sum(ctc_align(x, blank=1)), TOKENS),
    row("ctc_align_repeats", lambda x: ctc_align(x, merge_repeated=False), TOKENS),
    row("ctc_align_nothing", ctc_align, sequences(ints, 1, high=1)),
    row(
        "ctc_align_padded",
        lambda x, n: legacy_op(
            "ctc_align", {"Input": x, "InputLength": n}, {"Output": I64, "OutputLength": I64}, padding_value=8
        ),
        ints(N, 6, high=3),
        ints(N, 1, low=1, high=7),
    ),
    row(
        "im2sequence",
        lambda x: with_sum(
            legacy_op("im2sequence", {"X": x}, kernels=[2, 3], strides=[2, 1], paddings=[1, 0, 0, 2])
        ),
        floats(N, 2, 5, Axis(6, 9)),
    ),
    row(
        "lod_reset", lambda x: with_sum(legacy_op("lod_reset", {"X": x}, target_lod=[0, 2, 5])), floats(5, 3)
    ),
    row("lstm", lstm, WIDE),
    row("lstm_reverse", lambda x: with_sum(lstm(x, is_reverse=True, use_peepholes=False)[0]), WIDE),
    row("lstm_initial", lambda x, h, c: lstm(x, h, c, is_reverse=True), WIDE, STATE3, STATE3),
    row("lstm_relu_candidate", lambda x: lstm(dense(x, 12), candidate_activation="relu")[0], ROWS),
    row("lstm_sigmoid_cell", lambda x: lstm(x, cell_activation="sigmoid"), WIDE),
    row("gru", lambda x, h: [gru(x, h), gru(x, is_reverse=True, origin_mode=True)], WIDE, STATE4),
    row("gru_relu", lambda x: [gru(dense(x, 12), activation=name) for name in ("relu", "identity")], ROWS),
    row("fusion_gru", lambda x: [fusion_gru(x), fusion_gru(x, is_reverse=True)], ROWS),
    row("fusion_lstm", lambda x: [*fusion_lstm(x), *fusion_lstm(x, is_reverse=True)], ROWS),
    row("tagger", tagger, TOKENS),
    row(
        "partial_concat",
        lambda x, y: legacy_op("partial_concat", {"X": [x, y]}, start_index=-3, length=2),
        STATE4,
        STATE4,
    ),
    row("partial_sum", lambda x, y: legacy_op("partial_sum", {"X": [x, y]}, start_index=1), STATE4, STATE4),
    row(
        "cvm",
        lambda x, y: legacy_op("cvm", {"X": x, "CVM": y}, {"Y": F32}),
        floats(N, 4, low=0),
        floats(N, 2),
    ),
    row("data_norm", data_norm, STATE4),
    row(
        "data_norm_slots",
        lambda x: data_norm(x, enable_scale_and_shift=True, slot_dim=2),
        array([[0.0, 1, 2, 3], [4, 5, 0, 6]]),
    ),
]
test_cases = table(CASES)


@pytest.fixture
def tagging(tmp_path):
    return archive.load("sequences", next(row for row in CASES if row.name == "tagger"), tmp_path)


@pytest.mark.parametrize("target", ["onnxruntime", "onnx"])
def test_an_input_without_lengths_is_one_sequence(tagging, target):
    model = paddle2onnx_py.convert(tagging.program, target=target, rename={"x0": "words"}).model
    (feed, (scores, _)), session = tagging.runs[0], onnxruntime.InferenceSession(model.SerializeToString())
    assert [x.name for x in session.get_inputs()] == ["words"]
    assert_same(session.run(None, {"words": feed["x0"][:3]})[0], scores[:3])
    assert_same(run_onnx(model, {"words": feed["x0"], "words_lengths": feed["x0_lengths"]})[0][0], scores)


def test_verification_feeds_several_sequences(tagging, tmp_path):
    path = tmp_path / "tagger.onnx"
    assert paddle2onnx_py.convert(tagging.program, path, verify=True).report.passed
    assert paddle2onnx_py.verify(tagging.program, path, feeds=[tagging.runs[0][0]]).passed
    with pytest.raises(
        paddle2onnx_py.UsageError, match="x0_lengths must hold lengths that add up to the 8 rows"
    ):
        paddle2onnx_py.verify(
            tagging.program, path, feeds=[tagging.runs[0][0] | {"x0_lengths": np.int64([3])}]
        )

    model = paddle2onnx_py.convert(tagging.program).model
    choice = next(node for node in model.graph.node if "x0_lengths" in node.input and node.op_type == "Where")
    choice.input[2] = choice.input[1]  # so that all the rows are one sequence
    path.write_bytes(model.SerializeToString())
    assert paddle2onnx_py.verify(tagging.program, path).verdict == "mismatch"
