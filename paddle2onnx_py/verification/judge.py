"""Run the ONNX model on the samples, and reach a verdict."""

from dataclasses import replace
from typing import Any

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.verification import op_traits
from paddle2onnx_py.verification.compare import explain_uninformative
from paddle2onnx_py.verification.difference import Difference
from paddle2onnx_py.verification.errors import RunError, RunTimeoutError
from paddle2onnx_py.verification.inputs.samples import GENERATED, Sample
from paddle2onnx_py.verification.locate.coverage import Coverage, describe_unreached
from paddle2onnx_py.verification.locate.lockstep import Lockstep
from paddle2onnx_py.verification.locate.search import Findings, Purpose, compare_op_by_op
from paddle2onnx_py.verification.locate.subgraph import InstrumentedGraph
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.report import Cause, Report, Run
from paddle2onnx_py.verification.verdict import Verdict, blame

# After this much work, a run is compared op by op only if its outputs differ.
_MAX_SURVEYED_RUNS, _MAX_SURVEYED_ELEMENTS = 4, 1 << 26
_MAX_LISTED = 4
_SLOWDOWN = 3  # of Paddle, when it returns every tensor


class Judge:
    """Also fills in the report's runs, trace and notes."""

    def __init__(self, pair: ModelPair, samples: list[Sample], report: Report) -> None:
        self._pair, self._samples, self._report = pair, samples, report
        self._names = [value.name for value in pair.model.graph.output]
        self._differing: dict[int, dict[str, Any]] = {}  # the ONNX model's wrong outputs, by run
        self._coverage = Coverage(pair)
        self._graphs: dict[tuple[str, str], InstrumentedGraph] = {}
        self._inner_matches = self._elements = 0
        self._obstacle = (
            "" if pair.has_op_names else "the nodes of the ONNX file are not named after Paddle's ops"
        )

    def decide(self) -> Verdict:
        reasons, verdicts = self._compare_outputs(), [Verdict("passed")]
        for number, run in sorted(enumerate(self._report.runs), key=lambda pair: pair[1].agrees):
            if not run.agrees or (number < _MAX_SURVEYED_RUNS and self._elements < _MAX_SURVEYED_ELEMENTS):
                verdicts.append(self._judge_run(number, run))
                if verdicts[-1].status == "mismatch":
                    return verdicts[-1]
        if self._pair.has_op_names and self._coverage.describe_missed():
            findings = self._compare_ops(self._samples[0], Purpose.FORCE)
            if findings and findings.fault:
                self._report.notes.append("No run takes that branch, so it was forced in both models.")
                return blame(findings.fault, findings.mark(findings.fault))
        if all(reasons) and self._depends_on_values():
            verdicts.insert(0, self._judge_inner_tensors(" or ".join(sorted({*map(str, reasons)}))))
        if (verdict := max(verdicts, key=Verdict.severity)).status != "passed":
            return verdict
        return replace(verdict, summary=(verdict.summary or self._describe_match()) + self._describe_gaps())

    def _expected(self, sample: Sample) -> dict[str, Array]:
        outputs = (sample.outputs[position] for position in self._pair.interface.positions)
        return dict(zip(self._names, outputs, strict=True))

    def _compare_outputs(self) -> list[str | None]:
        """Add the runs to the report. Returns for each output why it is uninformative, if it is."""
        pair, session = self._pair, None
        expected = [[sample.outputs[i] for i in pair.interface.positions] for sample in self._samples]
        reasons = [explain_uninformative(x, pair.tolerances.for_outputs) for x in zip(*expected, strict=True)]
        for number, sample in enumerate(self._samples):
            shapes = {x.onnx_name or x.var.name: sample.feed[x.var].shape for x in pair.interface.inputs}
            self._report.runs.append(run := Run(sample.source, shapes))
            try:
                session = session or pair.runner.load()
                actual = session(pair.onnx_feed(sample.feed))
            except RunError as error:
                run.problem = f"{pair.runner.name} cannot run the model: {error}"
                if session is None or isinstance(error, RunTimeoutError):
                    break
                continue
            compared = pair.tolerances.compare_outputs(self._names, actual, expected[number])
            run.outputs = [replace(x, note=x.note or why) for x, why in zip(compared, reasons, strict=True)]
            rows = zip(compared, map(pair.tolerances.reconcile_dtype, actual, expected[number]), strict=True)
            self._differing[number] = {output.name: x for output, (x, _) in rows if output.problem}
        return reasons

    def _compare_ops(self, sample: Sample, purpose: Purpose) -> Findings | None:
        if not self._pair.has_op_names:
            return None
        pair = self._pair
        if sample.time_limit:
            pair = replace(pair, reference=replace(pair.reference, timeout=sample.time_limit * _SLOWDOWN))
        lockstep = Lockstep(pair, sample.feed, sample.source == GENERATED, self._graphs)
        try:
            findings = compare_op_by_op(lockstep, self._coverage, purpose)
        except RunError as error:
            self._obstacle = f"running the model op by op failed: {error}"
            return None
        self._report.trace = self._report.trace or findings.trace
        self._inner_matches = max(self._inner_matches, findings.informative_matches)
        self._elements += sum(x.size for x in findings.main.expected.values())
        return findings

    def _judge_run(self, number: int, run: Run) -> Verdict:
        pair, sample = self._pair, self._samples[number]
        findings = self._compare_ops(sample, Purpose.SURVEY if run.agrees else Purpose.EXPLAIN)
        if findings and findings.fault:
            return blame(findings.fault, findings.mark(findings.fault))
        if run.agrees:
            return Verdict("passed")
        if findings and findings.unreliable:
            return self._judge_unreliable(run, findings, findings.unreliable)
        if not findings:
            self._add_note(f"The cause cannot be located, because {self._obstacle}.")
        if run.problem:
            return Verdict("mismatch", run.problem)
        random = op_traits.random_results(pair.index)
        wrong = {
            name: x
            for name, x in self._differing[number].items()
            if pair.interface.outputs[name] not in random
        }
        if not wrong:
            run.note = "random ops make the outputs differ"
            return self._judge_inner_tensors("random")
        if findings and findings.suspect:
            return blame(findings.suspect, findings.mark(findings.suspect))
        symptom = next(
            f"the output {x.name} does not match: {x.problem}" for x in run.outputs if x.name in wrong
        )
        if not findings and (changed := pair.tolerances.find_changed_op(pair.index.ops.values())):
            return Verdict("inconclusive", f"{symptom}; however, {self._describe_change(changed.saved_type)}")
        unchecked = next(filter(op_traits.has_preconditions, pair.index.ops.values()), None)
        if not findings and unchecked and sample.source == GENERATED:
            advice = f"{unchecked.name} may not be defined for generated inputs; give real ones with --feed"
            return Verdict("inconclusive", f"{symptom}; however, {advice}")
        verdict = Difference(pair, sample, wrong, self._expected(sample), findings).judge(symptom)
        if verdict.status != "passed":
            return verdict
        run.note = "only rounding makes the outputs differ"
        if matching := sum(other.agrees for other in self._report.runs):
            others = f"in run {number + 1}; {matching} of {len(self._report.runs)} runs match fully"
            return replace(verdict, summary=f"{verdict.summary} {others}")
        return verdict

    def _judge_unreliable(self, run: Run, findings: Findings, cause: Cause) -> Verdict:
        """Paddle is no reference for one op of this run. Another run may still show that op to be right."""
        if cause.kind == "version":
            run.note = f"the op {cause.op} differs, but {self._describe_change(cause.type)}"
        else:
            run.note = f"{cause.op} is not defined for these inputs; try others with --seed or --feed"
        if run.source == GENERATED and any(other.agrees for other in self._report.runs):
            return Verdict("passed")
        return Verdict("inconclusive", run.note, cause, findings.mark(cause))

    def _depends_on_values(self) -> bool:
        """A constant output proves enough if the inputs can change only its shape."""
        inputs = (x.var for x in self._pair.interface.inputs)
        dependents = self._pair.index.find_dependents(inputs, op_traits.reads_only_shapes)
        return not dependents.isdisjoint(self._pair.interface.results)

    def _judge_inner_tensors(self, reason: str) -> Verdict:
        """`reason` is why the outputs prove nothing, such as "empty"."""
        start = f"the outputs are {reason}"
        if count := self._inner_matches:
            return Verdict("passed", f"{start}, but the tensors before them match ({count:,} compared)")
        if reason == "constant" and len(self._samples) > 1 and not self._obstacle:
            return Verdict("passed", f"{start} in every run, as Paddle's are, and every op matches")
        obstacle = self._obstacle or "no tensor before them can show that the models match"
        advice = (
            "end the model earlier with --outputs" if reason == "random" else "try real inputs with --feed"
        )
        return Verdict("inconclusive", f"{start}, and {obstacle}; {advice}")

    def _describe_match(self) -> str:
        if self._obstacle and not self._inner_matches:
            self._add_note(f"Only the outputs were compared, because {self._obstacle}.")
        inside = f", and so do the tensors before them ({self._inner_matches:,} compared)"
        return f"the outputs match Paddle's{inside if self._inner_matches > len(self._names) else ''}"

    def _describe_gaps(self) -> str:
        if self._report.trace:
            missed = self._coverage.describe_missed()
        else:
            missed = describe_unreached(self._pair.reference, [sample.feed for sample in self._samples])
        more = f" and {len(missed) - _MAX_LISTED} more" if len(missed) > _MAX_LISTED else ""
        return f"; no run reached {', '.join(missed[:_MAX_LISTED])}{more}" if missed else ""

    def _describe_change(self, op_type: str) -> str:
        return (
            f"Paddle {self._report.paddle} computes {op_type} differently from older versions; "
            "use --paddle-python to run the version that saved the model"
        )

    def _add_note(self, note: str) -> None:
        if note not in self._report.notes:
            self._report.notes.append(note)
