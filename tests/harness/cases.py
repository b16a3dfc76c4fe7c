"""A row of a table, and what Paddle makes of it."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.harness.inputs import RUNS, Input, array


@dataclass(frozen=True)
class Case:
    name: str
    model: Callable
    inputs: dict[str, Input]
    jit: bool = False
    legacy: bool = False
    legacy_only: bool = False
    clip_extra: bool = True
    min_opset: int = 11
    refused: str | None = None
    tolerance: float = 1e-5
    unordered: tuple[int, ...] = ()
    random: bool = False
    any_rank: bool = False
    expect: Callable | None = None
    inspect: Callable | None = None

    @property
    def seed(self):
        return zlib.crc32(self.name.encode()) >> 1

    def feeds(self):
        random = np.random.RandomState(self.seed)  # its stream is the same in every numpy release
        return [
            {name: spec.draw(random, run) for name, spec in self.inputs.items()}
            | {f"{name}_lengths": np.int64(x.lengths[run]) for name, x in self.inputs.items() if x.lengths}
            for run in RUNS
        ]


def case(name, model, *inputs, **options):
    """A row. `model` is a function of the inputs, or one of no arguments that makes a Layer or a function.

    Weights are seeded, and those that start constant, such as biases and statistics, are made uneven.

    jit          save through `jit.to_static`, for Python control flow; use a `def`, not a lambda
    legacy       also test the model as Paddle 2.6.2 saved and ran it
    legacy_only  test nothing but that
    clip_extra   False keeps the side outputs without which Paddle 2.6 cannot run `gru` and some gradients
    min_opset    conversion must be refused below this opset, and work at it
    refused      conversion must be refused, in a message that has these words
    tolerance    floats may be off by this times (|value| + the output's root mean square)
    unordered    the positions of outputs whose rows may come in any order
    random       compare only dtypes and shapes
    any_rank     the data decide an output's rank, so the one that is declared cannot always be true
    expect       a numpy function of the inputs, to stand in where Paddle Inference is wrong or cannot run
    inspect      a function of the `onnx.ModelProto` at the default opset, which must return true
    """
    specs = {f"x{i}": spec if isinstance(spec, Input) else array(spec) for i, spec in enumerate(inputs)}
    return Case(name, model, specs, **options)


@dataclass(frozen=True)
class Recording:
    program: Path
    runs: list[tuple[dict[str, np.ndarray], list[np.ndarray]]]  # each feed, and Paddle's outputs


def as_list(outputs):
    if isinstance(outputs, list | tuple):
        return [leaf for output in outputs for leaf in as_list(output)]
    return [] if outputs is None else [outputs]
