"""Judge a run whose outputs differ although no op was found to be wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.verification import op_traits
from paddle2onnx_py.verification.inputs.samples import GENERATED, Sample
from paddle2onnx_py.verification.locate.search import Findings
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.sensitivity import Deviation, is_repeatable, perturb
from paddle2onnx_py.verification.verdict import Verdict

_MIN_AGREEMENT = 0.95  # where the ops do not show that the file is right: in float16, or from another tool
_MIN_VALUES = 8  # the share of a smaller output, such as the number of boxes, says little


@dataclass(frozen=True)
class Difference:
    """`actual` and `expected` have the outputs that differ. `findings` is None if no op could be compared."""

    pair: ModelPair
    sample: Sample
    actual: Mapping[str, Any]
    expected: Mapping[str, Array]
    findings: Findings | None

    def judge(self, symptom: str) -> Verdict:
        is_traced = self.findings and self.actual.keys() <= set(self.findings.main.names)
        has_dtypes = all(
            getattr(x, "dtype", None) == self.expected[name].dtype for name, x in self.actual.items()
        )
        if not has_dtypes or (self.findings and not is_traced):
            return Verdict("mismatch", symptom)
        if self._drifts_without_optimizer() or self._is_within_noise():
            return self._judge_rounding()
        if self.findings:
            symptom += f"; it matches when {self.pair.runner.name} does not optimize the graph"
        return Verdict("mismatch", symptom)

    def _drifts_without_optimizer(self) -> bool:
        if not (self.findings and self.findings.drift):
            return False
        totals = map(self.findings.main.compare_cumulative, self.actual)
        is_coarse = self.findings.drift.kind == "tie" or self.pair.tolerances.is_half
        return is_coarse or all(total is None or total.problem for total in totals)

    def _is_within_noise(self) -> bool:
        """Whether a little noise on the inputs changes each output as much as the two models differ."""
        pair, tolerance = self.pair, self.pair.tolerances.for_outputs
        if not is_repeatable(pair.model.graph.node) and not op_traits.random_results(pair.index):
            return False
        if self.findings:
            noise = list(self.findings.main.measure_cumulative_noise(list(self.actual)))
        else:
            session, names = pair.runner.load(), [value.name for value in pair.model.graph.output]
            feeds = perturb(pair.onnx_feed(self.sample.feed), pair.tolerances.is_half)
            runs = (dict(zip(names, session(feed), strict=True)) for feed in feeds)
            noise = [
                {name: self._deviate(name, run[name], x) for name, x in self.actual.items()} for run in runs
            ]
        observed = {name: Deviation.of(x, self.expected[name], tolerance) for name, x in self.actual.items()}
        return all(any(run[name].explains(observed[name]) for run in noise) for name in observed)

    def _deviate(self, name: str, noisy: Any, exact: Array) -> Deviation:
        reconciled, _ = self.pair.tolerances.reconcile_dtype(noisy, self.expected[name])
        return Deviation.of(reconciled, exact, self.pair.tolerances.for_outputs)

    def _judge_rounding(self) -> Verdict:
        tolerances, findings = self.pair.tolerances, self.findings
        names = [name for name in self.actual if self.expected[name].size >= _MIN_VALUES] or self.actual
        agreement = min(tolerances.measure_agreement(x, self.actual[x], self.expected[x]) for x in names)
        drift = findings.drift if findings else None
        is_tie = drift is not None and drift.kind == "tie"
        reason = "rounding decides a near tie" if is_tie else "rounding errors exceed the tolerance"
        summary = f"{reason}{f' at {drift.op}' if drift else ''}, and {agreement}"
        passed = Verdict("passed", summary, drift, agreement=agreement.share)
        if findings:
            passed = replace(
                passed, summary=f"every op matches Paddle's; {summary}", trace=findings.mark(drift)
            )
        if tolerances.is_set_by_user and not is_tie:
            return replace(passed, status="mismatch", summary=f"your tolerance is not met: {passed.summary}")
        if agreement.share >= _MIN_AGREEMENT:
            return passed
        if findings and not tolerances.is_half and (is_tie or self._is_within_noise()):
            return passed
        if tolerances.is_half and self.sample.source != GENERATED:
            return replace(passed, status="mismatch", summary=f"float16 is not accurate enough: {summary}")
        return replace(passed, status="inconclusive", summary=f"{summary}; try real inputs with --feed")
