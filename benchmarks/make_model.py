"""Write a synthetic PIR model of a given size, with no Paddle. From the repository's root:

python -m benchmarks.make_model many_ops --ops 200000
python -m benchmarks.make_model heavy --megabytes 2200
"""

import argparse
import itertools
import math
from pathlib import Path

import numpy as np

from tests.harness.handmade import PirFile

WIDTH = 2048  # a square float32 weight takes 16.8 MB


def make_model(folder: Path, ops: int, megabytes: float) -> Path:
    """Matrix products that hold `megabytes` of weights, then elementwise ops up to `ops` in all."""
    pir, random = PirFile(), np.random.default_rng(0)
    x = y = pir.input("x", (-1, WIDTH))
    layers = math.ceil(megabytes * 1e6 / (4 * WIDTH**2))
    # Each weight is another window on one array: they all differ, and take the memory of one.
    pool = random.standard_normal((WIDTH + layers, WIDTH), np.float32) / math.sqrt(WIDTH)
    for layer in range(layers):
        weight = pir.weight(f"linear_{layer}.w_0", pool[layer : layer + WIDTH])
        y = pir.op("matmul", y, weight, transpose_x=False, transpose_y=False)
    for op_type in itertools.islice(
        itertools.cycle(["tanh", "add", "relu", "multiply"]), max(ops - layers, 0)
    ):
        y = pir.op(op_type, y, x) if op_type in ("add", "multiply") else pir.op(op_type, y)
    folder.mkdir(parents=True, exist_ok=True)
    return pir.save(folder / "model.json", y)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ops", type=int, default=1, help="the least number of ops")
    parser.add_argument("--megabytes", type=float, default=0, help="the least size of the weights")
    print(make_model(**vars(parser.parse_args())))
