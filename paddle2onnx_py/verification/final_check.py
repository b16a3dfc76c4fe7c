"""Judge a file with `int8` or `preprocess`, after the plain file of the same model has passed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.options import Options
from paddle2onnx_py.preprocessing.preparation import Preparation
from paddle2onnx_py.verification.decisions import compare_decisions
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.inputs.samples import GENERATED, Sample
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.runners.onnx_runtime import OnnxRuntimeRunner
from paddle2onnx_py.verification.verdict import Verdict

_MIN_AGREEMENT = 0.99  # of a float file whose outputs are not within the tolerance


@dataclass(frozen=True)
class FinalCheck:
    pair: ModelPair
    runner: OnnxRuntimeRunner  # of the final file
    options: Options
    preparation: Preparation | None

    def judge(self, samples: list[Sample], passed: Verdict) -> Verdict:
        names, is_int8 = [value.name for value in self.pair.model.graph.output], self.options.int8
        start = f"{'in float32' if is_int8 else 'without preprocessing'}, {passed.summary}"
        try:
            session = self.runner.load()
            runs = [(session(feed), expected) for feed, expected in map(self._prepare, samples)]
        except RunError as error:
            return Verdict("mismatch", f"{start}; however, the file itself cannot run: {error}")
        is_generated = samples[0].source == GENERATED
        if is_generated and self.options.calibration_sources:  # noise lies outside the calibrated ranges
            return replace(
                passed, summary=f"{start}; the int8 file runs, and calibration checks its accuracy"
            )
        if not is_int8 and all(self._matches(names, *run) for run in runs):
            return replace(passed, summary=f"{start}; the outputs also match when the model is given pixels")
        agreement, bar = (
            compare_decisions(names, runs),
            self.options.agreement_bar if is_int8 else _MIN_AGREEMENT,
        )
        summary = f"{start}; {'in int8' if is_int8 else 'from pixels'}, {agreement}"
        if agreement.share >= bar and (is_int8 or passed.cause):
            return replace(passed, summary=summary)
        if is_generated and (is_int8 or passed.cause):
            return Verdict("inconclusive", f"{summary}; try real inputs with --feed")
        shortfall = (
            f"which is less than {bar * 100:g}%" if agreement.share < bar else "but not within the tolerance"
        )
        return Verdict("mismatch", f"{summary}, {shortfall}")

    def _prepare(self, sample: Sample) -> tuple[dict[str, Array], list[Array]]:
        """The file's feed, and Paddle's outputs for the same pixels."""
        pair, feed, outputs = self.pair, self.pair.onnx_feed(sample.feed), sample.outputs
        for x in pair.interface.inputs:
            if self.preparation and x.onnx_name and x.var.name == self.preparation.input_name:
                feed[x.onnx_name] = pixels = self.preparation.to_pixels(sample.feed[x.var])
                exact = {**sample.feed, x.var: self.preparation.to_input(pixels)}
                outputs = pair.reference.run(exact, pair.interface.results)
        return feed, [outputs[i] for i in pair.interface.positions]

    def _matches(self, names: list[str], actual: Sequence[Any], expected: list[Array]) -> bool:
        return not any(x.problem for x in self.pair.tolerances.compare_outputs(names, actual, expected))
