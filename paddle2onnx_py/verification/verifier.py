"""The steps of a verification: pair the inputs and outputs, run Paddle, and judge the ONNX model."""

import re
from pathlib import Path

from paddle2onnx_py import edits, registry
from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.ir.program import Op, Program
from paddle2onnx_py.ir.weights import CompressedWeight
from paddle2onnx_py.onnx_io.loading import load_onnx
from paddle2onnx_py.onnx_io.naming import paddle_op_name
from paddle2onnx_py.options import Options
from paddle2onnx_py.registry.plugins import load_plugins
from paddle2onnx_py.verification.errors import RunError, RunTimeoutError
from paddle2onnx_py.verification.final_check import FinalCheck
from paddle2onnx_py.verification.inputs.samples import can_run_as_declared, collect_samples
from paddle2onnx_py.verification.interface import InterfaceError, format_shape, match_interfaces
from paddle2onnx_py.verification.judge import Judge
from paddle2onnx_py.verification.layer_check import Layer, check_against_layer
from paddle2onnx_py.verification.model_pair import ModelPair
from paddle2onnx_py.verification.onnx_graph import detach_weights, walk
from paddle2onnx_py.verification.paddle import versions
from paddle2onnx_py.verification.paddle.allowlist import build_allowlist
from paddle2onnx_py.verification.paddle.program_index import ProgramIndex
from paddle2onnx_py.verification.paddle.reference import open_reference
from paddle2onnx_py.verification.report import Report
from paddle2onnx_py.verification.runners.onnx_runtime import OnnxRuntimeRunner
from paddle2onnx_py.verification.runners.target_runtime import has_own_runtime
from paddle2onnx_py.verification.settings import VerifySettings
from paddle2onnx_py.verification.target_check import check_in_target
from paddle2onnx_py.verification.tolerances import Tolerances
from paddle2onnx_py.verification.verdict import Verdict

_PRODUCER = "paddle2onnx-py"


class Verifier:
    """Fills in `report`. Raises `VerificationError` only if a runtime is missing or broken."""

    def __init__(
        self,
        program: Program,
        path: Path,
        options: Options,
        settings: VerifySettings,
        report: Report,
        layer: Layer | None = None,
        final_path: Path | None = None,
    ) -> None:
        """With `final_path`, `path` is the same model without `int8` and `preprocess`."""
        self._final_path, self._preparation = final_path, edits.read_preparation(program, options)
        options = edits.expose_state(program, options)
        self._path, self._options, self._settings, self._report = path, options, settings, report
        if settings.runtime_python and not has_own_runtime(options.target):
            raise UsageError(
                f"--runtime-python has no effect for the target {options.target}; choose --target"
            )
        self._runner = OnnxRuntimeRunner(path, settings.time_limit)
        report.onnxruntime = self._runner.version
        self._index, self._layer = ProgramIndex(program), layer
        self._model, self._weights = detach_weights(load_onnx(path))

    def run(self) -> None:
        with load_plugins(self._options.plugins, self._options.custom_ops):
            verdict = self._decide()
        if verdict.status != "passed" and (node := self._find_node_of_other_model()):
            reason = f"the ONNX file was converted from another model, since this one has no op {node}"
            verdict = Verdict(verdict.status, reason if verdict.cause else f"{reason}; {verdict.summary}")
        report = self._report
        report.verdict, report.summary, report.cause = verdict.status, verdict.summary, verdict.cause
        report.trace = verdict.trace or report.trace

    def _decide(self) -> Verdict:
        index, model, settings, report = self._index, self._model, self._settings, self._report
        try:
            interface = match_interfaces(index.program, model.graph, self._options)
        except InterfaceError as error:
            return Verdict("mismatch", str(error))
        allowlist = build_allowlist(index, [x.var for x in interface.inputs], interface.results)
        if allowlist.blocking:
            return Verdict(
                "inconclusive",
                f"the outputs depend on unsupported ops ({_list_types(allowlist.blocking)}), which Paddle is "
                "not allowed to run; if the file was made with --plugin or --custom-op, repeat that option",
            )
        if allowlist.unsupported:
            types = _list_types(allowlist.unsupported)
            report.notes.append(f"Paddle did not run these unsupported ops, which no output needs: {types}.")
        arrays = edits.set_weights(index.program, self._options.set_weights)
        # Paddle cannot expand these by itself.
        weights = {x: x.data.load() for x in index.program.weights if isinstance(x.data, CompressedWeight)}
        weights |= {index.vars[name]: array for name, array in arrays.items()}
        with open_reference(index, allowlist.allowed, weights, settings) as reference:
            report.paddle = reference.process.version()
            tolerances = Tolerances(index, model.graph, report.paddle, settings)
            report.rtol, report.atol = tolerances.for_outputs.rtol, tolerances.for_outputs.atol
            pair = ModelPair(
                index, reference, model, self._weights, self._path, self._runner, interface, tolerances
            )
            try:
                samples = collect_samples(
                    reference, interface, settings, tolerances.is_half, self._preparation
                )
            except RunError as error:
                return self._diagnose_paddle_failure(error, pair)
            verdict = Judge(pair, samples, report).decide()
            if verdict.status == "passed" and self._final_path:
                runner = OnnxRuntimeRunner(self._final_path, settings.time_limit)
                verdict = FinalCheck(pair, runner, self._options, self._preparation).judge(samples, verdict)
        if verdict.status == "passed" and self._layer:
            main = index.program.main
            if weights or [x.var for x in interface.inputs] != main.args or interface.results != main.results:
                report.notes.append(
                    "The layer itself was not run, since the model is cut or has other weights."
                )
            else:
                verdict = check_against_layer(self._layer, pair, samples, verdict)
        if (
            verdict.status == "passed"
            and not self._final_path
            and has_own_runtime(target := self._options.target)
        ):
            return check_in_target(target, pair, samples, settings, report, verdict)
        return verdict

    def _diagnose_paddle_failure(self, error: RunError, pair: ModelPair) -> Verdict:
        """The cause may be Paddle's version, the input shapes, or the model."""
        program, settings, report = self._index.program, self._settings, self._report
        if needed := versions.find_needed_release(program, report.paddle):
            return Verdict(
                "inconclusive",
                f"Paddle {report.paddle} is too old for this model, which has PIR version {program.version}; "
                f"use --paddle-python to choose a Python that has Paddle {needed} or later",
            )
        if custom := self._find_custom_ops(pair):
            return Verdict(
                "inconclusive",
                f"Paddle needs the code of the custom op {custom}; name its library with --paddle-library",
            )
        if removed := re.search(r"Operator \((\w+)\) is not registered", str(error)):
            advice = "use --paddle-python to choose a Python that has Paddle 2.6"
            return Verdict(
                "inconclusive", f"Paddle {report.paddle} does not have the op {removed[1]}; {advice}"
            )
        if not settings.feeds and not isinstance(error, RunTimeoutError):
            changed = ", ".join(
                x.var.name + shape
                for x in pair.interface.inputs
                if (shape := format_shape(x.shape)) != format_shape(x.var.shape or ())
            )
            if changed and can_run_as_declared(pair.reference, pair.interface, settings):
                if self._options.input_shapes:
                    return Verdict("inconclusive", f"the shapes {changed} do not fit the model: {error}")
                return Verdict("mismatch", f"the ONNX model takes {changed}, which Paddle's model rejects")
        if pair.tolerances.is_from_older_paddle:
            report.notes.append("An older Paddle saved this model. Use --paddle-python to run that version.")
        advice = (
            "check the feeds" if settings.feeds else "give it inputs with --feed, or sizes with --input-shape"
        )
        advice += ", or more time with --timeout" * isinstance(error, RunTimeoutError)
        return Verdict("inconclusive", f"Paddle cannot run this model: {str(error).rstrip('.')}; {advice}")

    def _find_custom_ops(self, pair: ModelPair) -> str:
        """A legacy program does not mark them, so there any op with a mapper of the user's counts."""
        ops = [op for op in self._index.ops.values() if op.saved_at in pair.reference.allowed]
        custom = [op for op in ops if not registry.is_built_in(registry.default_mapper(op.type).function)]
        custom = [op for op in custom if op.is_custom or self._index.program.format == "legacy"]
        return "" if self._settings.paddle_libraries else _list_types(custom)

    def _find_node_of_other_model(self) -> str | None:
        """This converter names each node after its op, so its files show which program they came from."""
        for node in walk(self._model.graph.node) if self._model.producer_name == _PRODUCER else ():
            op = self._index.source_op(node)
            if paddle_op_name(node.name) and not (op and node.name.startswith(op.location)):
                return node.name
        return None


def _list_types(ops: list[Op]) -> str:
    return ", ".join(sorted({op.saved_type for op in ops}))
