"""What earlier runs wrote into an output folder, and what runs in progress have claimed in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from paddle2onnx_py.api.batch.jobs import Job
from paddle2onnx_py.api.batch.results import Outcome
from paddle2onnx_py.onnx_io import journal
from paddle2onnx_py.onnx_io.journal import Record
from paddle2onnx_py.support import files


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records = journal.read(folder)

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Bring the records up to date, and save them afterwards. Other runs wait meanwhile."""
        with files.exclusive(self.folder / files.JOURNAL_NAME):
            self.records = journal.read(self.folder)
            yield
            journal.write(self.folder, self.records.values())

    def claim(self, jobs: Iterable[Job]) -> None:
        """Keep other runs from choosing the names of outputs that are still to be written."""
        for job in jobs:
            if not job.replaces and not files.stamp(job.output):
                self.records[job.output] = self._claim(job)

    def release(self, jobs: Iterable[Job]) -> None:
        """Withdraw the claims that no conversion has followed."""
        for job in jobs:
            if self.records.get(job.output) == self._claim(job):
                del self.records[job.output]

    def own_stamp(self, model: Path, output: Path) -> files.Stamp | None:
        """The stamp of `output`, if `model` was the last to be converted to it."""
        record = self.records.get(output)
        return files.stamp(output) if record and not record.is_claim and Path(record.model) == model else None

    def own_side_files(self, model: Path, output: Path) -> dict[str, files.Stamp]:
        record = self.records.get(output)
        return record.side_files if record and Path(record.model) == model else {}

    def find_unchanged(self, job: Job, fingerprint: str) -> Outcome | None:
        """The earlier outcome, if neither what went in nor what came out has changed."""
        record = self.records.get(job.output)
        if record is None or record.fingerprint != fingerprint:
            return None
        data_path = job.output.with_name(record.data_name) if record.data_name else None
        if record.stamps != _stamps(job.output, data_path) or None in record.stamps:
            return None
        side_files = [job.output.with_name(name) for name in record.side_files]
        if not all(path.is_file() for path in side_files):
            return None
        return Outcome(
            job.model,
            job.output,
            "unchanged",
            warnings=record.warnings,
            opset=record.opset,
            nodes=record.nodes,
            nbytes=record.nbytes,
            data_path=data_path,
            verified=job.settings.verify is not None,
            side_files=side_files,
        )

    def record(self, job: Job, fingerprint: str, outcome: Outcome) -> None:
        record = replace(
            self._claim(job),
            fingerprint=fingerprint,
            data_name=outcome.data_path.name if outcome.data_path else None,
            stamps=_stamps(job.output, outcome.data_path),
            opset=outcome.opset,
            nodes=outcome.nodes,
            nbytes=outcome.nbytes,
            warnings=outcome.warnings,
            side_files={path.name: stamp for path in outcome.side_files if (stamp := files.stamp(path))},
        )
        journal.append(self.folder, record)

    def _claim(self, job: Job) -> Record:
        return Record(job.output.relative_to(self.folder).as_posix(), str(job.model), job.is_named)


def _stamps(*paths: Path | None) -> list[files.Stamp | None]:
    return [files.stamp(path) for path in paths if path]
