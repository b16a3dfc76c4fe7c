"""Tables of small Paddle models, each converted and compared with Paddle Inference.

    import paddle
    import paddle.nn.functional as F
    from paddle import nn

    from tests.harness import H, N, array, case, floats, ints, legacy_op, table

    CASES = [
        case("leaky_relu", lambda x: F.leaky_relu(x, 0.1), floats(N, 3)),
        case("gather", lambda x, i: paddle.gather(x, i), floats(5, 2), ints(N, high=5)),
        case("round_ties", lambda x: x.round(), array([0.5, 1.5, -2.5]), legacy=True),
        case("conv", lambda: nn.Conv2D(3, 4, 3), floats(N, 3, H, 8), legacy=True),
        case("raw", lambda x: paddle._C_ops.swish(x), floats(3)),
        case("brelu", lambda x: legacy_op("brelu", {"X": x}, t_max=1.0), floats(3), legacy_only=True),
        case("loop", function_with_a_while, floats(N), jit=True, min_opset=13),
        case("eig", lambda x: paddle.linalg.eig(x)[0].abs(), floats(2, 2), refused="eig"),
    ]
    test_cases = table(CASES)

`case` documents the options. Each row is saved once, then converted at opsets 17, 11 and 23, checked by
`onnx.checker`, and run in ONNX Runtime on two feeds, in which dynamic axes (N, M, H, W) differ in size.

Rows marked `legacy` or `legacy_only` are also replayed from tests/fixtures. After changing one in
tests/ops/test_FAMILY.py, run `python -m tests.record_legacy FAMILY` with Paddle 2.6.2. That imports the
test module, so keep what only Paddle 3 has inside lambdas.

Outside a table, `record(row, folder)` saves a model, `check(row, recording)` tests it, and `PirFile` writes
a model by hand, with no Paddle.
"""

from tests.harness.cases import Case, Recording, case
from tests.harness.checks import assert_same, check, run_onnx, table
from tests.harness.handmade import PirFile
from tests.harness.inputs import Axis, H, M, N, W, array, bools, floats, ints, sequences
from tests.harness.live import is_legacy, legacy_op, record

__all__ = [
    "Axis",
    "Case",
    "H",
    "M",
    "N",
    "PirFile",
    "Recording",
    "W",
    "array",
    "assert_same",
    "bools",
    "case",
    "check",
    "floats",
    "ints",
    "is_legacy",
    "legacy_op",
    "record",
    "run_onnx",
    "sequences",
    "table",
]
