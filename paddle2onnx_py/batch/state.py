"""What earlier runs wrote into an output folder.

The state is a journal of JSON lines, so a kill costs at most the line that was being written. Whatever
cannot be read counts as never converted.
"""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

from paddle2onnx_py import files
from paddle2onnx_py.batch.jobs import Job, stamp
from paddle2onnx_py.batch.results import Outcome

NAME = ".paddle2onnx.state"
_HEADER = json.dumps({"version": 1})


@dataclass(frozen=True, slots=True)
class Record:
    output: str  # relative to the folder
    model: str
    is_named: bool
    fingerprint: str
    data_name: str | None
    stamps: list[list[int] | None]  # of the output, and of its data file
    opset: int | None
    nodes: int | None
    nbytes: int | None
    warnings: list[str]

    def line(self) -> str:
        return json.dumps({name: getattr(self, name) for name in self.__slots__}) + "\n"


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records: dict[Path, Record] = {}
        self._path = folder / NAME
        with contextlib.suppress(OSError), self._path.open(encoding="utf-8", errors="replace") as lines:
            for line in lines if lines.readline().strip() == _HEADER else ():
                with contextlib.suppress(ValueError, TypeError):
                    record = Record(**json.loads(line))
                    if files.is_inside(Path(record.output)) and Path(record.model).is_absolute():
                        self.records[folder / record.output] = record

    def compact(self) -> None:
        """Start the journal afresh, which also shows early whether the folder can be written."""
        files.write_text(self._path, "".join([f"{_HEADER}\n", *map(Record.line, self.records.values())]))

    def recall(self, job: Job, fingerprint: str) -> Outcome | None:
        """The earlier outcome, if neither what went in nor what came out has changed."""
        record = self.records.get(job.output)
        if record is None or record.fingerprint != fingerprint:
            return None
        data_path = job.output.with_name(record.data_name) if record.data_name else None
        if record.stamps != _stamps(job.output, data_path) or None in record.stamps:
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
        )

    def record(self, job: Job, fingerprint: str, outcome: Outcome) -> None:
        record = Record(
            output=job.output.relative_to(self.folder).as_posix(),
            model=str(job.model),
            is_named=job.is_named,
            fingerprint=fingerprint,
            data_name=outcome.data_path.name if outcome.data_path else None,
            stamps=_stamps(job.output, outcome.data_path),
            opset=outcome.opset,
            nodes=outcome.nodes,
            nbytes=outcome.nbytes,
            warnings=outcome.warnings,
        )
        with files.blaming(self._path), self._path.open("a", encoding="utf-8") as journal:
            journal.write(record.line())


def _stamps(*paths: Path | None) -> list[list[int] | None]:
    return [stamp(path) for path in paths if path]
