"""Weights that Paddle's file holds in fewer bits."""

import numpy as np
import pytest

from paddle2onnx_py import convert
from tests.harness import assert_same, run_onnx
from tests.parser import files

RANDOM = np.random.RandomState(0)
SHAPE = 96, 64


@pytest.mark.parametrize(("dtype", "scale_count"), [("float16", 0), ("int8", 1), ("int8", 64), ("int16", 64)])
@pytest.mark.parametrize("target", ["onnxruntime", "onnx", "openvino", "tensorrt", "mnn"])
def test_a_compressed_weight_stays_small_where_the_runtime_can_expand_it(
    dtype, scale_count, target, tmp_path
):
    stored, scales = (
        RANDOM.randint(-127, 128, SHAPE).astype(dtype),
        RANDOM.rand(scale_count).astype("float32"),
    )
    attrs = {"w_quant_scale": scales.tolist()} if scale_count else {}
    variables = files.var("x", (2, 96)), files.var("y", (2, 64)), files.var("w", SHAPE, persistable=True)
    ops = (
        files.feed("x"),
        files.legacy_op("mul", {"X": "x", "Y": "w"}, {"Out": "y"}, **attrs),
        files.legacy_fetch("y"),
    )
    (tmp_path / "m.pdmodel").write_bytes(files.legacy([*variables, *ops]))
    (tmp_path / "m.pdiparams").write_bytes(files.record(stored))
    model, x = convert(tmp_path / "m.pdmodel", target=target).model, RANDOM.rand(2, 96).astype("float32")
    assert_same(
        run_onnx(model, {"x": x})[0][0], x @ (stored.astype("float32") * (scales if scale_count else 1))
    )
    assert (model.ByteSize() < stored.nbytes + 1500) == (target not in ("tensorrt", "mnn"))
