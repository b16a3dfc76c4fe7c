"""The example models convert, and match Paddle."""

from pathlib import Path

import pytest

from tests.harness import H, M, N, Recording, W, case, check, floats, ints
from tests.harness.live import infer

MODELS = Path(__file__).parents[1] / "models"
INPUTS = {
    "classifier": ("image", floats(N, 3, H, W)),
    "encoder": ("tokens", ints(N, M, high=100)),
    "refiner": ("state", floats(N, 4)),
}


@pytest.mark.parametrize("program", ["pir/{}/model.json", "legacy/{}/model.pdmodel"])
@pytest.mark.parametrize("example", INPUTS)
def test_example(example, program):
    name, spec = INPUTS[example]
    row, path = case(example, None, spec), MODELS / program.format(example)
    feeds = [{name: feed["x0"]} for feed in row.feeds()]
    check(row, Recording(path, [(feed, infer(path, feed)) for feed in feeds]))
