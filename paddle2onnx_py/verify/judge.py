"""From both runtimes' answers to a verdict."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from paddle2onnx_py.dtypes import Array
from paddle2onnx_py.verify import op_traits
from paddle2onnx_py.verify.compare import silence
from paddle2onnx_py.verify.interface import Interface
from paddle2onnx_py.verify.locate import Findings, Locator
from paddle2onnx_py.verify.outline import Outline
from paddle2onnx_py.verify.reference import Reference
from paddle2onnx_py.verify.report import Cause, Report, Run, RunError, Verdict
from paddle2onnx_py.verify.runtime import Session, walk
from paddle2onnx_py.verify.samples import Sample
from paddle2onnx_py.verify.settings import VerifySettings
from paddle2onnx_py.verify.spans import origin
from paddle2onnx_py.verify.standard import Standard

_OLD_PADDLE = "name the Paddle that saved the model with --paddle-python"
_SEVERITY: list[Verdict] = ["passed", "inconclusive", "mismatch"]


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    summary: str
    cause: Cause | None = None


@dataclass
class Judge:
    outline: Outline
    interface: Interface
    reference: Reference
    standard: Standard
    model: onnx.ModelProto
    path: Path
    settings: VerifySettings
    report: Report

    def decide(self, samples: list[Sample]) -> Ruling:
        """Fills in the report's runs, trace and notes on the way."""
        self._findings: dict[int, Findings | str] = {}
        self._samples = samples
        self._run_onnx()
        rulings = []
        for number, run in enumerate(self.report.runs):
            if not run.agrees:
                rulings.append(ruling := self._explain(number, run))
                if ruling.verdict == "mismatch":
                    break
        reasons = self._note_silence()
        if all(reasons) and all(ruling.verdict == "passed" for ruling in rulings):
            rulings.insert(
                0, self._look_inside(f"the outputs are {' or '.join(sorted({*map(str, reasons)}))}")
            )
        if self.settings.report and not self._findings:
            self._examine(0)  # for the chart
        count = "the one run" if len(samples) == 1 else f"all {len(samples)} runs"
        agreed = Ruling("passed", f"the outputs match Paddle's in {count}")
        return max(rulings, key=lambda ruling: _SEVERITY.index(ruling.verdict), default=agreed)

    def _run_onnx(self) -> None:
        names = [value.name for value in self.model.graph.output]
        session = None
        for sample in self._samples:
            shapes = {x.onnx_name or x.var.name: sample.feed[x.var].shape for x in self.interface.inputs}
            self.report.runs.append(run := Run(sample.source, shapes))
            try:
                session = session or Session(self.path, self.settings.timeout)
                got = session.run(self._onnx_feed(sample))
            except RunError as error:
                run.problem = f"ONNX Runtime cannot run the model: {error}"
                return
            run.outputs = self.standard.compare(names, got, self._answer(sample))

    def _onnx_feed(self, sample: Sample) -> dict[str, Array]:
        """Only a model in half precision may take other dtypes than Paddle's."""
        return {
            x.onnx_name: sample.feed[x.var].astype(x.onnx_dtype if self.standard.is_half else x.dtype)
            for x in self.interface.inputs
            if x.onnx_name
        }

    def _answer(self, sample: Sample) -> list[Array]:
        return [sample.answer[position] for position in self.interface.positions]

    def _note_silence(self) -> list[str | None]:
        columns = zip(*map(self._answer, self._samples), strict=True)
        reasons = [silence(column, self.standard.tolerance) for column in columns]
        for run in self.report.runs:
            run.outputs = [
                replace(output, note=output.note or reason)
                for output, reason in zip(run.outputs, reasons, strict=False)
            ]
        return reasons

    def _examine(self, number: int) -> Findings | str:
        """The op-by-op comparison of a run, or why there can be none."""
        if number not in self._findings:
            self._findings[number] = found = self._locate(self._samples[number])
            if isinstance(found, Findings) and (found.fault or not self.report.trace):
                self.report.trace = found.trace
        return self._findings[number]

    def _locate(self, sample: Sample) -> Findings | str:
        if not any(origin(node, self.outline) for node in walk(self.model.graph)):
            return "its nodes do not bear this converter's names"
        outputs, timeout = self.interface.outputs, self.settings.timeout
        locator = Locator(
            self.outline, self.reference, self.standard, self.model, self.path, outputs, timeout
        )
        try:
            return locator.examine(sample.feed, self._onnx_feed(sample))
        except RunError as error:
            return f"running it op by op failed: {error}"

    def _explain(self, number: int, run: Run) -> Ruling:
        """Judge a run whose outputs differ."""
        wrong = [output for output in run.outputs if output.problem]
        symptom = run.problem or f"output {wrong[0].name}: {wrong[0].problem}"
        random = self.outline.downstream(filter(op_traits.is_random, self.outline.ops.values()))
        is_random = bool(wrong) and all(self.interface.outputs[output.name] in random for output in wrong)
        found = self._examine(number)
        if isinstance(found, str):
            self.report.notes.append(f"The cause cannot be located, since {found}.")
            if is_random:
                return Ruling("inconclusive", "the outputs that differ depend on random ops")
            changed = [op for op in self.outline.ops.values() if op_traits.changed_meaning(op)]
            if changed and self.standard.is_older:
                return Ruling("inconclusive", f"{symptom}; but {self._changed(changed[0].saved_type)}")
            return Ruling("mismatch", symptom)
        if found.fault:
            return self._blame(found.fault)
        if run.problem:
            return Ruling("mismatch", symptom)
        if found.drift and found.drift.kind == "tie":
            run.note = f"rounding tips a choice at {found.drift.op}, so this run was compared op by op"
            summary = f"every op matches Paddle's; the outputs differ through a near tie at {found.drift.op}"
            return Ruling("passed", summary, found.drift)
        if is_random and not found.drift:
            run.note = "random ops make the outputs differ, so this run was compared op by op"
            return self._look_inside("the outputs are random", number)
        if found.suspect:
            return self._blame(found.suspect)
        verdict: Verdict = "mismatch" if self.standard.is_chosen or self.standard.is_half else "inconclusive"
        if found.drift:
            summary = f"every op agrees on equal operands, but rounding accumulates from {found.drift.op} on"
            return Ruling(verdict, summary, found.drift)
        return Ruling(verdict, f"{symptom}; but it agrees with ONNX Runtime's graph optimisations off")

    def _blame(self, cause: Cause) -> Ruling:
        if cause.kind == "version":
            return Ruling("inconclusive", f"{cause.op} differs, but {self._changed(cause.type)}", cause)
        where = "".join(f" in {place}" for place in reversed(cause.within))
        return Ruling("mismatch", f"{cause.op} ({cause.type}){where} is the first op that differs", cause)

    def _changed(self, op_type: str) -> str:
        return f"Paddle {self.report.paddle} computes {op_type} otherwise than older ones; {_OLD_PADDLE}"

    def _look_inside(self, reason: str, number: int = 0) -> Ruling:
        """Judge by the inner tensors, where the outputs say nothing."""
        found = self._examine(number)
        if isinstance(found, str):
            return Ruling("inconclusive", f"{reason}, and the model cannot be looked into: {found}")
        if found.fault:
            return self._blame(found.fault)
        if not found.evidence:
            return Ruling("inconclusive", f"{reason}, and no tensor before them says more")
        return Ruling(
            "passed", f"{reason}, so {found.evidence:,} tensors before them were compared; all match"
        )
