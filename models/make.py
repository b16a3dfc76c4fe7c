"""Save the example models: in pir/ under Paddle 3, and in legacy/ under Paddle 2.6.

Run `python -m models.make` from the repository's root. tests/record_legacy.py shows how to install 2.6.
"""

from pathlib import Path

import paddle
from paddle import nn
from paddle.static import InputSpec

from tests.harness.live import is_legacy, strip_call_stacks


class Classifier(nn.Layer):
    """A convolutional network for images of any size."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2D(3, 8, 3, padding=1),
            nn.BatchNorm2D(8),
            nn.ReLU(),
            nn.MaxPool2D(2),
            nn.Conv2D(8, 16, 3, padding=1),
            nn.Hardswish(),
            nn.AdaptiveAvgPool2D(1),
        )
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(16, 10), nn.Softmax())

    def forward(self, image):
        return self.head(self.features(image))


class Encoder(nn.Layer):
    """A transformer layer over token ids."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(100, 16)
        self.layer = nn.TransformerEncoderLayer(16, nhead=2, dim_feedforward=32, activation="gelu")

    def forward(self, tokens):
        return self.layer(self.embedding(tokens))


class Refiner(nn.Layer):
    """A loop whose number of trips, and a branch whose arm, depend on the input."""

    def __init__(self):
        super().__init__()
        self.step = nn.Linear(4, 4)

    def forward(self, state):
        change = paddle.tanh(state)
        while change.abs().max() > 0.01:
            change = paddle.tanh(self.step(change)) * 0.25
            state = state + change
        if state.mean() < 0:
            state = -state
        return state


EXAMPLES = {
    "classifier": (Classifier, InputSpec([None, 3, None, None], "float32", "image")),
    "encoder": (Encoder, InputSpec([None, None], "int64", "tokens")),
    "refiner": (Refiner, InputSpec([None, 4], "float32", "state")),
}


def save(make_layer, spec, prefix):
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        layer = make_layer()
        layer.eval()
        paddle.jit.save(paddle.jit.to_static(layer, input_spec=[spec], full_graph=True), str(prefix))
    prefix.with_suffix(".pdiparams.info").unlink(missing_ok=True)  # a pickle that only training needs
    if is_legacy():
        strip_call_stacks(prefix.with_suffix(".pdmodel"))


if __name__ == "__main__":
    folder = Path(__file__).parent / ("legacy" if is_legacy() else "pir")
    for name, (make_layer, spec) in EXAMPLES.items():
        save(make_layer, spec, folder / name / "model")
