"""The file in which batches record which model each output of a folder belongs to.

It is JSON lines, so a kill loses at most the line that was being written. A later line for an output
overrides an earlier one, and a line that cannot be read is skipped.
"""

import contextlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from paddle2onnx_py.support import files

_HEADER = json.dumps({"version": 1})


@dataclass(frozen=True, slots=True)
class Record:
    """A finished conversion or, with only the first three fields, a claim to an output's name."""

    output: str  # relative to the folder
    model: str
    is_named: bool
    fingerprint: str = ""
    data_name: str | None = None
    stamps: list[files.Stamp | None] = field(default_factory=list)  # of the output, and of its data file
    opset: int | None = None
    nodes: int | None = None
    nbytes: int | None = None
    warnings: list[str] = field(default_factory=list)
    side_files: dict[str, files.Stamp] = field(default_factory=dict)  # the copies beside the output

    @property
    def is_claim(self) -> bool:
        return not self.fingerprint

    def line(self) -> str:
        return json.dumps({name: getattr(self, name) for name in self.__slots__}) + "\n"


def read(folder: Path) -> dict[Path, Record]:
    """The records by the path of their output."""
    records = {}
    with (
        contextlib.suppress(OSError),
        (folder / files.JOURNAL_NAME).open(encoding="utf-8", errors="replace") as lines,
    ):
        for line in lines if lines.readline().strip() == _HEADER else ():
            with contextlib.suppress(ValueError, TypeError):
                record = Record(**json.loads(line))
                if files.is_inside(Path(record.output)) and Path(record.model).is_absolute():
                    records[folder / record.output] = record
    return records


def write(folder: Path, records: Iterable[Record]) -> None:
    """The caller holds the folder's lock, from before it read the records."""
    files.write_text(folder / files.JOURNAL_NAME, "".join([f"{_HEADER}\n", *map(Record.line, records)]))


def append(folder: Path, record: Record) -> None:
    path = folder / files.JOURNAL_NAME
    with files.exclusive(path), path.open("a", encoding="utf-8") as lines:
        lines.write(record.line())


def owner(path: Path) -> Path | None:
    """The model that a batch converted to this file, unless the file has been replaced since."""
    path, stamp = files.in_real_folder(path), files.stamp(path)
    for folder in path.parents if stamp else ():
        if record := read(folder).get(path):
            written = next(iter(record.stamps), None)
            if not written or not stamp or written[:2] == stamp[:2]:  # a move changes the last part
                return Path(record.model)
    return None
