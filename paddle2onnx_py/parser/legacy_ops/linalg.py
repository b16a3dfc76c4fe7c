"""Legacy matrix products, linear algebra, signal processing, losses and decoding."""

from paddle2onnx_py.ir.program import Op, constant
from paddle2onnx_py.parser.legacy_ops.rows import (
    IGNORED,
    DropIf,
    From,
    LegacyOp,
    Row,
    Rule,
    append_op,
    declared_dtype,
    prepend_op,
    same_name,
)

_MATMUL_V1 = Row(
    "matmul",
    "X Y",
    transpose_x=From("transpose_X", False),
    transpose_y=From("transpose_Y", False),
    head_number=DropIf(1),
)


def _scaled_matmul(op: LegacyOp) -> list[Op]:
    alpha = op.attrs.pop("alpha", 1.0)
    # Here X is a row and Y a column even as vectors, so transposing them has an effect.
    ops = [
        prepend_op(op, slot, "unsqueeze", constant([axis]))
        for axis, slot in enumerate("XY")
        if op.attrs.get(f"transpose_{slot}") and len(op.inputs[slot][0].shape or ()) == 1
    ]
    ops += _MATMUL_V1(op)
    return ops if alpha == 1 else append_op(ops, "scale", constant(alpha), bias=0.0, bias_after_scale=True)


def _fully_connected(op: LegacyOp) -> list[Op]:
    relu = op.attrs.get("activation_type") == "relu"
    ops = []
    if op.attrs.pop("padding_weights", False):  # by four rows and four columns
        ops.append(prepend_op(op, "W", "slice", constant([0, 0]), constant([-4, -4]), axes=[0, 1]))
    ops += Row(
        "matmul_with_flatten",
        "Input W",
        x_num_col_dims=From("in_num_col_dims", 1),
        y_num_col_dims=1,
        activation_type=DropIf("relu" if relu else ""),
    )(op)
    if "Bias" in op.inputs:
        ops = append_op(ops, "add", op.inputs.pop("Bias")[0])
    return append_op(ops, "relu") if relu else ops


def _matrix_rank(op: LegacyOp) -> list[Op]:
    declared = declared_dtype(op)  # int32 before Paddle 3
    if "TolTensor" in op.inputs:
        ops = Row("matrix_rank_tol", "X TolTensor", tol=IGNORED)(op)
    else:
        ops = Row("matrix_rank", tol=0.0)(op)
    return append_op(ops, "cast", dtype=declared)


def _sigmoid_cross_entropy(op: LegacyOp) -> list[Op]:
    if "pos_weight" in op.inputs and op.is_paddle_2:
        op.attrs["weighs_tail_only"] = True  # not in PIR: Paddle 2 weights only log(1 + exp(-|x|))
    return Row(op.type, "X Label pos_weight", normalize=False, ignore_index=-100)(op)


def _cross_entropy(op: LegacyOp) -> list[Op]:
    op.attrs["use_softmax"] = False
    op.outputs.pop("MatchX", None)  # only gradients read it
    return Row("cross_entropy_with_softmax", "X Label", "- Y", soft_label=False, ignore_index=-100)(op)


RULES: dict[str, Rule] = {
    # Products
    **same_name("bmm dot kron dist", "X Y"),
    "addmm": Row("addmm", "Input X Y", beta=From("Beta", 1.0), alpha=From("Alpha", 1.0)),
    "baddbmm": Row("baddbmm", "Input X Y", beta=From("Beta", 1.0), alpha=From("Alpha", 1.0)),
    "bilinear_tensor_product": Row("bilinear", "X Y Weight Bias"),
    "cross": Row("cross", "X Y", axis=From("dim", 9)),
    "einsum": Row("einsum", "Operands*", "Out InnerCache* -"),
    "fc": _fully_connected,
    "matmul": _scaled_matmul,
    "matmul_v2": Row("matmul", "X Y", transpose_x=From("trans_x", False), transpose_y=From("trans_y", False)),
    "mul": Row("matmul_with_flatten", "X Y", x_num_col_dims=1, y_num_col_dims=1),
    "multi_dot": Row("multi_dot", "X*"),
    "mv": Row("mv", "X Vec"),
    # Solvers and decompositions
    **same_name("cholesky eigvals matrix_power"),
    **same_name("cholesky_solve solve triangular_solve", "X Y"),
    **same_name("eig eigh", "X", "Eigenvalues Eigenvectors"),
    "determinant": Row("det", "Input"),
    "eigvalsh": Row("eigvalsh", "X", "Eigenvalues Eigenvectors", uplo=From("UPLO", "L")),
    "inverse": Row("inverse", "Input", "Output"),
    "lstsq": Row("lstsq", "X Y @rcond", "Solution Residuals Rank SingularValues", rcond=0.0),
    "lu": Row("lu", "X", "Out Pivots Infos", pivot=From("pivots", True)),
    "lu_solve": Row("lu_solve", "b lu pivots", "out"),
    "lu_unpack": Row("lu_unpack", "X Pivots", "Pmat L U"),
    "matrix_rank": _matrix_rank,
    "matrix_rank_atol_rtol": Row("matrix_rank_atol_rtol", "x atol rtol", "out"),
    "qr": Row("qr", "X", "Q R"),
    "slogdeterminant": Row("slogdet", "Input"),
    "svd": Row("svd", "X", "U S VH"),
    "svdvals": Row("svdvals", "x", "s"),
    # Signals
    **same_name("fft_c2c fft_c2r fft_r2c frame overlap_add"),
    "stft": Row("stft", "X Window"),
    # Losses and metrics
    "accuracy": Row("accuracy", "Out Indices Label", "Accuracy Correct Total"),
    "bce_loss": Row("bce_loss", "X Label"),
    **dict.fromkeys(("cross_entropy", "cross_entropy2"), _cross_entropy),
    "edit_distance": Row("edit_distance", "Hyps Refs HypsLength RefsLength", "SequenceNum Out"),
    "hierarchical_sigmoid": Row(
        "hsigmoid_loss",
        "X Label W Bias PathTable PathCode",
        "Out PreOut W_Out",
        num_classes=2,
        is_sparse=False,
        **dict.fromkeys(
            ("epmap", "height_sections", "remote_prefetch", "table_names", "trainer_id"), IGNORED
        ),
    ),
    "hinge_loss": Row("hinge_loss", "Logits Labels", "Loss"),
    "huber_loss": Row("huber_loss", "X Y", "Out Residual"),
    "identity_loss": Row("identity_loss"),
    "kldiv_loss": Row("kldiv_loss", "X Target", "Loss", log_target=False),
    "label_smooth": Row("label_smooth", "X PriorDist"),
    "log_loss": Row("log_loss", "Predicted Labels", "Loss"),
    "nll_loss": Row("nll_loss", "X Label Weight", "Out Total_weight"),
    "sigmoid_cross_entropy_with_logits": _sigmoid_cross_entropy,
    "softmax_with_cross_entropy": Row(
        "cross_entropy_with_softmax",
        "Logits Label",
        "Softmax Loss",
        soft_label=False,
        use_softmax=True,
        numeric_stable_mode=True,
        ignore_index=-100,
        axis=-1,
    ),
    "warpctc": Row("warpctc", "Logits Label LogitsLength LabelLength", "Loss WarpCTCGrad"),
    "warprnnt": Row("warprnnt", "input label input_lengths label_lengths", "loss warprnntgrad"),
    # Decoding
    "crf_decoding": Row("crf_decoding", "Emission Transition Label Length", "ViterbiPath"),
    "gather_tree": Row("gather_tree", "Ids Parents"),
    "viterbi_decode": Row("viterbi_decode", "Input Transition Length", "Scores Path"),
}
