"""Judge an int8 file, after the float file of the same model has passed."""

from dataclasses import replace
from pathlib import Path

from paddle2onnx_py.options import Options
from paddle2onnx_py.verification.decisions import compare_decisions
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.inputs.samples import GENERATED, Sample
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.runners.onnx_runtime import OnnxRuntimeRunner
from paddle2onnx_py.verification.verdict import Verdict


def check_int8(
    path: Path, pair: ModelPair, samples: list[Sample], options: Options, time_limit: float, passed: Verdict
) -> Verdict:
    """Its tensors cannot be within a tolerance, so its decisions are compared with Paddle's."""
    names, positions = [value.name for value in pair.model.graph.output], pair.interface.positions
    try:
        session = OnnxRuntimeRunner(path, time_limit).load()
        runs = ((session(pair.onnx_feed(x.feed)), [x.outputs[i] for i in positions]) for x in samples)
        agreement = compare_decisions(names, runs)
    except RunError as error:
        return Verdict("mismatch", f"{pair.runner.name} cannot run the int8 file: {error}")
    start, is_generated = f"in float32, {passed.summary}", samples[0].source == GENERATED
    if is_generated and options.calibration_sources:  # noise lies outside the calibrated ranges
        return replace(passed, summary=f"{start}; the int8 file runs, and calibration checks its accuracy")
    summary = f"{start}; in int8, {agreement}"
    if agreement.share >= options.agreement_bar:
        return replace(passed, summary=summary)
    if is_generated:
        return Verdict("inconclusive", f"{summary}; try real inputs with --feed")
    return Verdict("mismatch", f"{summary}, which is less than {options.agreement_bar * 100:g}%")
