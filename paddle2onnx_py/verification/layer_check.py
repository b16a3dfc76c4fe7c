"""Compare a saved program with the live layer that it came from, since Paddle's saver can lose a write."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.verification import op_traits
from paddle2onnx_py.verification.inputs.samples import Sample
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.verdict import Verdict

Layer: TypeAlias = Callable[[Sequence[Array]], list[Array]]

_MIN_RTOL = 0.01  # the layer may run on a GPU, which multiplies with fewer digits


def check_against_layer(layer: Layer, pair: ModelPair, samples: list[Sample], passed: Verdict) -> Verdict:
    """`passed` is the verdict against the whole saved program."""
    program, random = pair.index.program, op_traits.random_results(pair.index)
    tolerances, errors = pair.tolerances.at_least(_MIN_RTOL), []
    for number, sample in enumerate(samples, 1):
        try:
            expected = layer([sample.feed[var] for var in program.main.args])
        except Exception as error:  # its own code may reject sizes that its input_spec allows
            errors.append(f"{type(error).__name__}: {error}")
            continue
        start = "Paddle saved a program that differs from the layer"
        if len(expected) != len(sample.outputs):
            return Verdict("mismatch", f"{start}: it has {len(sample.outputs)} outputs, not {len(expected)}")
        compared = tolerances.compare_outputs(program.output_names, sample.outputs, expected)
        for output, var in zip(compared, program.main.results, strict=True):
            if output.problem and var not in random:
                problem = output.problem.replace("Paddle's", "the layer's")
                advice = "look for a write through a view, as in y[0][1] = 0, and write y[0, 1] = 0"
                return Verdict("mismatch", f"{start}, in {output.name} of run {number}: {problem}; {advice}")
    if len(errors) == len(samples):
        return Verdict(
            "inconclusive", f"the layer itself fails with {errors[0]}; give it inputs that it takes as feeds"
        )
    return replace(passed, summary=f"{passed.summary}; the layer itself gives the same outputs")
