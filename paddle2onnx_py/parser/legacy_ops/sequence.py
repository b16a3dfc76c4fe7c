"""The ops of Paddle 1's sequence and recommendation models. `parser.lod` adds their lengths."""

from paddle2onnx_py.parser.legacy_ops.rows import IGNORED, DropIf, From, Row, Rule, same_name, without

_SCRATCH = """BatchCellPreAct BatchGate BatchHidden BatchResetHiddenPrev BatchedCell BatchedHidden
    BatchedInput BatchedOut CheckedCell ReorderedC0 ReorderedH0 XX"""
_FUSED = {"use_seq": IGNORED, "Scale_data": DropIf(1.0), "Shift_data": DropIf(0.0)}

SEQUENCE_CONV = Row(
    "sequence_conv",
    "X Filter",
    length=From("contextLength"),
    start=From("contextStart", 0),
    contextStride=DropIf(1),
    paddingTrainable=DropIf(False),
)

RULES: dict[str, Rule] = {
    "lstm": without(_SCRATCH, Row("lstm", "Input Weight Bias - - H0 C0", "Hidden Cell")),
    "gru": without(_SCRATCH, Row("gru", "Input Weight Bias - - H0", "Hidden")),
    "fusion_lstm": without(_SCRATCH, Row("lstm", "X WeightH Bias WeightX - H0 C0", "Hidden Cell", **_FUSED)),
    "fusion_gru": without(_SCRATCH, Row("gru", "X WeightH Bias WeightX - H0", "Hidden", **_FUSED)),
    **same_name("sequence_enumerate sequence_erase sequence_reshape im2sequence"),
    **same_name("partial_concat partial_sum sequence_concat", "X*"),
    "sequence_conv": SEQUENCE_CONV,
    "sequence_expand_as": Row("sequence_expand_as", "X Y"),
    "sequence_pad": Row("sequence_pad", "X PadValue", "Out Length"),
    "sequence_pool": without("MaxIndex", Row("sequence_pool")),
    "sequence_reverse": Row("sequence_reverse", "X", "Y"),
    "sequence_scatter": Row("sequence_scatter", "X Ids Updates"),
    "sequence_slice": Row("sequence_slice", "X Offset Length"),
    "sequence_softmax": Row("sequence_softmax", data_format=IGNORED),
    "sequence_unpad": Row("sequence_unpad", "X Length"),
    "row_conv": Row("row_conv", "X Filter"),
    "ctc_align": Row("ctc_align", "Input InputLength", "Output OutputLength"),
    "cvm": Row("cvm", "X CVM", "Y"),
    "data_norm": Row("data_norm", "scale_w bias X BatchSize BatchSum BatchSquareSum", "Y Means Scales"),
}
