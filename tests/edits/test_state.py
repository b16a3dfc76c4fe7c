"""Buffers that a model changes between runs, as inputs and outputs."""

import json

import numpy as np
import pytest

from paddle2onnx_py import UnsupportedError, convert
from paddle2onnx_py.cli import main
from tests.edits.running import run
from tests.harness import PirFile


@pytest.fixture
def program(tmp_path):
    pir = PirFile()
    total = pir.weight("total", np.float32([1, 0, -1]))
    updated = pir.op("assign_out_", pir.op("add", pir.input("x0", (3,)), pir.op("sin", total)), total)
    return pir.save(tmp_path / "net.json", pir.op("tanh", updated))


def test_the_refusal_names_the_option(program):
    with pytest.raises(UnsupportedError, match="without --state-as-io, state kept between runs in total"):
        convert(program)


def test_feeding_the_state_back_continues_the_computation(program):
    model, expected = convert(program, state_as_io=True).model, np.float32([1, 0, -1])
    assert (model.graph.input[-1].name, model.graph.output[-1].name) == ("total", "total_out")
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    total = np.float32(json.loads(metadata["initial_state.total"]))
    for x in np.arange(9, dtype="float32").reshape(3, 3) / 9:
        y, total = run(model, x, total)
        expected = x + np.sin(expected)
        np.testing.assert_allclose(y, np.tanh(expected), rtol=1e-5)


def test_the_option_is_verified(program, tmp_path):
    output = str(tmp_path / "net.onnx")
    assert (
        main(
            ["convert", str(program), "-o", output, "--state-as-io", "--rename", "total_out=next", "--verify"]
        )
        == 0
    )
