"""Run a file that has passed in ONNX Runtime in its target's runtime too."""

import string
from dataclasses import replace

from paddle2onnx_py import targets
from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.program import variables
from paddle2onnx_py.verification import op_traits
from paddle2onnx_py.verification.agreement import Agreement
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.inputs.samples import Sample
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.report import Comparison, Report
from paddle2onnx_py.verification.runners.target_runtime import open_runtime
from paddle2onnx_py.verification.sensitivity import Deviation
from paddle2onnx_py.verification.settings import VerifySettings
from paddle2onnx_py.verification.verdict import Verdict

# MNN approximates some functions, and RKNN computes in float16.
_MIN_RTOL = {"mnn": 0.02, "rknn": 0.05}
_MIN_SHARE = 0.99  # of an output's values that must be within that tolerance


def check_in_target(
    target: str,
    pair: ModelPair,
    samples: list[Sample],
    settings: VerifySettings,
    report: Report,
    passed: Verdict,
) -> Verdict:
    """Adds its runs to the report. `passed` is the verdict in ONNX Runtime."""
    name, outputs = targets.load(target).runtime, [value.name for value in pair.model.graph.output]
    start = f"in ONNX Runtime, {passed.summary}"
    with open_runtime(target, settings) as runtime:
        if runtime is None:
            report.notes.append(
                f"To run the file in {name}, install it or name its Python with --runtime-python."
            )
            return replace(passed, summary=f"{start}; {name} is not installed")
        report.runtime = name = f"{name.rstrip(string.digits).strip()} {runtime.version}".strip()
        try:
            results = runtime.run(pair.path, [pair.onnx_feed(sample.feed) for sample in samples], outputs)
        except RunError as error:
            return Verdict("mismatch", f"{name} cannot run the model: {error}")
    if results is None:
        return replace(passed, summary=f"{start}; {name} builds an engine from the file, which was not run")
    if any(len(arrays) != len(outputs) for arrays in results):
        return Verdict("mismatch", f"{name} gives {len(results[0])} of the {len(outputs)} outputs")
    tolerances = pair.tolerances.at_least(_MIN_RTOL.get(target, 0))
    wrong: list[Comparison] = []
    shares: list[Agreement] = []
    for run, sample, arrays in zip(list(report.runs), samples, results, strict=True):
        if not run.agrees:  # ties or random numbers decide its outputs
            continue
        expected = [sample.outputs[i] for i in pair.interface.positions]
        actual = list(map(_restore_type, arrays, expected))
        found = tolerances.compare_outputs(outputs, actual, expected)
        report.runs.append(replace(run, outputs=found, note=f"in {name}"))
        for output, x, y in zip(found, actual, expected, strict=True):
            if output.problem:
                share = 1 - Deviation.of(x, y, tolerances.for_outputs).wrong_values / max(y.size, 1)
                if target not in _MIN_RTOL or share < _MIN_SHARE:
                    wrong.append(output)
                shares.append(Agreement(share, f"values of {output.name} match in {name}, which rounds more"))
    if wrong:
        return _judge_difference(name, pair, wrong)
    if not any(run.agrees for run in report.runs):
        return replace(passed, summary=f"{start}; {name} runs the file, but its outputs were not compared")
    return replace(passed, summary=f"{start}; {min(shares, default=f'they match in {name} too')}")


def _restore_type(actual: Array, expected: Array) -> Array:
    """Several runtimes have only 32-bit types, and add or drop axes of size 1."""
    has_same_axes = actual.squeeze().shape == expected.squeeze().shape
    return (actual.reshape(expected.shape) if has_same_axes else actual).astype(expected.dtype)


def _judge_difference(name: str, pair: ModelPair, wrong: list[Comparison]) -> Verdict:
    choices = (op for op in pair.index.ops.values() if op_traits.is_discontinuous(op))
    sensitive = pair.index.find_dependents(var for op in choices for var in variables(op.outputs))
    certain = [output for output in wrong if pair.interface.outputs[output.name] not in sensitive]
    first = (certain or wrong)[0]
    summary = f"the output {first.name} matches in ONNX Runtime, but not in {name}: {first.problem}"
    if certain:
        return Verdict("mismatch", summary)
    return Verdict(
        "inconclusive", f"{summary}; rounding may decide a near tie, so try other inputs with --feed"
    )
