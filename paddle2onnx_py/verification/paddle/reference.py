"""The reference results: what Paddle computes for a saved model, or for a part of it."""

import contextlib
import hashlib
import shutil
import tempfile
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.program import Op, Program, Var, variables
from paddle2onnx_py.parser.file_type import wrap_os_errors
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.paddle.allowlist import Site
from paddle2onnx_py.verification.paddle.editor import ProgramEditor
from paddle2onnx_py.verification.paddle.instrument import TRIP_COUNT, InstrumentedProgram, Probe, name_input
from paddle2onnx_py.verification.paddle.legacy_editor import LegacyEditor
from paddle2onnx_py.verification.paddle.pir_editor import PirEditor
from paddle2onnx_py.verification.paddle.process import PaddleProcess, paddle_process
from paddle2onnx_py.verification.paddle.program_index import ProgramIndex
from paddle2onnx_py.verification.settings import VerifySettings


@dataclass(frozen=True)
class Reference:
    """Paddle never gets the saved program itself, only programs that are built from its allowed ops."""

    index: ProgramIndex
    allowed: Mapping[Site, str]
    replaced_weights: Mapping[Var, Array]
    process: PaddleProcess
    saved: bytes
    params: Path | None
    scratch: Path
    timeout: float
    is_stateless: bool

    def run(self, feed: Mapping[Var, Array], results: Sequence[Var]) -> list[Array]:
        """If these are the model's own inputs and outputs, all its allowed ops run as they were saved."""
        program = self.index.program
        inputs = [var for var in feed if var not in program.lengths.values()]
        if self.replaced_weights or inputs != program.main.args or results != program.main.results:
            fetched = self.fetch(Probe(feed, dict.fromkeys(results)))
            outputs = [fetched[var][0] if var in fetched else None for var in results]
        else:
            named_feed = dict(ChainMap(*(name_input(var.name, var, feed, program) for var in inputs)))
            outputs = [array for _, array in self._execute(self._editor().serialize_unedited(), named_feed)]
        arrays = [array for array in outputs if array is not None]
        if len(arrays) != len(results):
            raise RunError(f"it returned {len(arrays)} of the {len(results)} outputs")
        return arrays

    def fetch(self, probe: Probe) -> dict[Var, list[Array | None]]:
        """The value of each fetched variable, in each of the probe's iterations."""
        program = self._instrument(probe)
        outputs = dict(self._execute(program.serialized, program.feed)) if program.fetch_names else {}
        return {var: [outputs[name] for name in names] for var, names in program.fetch_names.items()}

    def count_iterations(
        self, loop: Op, feed: Mapping[Var, Array], outer: Mapping[Op, range], limit: int
    ) -> int:
        """The loop's trip count up to `limit`, in the given iteration of each outer loop."""
        if loop.saved_at not in self.allowed:
            raise RunError(f"the loop {loop.name} is withheld from Paddle")
        program = self._instrument(Probe(feed, iterations=outer, counted_loop=loop, count_limit=limit))
        count = dict(self._execute(program.serialized, program.feed))[TRIP_COUNT]
        return 0 if count is None else int(count.item())

    def can_compute(self, var: Var) -> bool:
        op = self.index.producers.get(var)
        return op is None or op.saved_at is None or op.saved_at in self.allowed

    def _instrument(self, probe: Probe) -> InstrumentedProgram:
        feed = {**probe.feed, **self.replaced_weights}
        fetches = [var for var in probe.fetches if var in feed or self.can_compute(var)]
        return InstrumentedProgram(self.index, self._editor(), replace(probe, feed=feed, fetches=fetches))

    def _editor(self) -> ProgramEditor:
        if self.index.program.format == "pir":
            return PirEditor(self.saved, self.allowed)
        return LegacyEditor(self.saved, self.allowed, {var.name for var in self.index.program.weights})

    def _execute(self, program: bytes, feed: Mapping[str, Array]) -> list[tuple[str, Array | None]]:
        path = self.scratch / ("model.json" if self.index.program.format == "pir" else "model.pdmodel")
        path.write_bytes(program)
        key = f"{path} {hashlib.sha256(program).hexdigest()}" if self.is_stateless else ""
        return self.process.run(path, self.params, feed, self.timeout, key)


@contextlib.contextmanager
def open_reference(
    index: ProgramIndex, allowed: Mapping[Site, str], weights: Mapping[Var, Array], settings: VerifySettings
) -> Iterator[Reference]:
    with wrap_os_errors(index.program.path):
        saved = index.program.path.read_bytes()
    with (
        paddle_process(settings.paddle_python, settings.paddle_libraries) as process,
        tempfile.TemporaryDirectory() as scratch,
    ):
        params = _combine_weight_files(index.program, Path(scratch, "model.pdiparams"))
        is_stateless = not any(map(_may_keep_state, index.ops.values()))
        yield Reference(
            index, allowed, weights, process, saved, params, Path(scratch), settings.time_limit, is_stateless
        )


def _may_keep_state(op: Op) -> bool:
    """In a predictor that is reused, such an op may see what the last run left."""
    if op.type.startswith("index_"):  # some copy their operand only into a result that is not yet allocated
        return True
    is_in_place = op.saved_type.endswith("_") and op.type != "batch_norm"
    return is_in_place or bool(op.blocks) or any(var.is_list for var in variables(op.outputs))


def _combine_weight_files(program: Program, target: Path) -> Path | None:
    """A combined file is the files of the single weights, concatenated in the order of their names."""
    if len(program.weight_paths) <= 1:
        return program.weight_paths[0] if program.weights else None
    with target.open("wb") as combined:
        for _, path in sorted(zip((var.name for var in program.weights), program.weight_paths, strict=True)):
            with wrap_os_errors(path), path.open("rb") as file:
                shutil.copyfileobj(file, combined)
    return target
