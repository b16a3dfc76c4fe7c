"""Plant random faults in converted models, and count those that verification catches and locates.

python -m benchmarks.planted_faults FOLDER --faults 500

Each model needs its inputs in an `answers.npz` (see benchmarks/answers.py). A fault counts if it changes an
output on those inputs, or on the same inputs scaled or resized. Verification gets no inputs.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

import paddle2onnx_py
from benchmarks.answers import answers_for
from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.onnx_io.naming import paddle_op_name
from paddle2onnx_py.parser import find_models
from paddle2onnx_py.verification.compare import Tolerance, compare
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.onnx_graph import walk
from paddle2onnx_py.verification.runners.onnx_runtime import OnnxRuntimeRunner
from paddle2onnx_py.verification.tolerances import FLOAT32_RTOL

Feed = dict[str, Array]
Mutation = Callable[[onnx.NodeProto, onnx.GraphProto, random.Random], bool]

_SIMILAR_OPS = """Add Sub|Mul Div|Max Min|Relu Abs Softplus Elu|Sigmoid Tanh HardSigmoid Exp|Sin Cos
    |Floor Ceil|Softmax LogSoftmax Hardmax|MaxPool AveragePool|GlobalAveragePool GlobalMaxPool|Erf Tanh
    |Greater GreaterOrEqual Less|ReduceMean ReduceMax ReduceMin|ArgMax ArgMin|And Or|Sqrt Reciprocal
    |HardSwish Relu"""
_OTHER_WORDS = {
    b"asymmetric": b"half_pixel",
    b"half_pixel": b"align_corners",
    b"align_corners": b"asymmetric",
    b"nearest": b"linear",
    b"linear": b"nearest",
    b"floor": b"ceil",
    b"constant": b"edge",
    b"reflect": b"edge",
    b"SAME_UPPER": b"SAME_LOWER",
}
_TIME_LIMIT = 60


def change_op(node: onnx.NodeProto, graph: onnx.GraphProto, rng: random.Random) -> bool:
    groups = (group.split() for group in _SIMILAR_OPS.split("|"))
    others = [op for group in groups if node.op_type in group for op in group if op != node.op_type]
    node.op_type = rng.choice(others or [node.op_type])
    return bool(others)


def change_attribute(node: onnx.NodeProto, graph: onnx.GraphProto, rng: random.Random) -> bool:
    plain = [x for x in node.attribute if x.name not in ("axis", "perm", "to") and not x.HasField("g")]
    if not plain:
        return False
    attribute = rng.choice(plain)
    if attribute.ints:
        attribute.ints[rng.randrange(len(attribute.ints))] += rng.choice([-1, 1])
    elif attribute.HasField("f"):
        attribute.f *= rng.choice([0.1, 0.8, 10])
    elif attribute.HasField("i"):
        attribute.i ^= 1
    elif attribute.s in _OTHER_WORDS:
        attribute.s = _OTHER_WORDS[attribute.s]
    return True


def change_axis(node: onnx.NodeProto, graph: onnx.GraphProto, rng: random.Random) -> bool:
    for attribute in node.attribute:
        if attribute.name == "axis":
            attribute.i += rng.choice([-1, 1])
            return True
        if attribute.name == "perm":
            attribute.ints[:] = rng.sample(list(attribute.ints), len(attribute.ints))
            return True
    return False


def change_constant(node: onnx.NodeProto, graph: onnx.GraphProto, rng: random.Random) -> bool:
    """Only this node gets the changed copy."""
    stored = {x.name: x for x in graph.initializer}
    if not (positions := [i for i, name in enumerate(node.input) if name in stored]):
        return False
    array = numpy_helper.to_array(stored[node.input[position := rng.choice(positions)]]).copy()
    if not array.size or array.dtype.kind not in "if":
        return False
    part = array.reshape(len(array) if array.ndim else 1, -1)[rng.randrange(len(array) if array.ndim else 1)]
    part[:] = part + rng.choice([-1, 1]) if array.dtype.kind == "i" else part * rng.choice([-1, 0, 0.9, 2])
    graph.initializer.append(numpy_helper.from_array(array, "planted"))
    node.input[position] = "planted"
    return True


def swap_operands(node: onnx.NodeProto, graph: onnx.GraphProto, rng: random.Random) -> bool:
    if is_ordered := node.op_type in ("Concat", "Div", "Greater", "Less", "MatMul", "Pow", "Sub", "Where"):
        node.input[-2:] = node.input[-2:][::-1]
    return is_ordered


MUTATIONS: list[Mutation] = [change_op, change_attribute, change_axis, change_constant, swap_operands]


def vary(feed: Feed, model: onnx.ModelProto) -> Iterator[Feed]:
    """The feed itself, scaled, and with one more element along each inner dynamic axis."""
    declared = {x.name: x.type.tensor_type.shape.dim for x in model.graph.input}
    feed = {name: x for name, x in feed.items() if name in declared}
    yield feed
    for factor in (0.1, 10):
        yield {name: x * factor if x.dtype.kind == "f" and x.ndim > 2 else x for name, x in feed.items()}
    pads = {
        name: [(0, int(i > 0 and not dim.dim_value)) for i, dim in enumerate(dims)]
        for name, dims in declared.items()
    }
    yield {name: np.pad(x, pads[name], "edge") if x.ndim and x.size else x for name, x in feed.items()}


def run_all(path: Path, feeds: list[Feed]) -> Iterator[list[Any] | None]:
    """The outputs for each feed, or None where it fails. Raises `RunError` if the file does not load."""
    session = OnnxRuntimeRunner(path, _TIME_LIMIT).load()
    for feed in feeds:
        try:
            yield session(feed)
        except RunError:
            yield None


def is_harmful(path: Path, feeds: list[Feed], sound: list[list[Any] | None]) -> bool:
    """A file that does not even run would be too easy to catch, and does not count."""
    with suppress(RunError):
        for actual, expected in zip(run_all(path, feeds), sound, strict=True):
            if expected is not None and actual is None:
                return False
            pairs = zip(actual or (), expected or (), strict=False)
            if any(compare("", x, y, Tolerance(FLOAT32_RTOL)).problem for x, y in pairs):
                return True
    return False


def plant_in(program: Path, count: int, rng: random.Random, path: Path) -> Iterator[dict[str, Any]]:
    """Up to `count` harmful faults, with what verification says of each."""
    paddle2onnx_py.convert(program, path)
    model = onnx.load(path)
    feeds = list(vary(answers_for(program).feed, model))
    sound = list(run_all(path, feeds))
    if is_harmful(path, feeds, sound):  # its outputs are random
        return
    for _ in range(8 * count):
        mutation, faulty = rng.choice(MUTATIONS), onnx.ModelProto()
        faulty.CopyFrom(model)
        nodes = rng.sample(candidates := list(walk(faulty.graph.node)), len(candidates))
        if (node := next((each for each in nodes if mutation(each, faulty.graph, rng)), None)) is None:
            continue
        onnx.save(faulty, path)
        if is_harmful(path, feeds, sound):
            report = paddle2onnx_py.verify(program, path, timeout=_TIME_LIMIT)
            blamed = [report.cause.op, *report.cause.covers] if report.cause else []
            yield {
                "model": str(program),
                "fault": f"{mutation.__name__} at {node.name}",
                "caught": report.verdict == "mismatch",
                "located": report.verdict == "mismatch" and paddle_op_name(node.name) in blamed,
                "summary": report.summary,
            }
            if not (count := count - 1):
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="searched for saved models")
    parser.add_argument("--faults", metavar="N", type=int, default=500, help="how many (default: 500)")
    parser.add_argument("--seed", metavar="N", type=int, default=0)
    args = parser.parse_args()
    rng, programs = random.Random(args.seed), find_models(args.folder.absolute(), recursive=True)
    totals = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for done, program in enumerate(rng.sample(programs, len(programs))):
            if (share := -(-(args.faults - totals["planted"]) // (len(programs) - done))) > 0:
                for result in plant_in(program, share, rng, Path(scratch, "model.onnx")):
                    totals.update(planted=1, caught=result["caught"], located=result["located"])
                    print(json.dumps(result), flush=True)
    print(", ".join(f"{totals[key]} {key}" for key in ("planted", "caught", "located")))


if __name__ == "__main__":
    main()
