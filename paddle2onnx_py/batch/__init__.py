"""Converting many models. This side plans and keeps the books, and imports neither numpy nor onnx."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from paddle2onnx_py import files
from paddle2onnx_py.batch import plan, pool
from paddle2onnx_py.batch.jobs import Job, absolute
from paddle2onnx_py.batch.results import Batch, Outcome
from paddle2onnx_py.batch.state import State
from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.options import AnyPath
from paddle2onnx_py.verify.settings import MAX_TIMEOUT

__all__ = ["Batch", "Outcome", "Progress", "convert_many"]

Progress: TypeAlias = Callable[[Outcome, int, int], None]  # and how many are done, of how many

DEFAULT_TIMEOUT = 3600


def convert_many(
    paths: AnyPath | Iterable[AnyPath],
    output: AnyPath,
    *,
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    force: bool = False,
    scheduler: str | None = None,
    report: AnyPath | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Batch:
    """Convert the models under `paths` (folders, models or TOML manifests) into the folder `output`.

    A model that fails raises nothing: see the result's `failed`. One that has not changed since it was
    converted is left alone, unless `force`. `jobs` processes (default: one a core) or the Dask cluster at
    `scheduler` do the work, with `timeout` seconds for each model. `report` names a JSON file to write.
    The other keywords are those of `convert`.
    """
    started = time.perf_counter()
    _check(jobs, timeout, scheduler)
    given = [absolute(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    state = State(absolute(output))
    planned = plan.jobs(given, state, options)
    if report is not None:
        files.check_target(Path(report), [*given, *(path for job in planned for path in job.paths())])

    outcomes: dict[Path, Outcome] = {}

    def conclude(outcome: Outcome) -> None:
        outcomes[outcome.output] = outcome
        if progress:
            progress(outcome, len(outcomes), len(planned))

    state.compact()
    # Taken beforehand, so that a file that changes during its conversion counts as changed.
    fingerprints = {job.output: job.fingerprint() for job in planned}
    pending: dict[Path, Job] = {}
    for job in planned:
        if not force and (unchanged := state.recall(job, fingerprints[job.output])):
            conclude(unchanged)
        else:
            pending[job.output] = job
    with contextlib.closing(_run(list(pending.values()), jobs, timeout, scheduler)) as results:
        for outcome in results:
            if outcome.status == "converted":
                state.record(pending[outcome.output], fingerprints[outcome.output], outcome)
            conclude(outcome)

    batch = Batch([outcomes[job.output] for job in planned], time.perf_counter() - started)
    if report is not None:
        files.write_text(Path(report), json.dumps(batch.to_dict(), indent=2) + "\n")
    return batch


def _check(jobs: int | None, timeout: float, scheduler: str | None) -> None:
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise UsageError(f"the number of jobs must be at least 1, not {jobs!r}")
    if jobs is not None and scheduler is not None:
        raise UsageError("a cluster runs one job for each thread of its workers, so jobs cannot be given")
    if not isinstance(timeout, int | float) or not 0 < timeout <= MAX_TIMEOUT:
        raise UsageError(f"the time limit must be above 0 and at most {MAX_TIMEOUT:,.0f} seconds")


def _run(
    pending: list[Job], jobs: int | None, timeout: float, scheduler: str | None
) -> Generator[Outcome, None, None]:
    if not pending:
        return
    pending.sort(key=lambda job: -job.effort())  # so that no long job starts last
    try:
        if scheduler is None:
            yield from pool.run(pending, jobs, timeout)
        else:
            from paddle2onnx_py.batch import cluster

            yield from cluster.run(pending, scheduler, timeout)
    finally:
        files.sweep(job.output for job in pending)
