"""`preprocess` builds the normalization into the model."""

import numpy as np
import paddle
import pytest
from paddle import nn
from PIL import Image

from paddle2onnx_py import UsageError, VerifySettings, convert, verify
from paddle2onnx_py.cli import main
from tests.harness import H, N, W, assert_same, floats, run_onnx
from tests.verification.planting import saved

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 12, 10, 3), "uint8")
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SIDE_FILE = """
PreProcess:
  transform_ops:
  - DecodeImage: {img_mode: BGR}
  - ResizeImage: {size: [10, 12]}
  - NormalizeImage: {}
"""


def twice():
    conv = nn.Conv2D(3, 3, 1)
    return lambda x: conv(x) + x


def returned():
    conv = nn.Conv2D(3, 3, 1)
    return lambda x: [conv(x), paddle.assign(x)]


# Each model, and the ops that are left besides Cast, Transpose and Conv.
MODELS = {
    "unpadded": (lambda: nn.Conv2D(3, 4, 3), []),
    "padded": (lambda: nn.Conv2D(3, 4, 3, padding=1), ["Add"]),
    "grouped": (lambda: nn.Conv2D(3, 3, 3, groups=3), None),
    "read twice": (twice, None),
    "returned": (returned, None),
    "computed filters": (lambda x: nn.functional.conv2d(paddle.ones([1, 3, 20, 20]), x), None),
    "no convolution": (lambda x: paddle.tanh(x), None),
}


@pytest.mark.parametrize("bgr", [False, True])
@pytest.mark.parametrize(("model", "left"), MODELS.values(), ids=MODELS)
def test_the_model_takes_pixels(model, left, bgr, tmp_path):
    program = saved(tmp_path, model, floats(N, 3, H, W))
    done = convert(program, mean=MEAN, std=STD, bgr=bgr)
    x = ((PIXELS[..., ::-1] if bgr else PIXELS) / 255 - MEAN) / STD
    (wanted,) = run_onnx(convert(program).model, {"x0": x.transpose(0, 3, 1, 2).astype("float32")})
    for pair in zip(run_onnx(done.model, {"x0": PIXELS})[0], wanted, strict=True):
        assert_same(*pair)
    assert str(done.input_types[0]) == "x0: uint8[batch, height, width, 3]"
    ops = [
        node.op_type for node in done.model.graph.node if node.op_type not in ("Cast", "Transpose", "Conv")
    ]
    assert left is None or ops == left


def test_channels_last_and_numbers_for_whole_pixels(tmp_path):
    model = convert(saved(tmp_path, paddle.tanh, floats(N, 12, 10, 3)), mean=[127.5], std=[64]).model
    assert_same(run_onnx(model, {"x0": PIXELS})[0][0], np.tanh((PIXELS - 127.5) / 64).astype("float32"))


@pytest.fixture
def program(tmp_path):
    (tmp_path / "inference.yml").write_text(SIDE_FILE)
    return saved(tmp_path, MODELS["padded"][0], floats(N, 3, H, W))


def test_the_side_file_decides_and_the_summary_says_what_is_left(program, tmp_path, capsys):
    Image.fromarray(PIXELS[0].repeat(3, 0)).save(picture := tmp_path / "picture.png")
    flags = ["--preprocess", "--verify", "--feed", str(picture)]
    assert main(["convert", str(program), "-o", str(tmp_path / "m.onnx"), *flags]) == 0
    out = capsys.readouterr().out
    assert "turns them into BGR" in out and "resize it to a width of 10 and a height of 12" in out
    assert convert(program, preprocess=True).model == convert(program, mean=MEAN, std=STD, bgr=True).model


@pytest.mark.parametrize("feeds", [[], [{"x0": PIXELS}]], ids=["generated", "pixels"])
def test_verification_finds_other_numbers(feeds, program, tmp_path):
    file = tmp_path / "m.onnx"
    assert convert(program, file, preprocess=True, verify=VerifySettings(feeds=feeds)).report.passed
    assert verify(program, file, mean=MEAN[::-1], std=STD, feeds=feeds).verdict == "mismatch"


def test_calibration_gives_the_model_pixels(program):
    assert (
        convert(program, preprocess=True, int8=True, calibration=[{"x0": PIXELS}] * 4).quantization.agreement
        == 1
    )


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((N, 3, H, W), {"preprocess": True}, "give --mean and --std"),
        ((N, 1, 8, 8), {"mean": [0.5]}, "an image of 3 channels"),
        ((N, 3, H, W), {"mean": [1, 2]}, "one or three numbers"),
        ((N, 3, H, W), {"std": [0]}, "cannot be 0"),
    ],
)
def test_mistakes_are_explained(shape, options, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        convert(saved(tmp_path, paddle.tanh, floats(*shape)), **options)
