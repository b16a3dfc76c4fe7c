"""Recordings of legacy models: one archive per test module, with a folder per row."""

import functools
import io
import tarfile
from pathlib import Path

import numpy as np

from tests.harness.cases import Recording
from tests.harness.inputs import RUNS

FIXTURES = Path(__file__).parents[1] / "fixtures"


def save(family, recordings):
    """Write `recordings`, keyed by row name. The same recordings give the same bytes."""
    FIXTURES.mkdir(exist_ok=True)
    with tarfile.open(FIXTURES / f"{family}.tar.xz", "w:xz") as archive:
        for name, recording in recordings.items():
            for member, contents in _members(recording):
                entry = tarfile.TarInfo(f"{name}/{member}")
                entry.size = len(contents)
                archive.addfile(entry, io.BytesIO(contents))


def load(family, case, folder):
    """Unpack a row's model into `folder`."""
    advice = f"with Paddle 2.6.2, run: python -m tests.record_legacy {family}"
    members = _read(family).get(case.name)
    assert members, f"{case.name} is not recorded; {advice}"
    runs = [({}, []) for _ in RUNS if case.refused is None]
    for member, contents in members.items():
        if not member.endswith(".npy"):
            (folder / member).write_bytes(contents)
        elif runs:
            run, name, _ = member.split(".")
            feed, outputs = runs[int(run)]
            if name.startswith("output"):
                outputs.append(np.load(io.BytesIO(contents)))
            else:
                feed[name] = np.load(io.BytesIO(contents))
    assert all(outputs for _, outputs in runs), f"{case.name} was recorded as refused; {advice}"
    return Recording(folder / "model.pdmodel", runs)


def _members(recording):
    for path in (recording.program, recording.program.with_suffix(".pdiparams")):
        if path.exists():
            yield path.name, path.read_bytes()
    for run, (feed, outputs) in enumerate(recording.runs):
        for name, array in (feed | {f"output{i}": output for i, output in enumerate(outputs)}).items():
            buffer = io.BytesIO()
            np.save(buffer, array)
            yield f"{run}.{name}.npy", buffer.getvalue()


@functools.cache
def _read(family):
    rows = {}
    if (path := FIXTURES / f"{family}.tar.xz").exists():
        with tarfile.open(path) as archive:
            for entry in archive:
                name, _, member = entry.name.rpartition("/")
                rows.setdefault(name, {})[member] = archive.extractfile(entry).read()
    return rows
