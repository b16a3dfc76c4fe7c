"""Run variants of a graph in ONNX Runtime."""

import gc
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from paddle2onnx_py.errors import UsageError, without_warnings
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.graph import Graph, Model, Value
from paddle2onnx_py.lowering import lower
from paddle2onnx_py.onnx_io import writer
from paddle2onnx_py.precision import int8
from paddle2onnx_py.precision.int8.plan import Plan
from paddle2onnx_py.rewriter import remove_dead_code
from paddle2onnx_py.target import Target
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.runners.onnx_runtime import OnnxRuntimeRunner
from paddle2onnx_py.verification.settings import VerifySettings

Feed: TypeAlias = tuple[str, list[Array]]  # a label, and an array for each input
Trial: TypeAlias = Callable[[Feed], list[Any]]
# Emits the outputs of a variant, given the copy of each value.
Probe: TypeAlias = Callable[[Helper, Mapping[Value, Value]], list[Value]]


def load_trial(graph: Graph, target: Target, folder: Path, plan: Plan, probe: Probe | None = None) -> Trial:
    gc.collect(0)  # graphs are cyclic, and a conversion pauses the collector
    copies: dict[Value, Value] = {}
    variant = graph.copy(copies)
    with Helper(target) as g:
        outputs = probe(g, copies) if probe else variant.outputs
    variant.nodes += g.nodes
    variant.outputs = outputs + variant.outputs  # the model's own outputs affect where integer regions end
    with without_warnings():
        int8.quantize(variant, plan.for_copy(copies), target)
        del variant.outputs[len(outputs) :]
        remove_dead_code(variant)
        lower(variant, target)
    for number, x in enumerate(variant.inputs):
        x.name = f"input:{number}"
    names = [f"output:{number}" for number in range(len(variant.outputs))]
    writer.write(Model(variant, names, target.opset), path := folder / "trial.onnx")
    try:
        session = OnnxRuntimeRunner(path, VerifySettings().time_limit).load()
    except RunError as error:
        raise UsageError(f"calibration needs a model that ONNX Runtime can load: {error}") from error
    finally:
        path.unlink()  # or the next one would be synced to disk before it replaces this

    def run(feed: Feed) -> list[Any]:
        label, arrays = feed
        try:
            return session({f"input:{number}": array for number, array in enumerate(arrays)})
        except RunError as error:
            raise UsageError(f"{label}: the model cannot run on this input: {error}") from error

    return run
