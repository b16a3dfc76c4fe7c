"""The recipe for PaddleDetection runs, on a tiny detector with the same inputs and outputs."""

import os
import sysconfig

import paddle
from paddle import nn
from paddle.static import InputSpec
from PIL import Image

from tests.ecosystem import run_recipe

SIZE, STRIDE, CLASSES = 64, 16, 2
SIDE_FILE = """
Preprocess:
- type: Resize
  interp: 2
  keep_ratio: false
  target_size: [64, 64]
- type: NormalizeImage
  is_scale: true
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
- type: Permute
label_list: [cat, dog]
"""


class Detector(nn.Layer):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2D(3, 8, 4, 4), nn.ReLU(), nn.Conv2D(8, 4 + CLASSES, 4, 4))

    def forward(self, image, scale_factor):
        cells = nn.functional.sigmoid(self.layers(image).flatten(2))
        corners = cells[:, :2] * (SIZE - STRIDE)
        boxes = paddle.concat([corners, corners + cells[:, 2:4] * STRIDE], 1).transpose([0, 2, 1])
        boxes /= scale_factor.flip(1).tile([1, 2]).unsqueeze(1)
        return paddle.vision.ops.matrix_nms(boxes, cells[:, 4:], 0.3, 0.3, 16, 5, background_label=-1)[:2]


def test_the_detector_recipe(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    paddle.seed(0)
    spec = [InputSpec([None, 3, SIZE, SIZE], name="image"), InputSpec([None, 2], name="scale_factor")]
    paddle.jit.save(Detector().eval(), "picodet/model", spec)
    (tmp_path / "picodet" / "infer_cfg.yml").write_text(SIDE_FILE)
    Image.radial_gradient("L").resize((200, 100)).save("photo.jpg")
    run_recipe("A PaddleDetection model")
    assert capsys.readouterr().out.split()[0] in ("cat", "dog")
