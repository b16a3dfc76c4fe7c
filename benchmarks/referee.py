"""Judge and time ONNX files in ONNX Runtime, in a process that a bad file may bring down."""

import math
import multiprocessing
import time
import timeit
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from signal import ITIMER_REAL, setitimer
from typing import Any

import onnxruntime
from typing_extensions import Self

from benchmarks.answers import Answers
from paddle2onnx_py.onnx_io.loading import load_onnx
from paddle2onnx_py.verification.onnx_graph import walk

_FATAL_ONLY = 4


class Referee:
    def __init__(self, time_limit: float) -> None:
        self._time_limit = time_limit
        self._pool = self._new_pool()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()

    def judge(
        self, files: Mapping[str, Path], answers: Answers, loads: int = 1, runs: int = 0
    ) -> dict[str, dict[str, Any]]:
        """For each file its `fault`, or else its `nodes` and best `load_seconds` and `run_seconds`."""
        try:
            return self._pool.submit(_judge, files, answers, loads, runs, self._time_limit).result()
        except BrokenProcessPool:
            self._pool = self._new_pool()
        if len(files) == 1:
            return {name: {"fault": "ONNX Runtime crashed or ran out of time"} for name in files}
        return {name: self.judge({name: path}, answers, loads, runs)[name] for name, path in files.items()}

    @staticmethod
    def _new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _judge(
    files: Mapping[str, Path], answers: Answers, loads: int, runs: int, time_limit: float
) -> dict[str, dict[str, Any]]:
    setitimer(ITIMER_REAL, time_limit)  # ends this process
    found: dict[str, dict[str, Any]] = {}
    runners = {}
    for name, path in files.items():
        try:
            start, session = time.perf_counter(), load_session(path)
            load_seconds = time.perf_counter() - start
            used = {value.name for value in session.get_inputs()}
            run = partial(session.run, None, {key: x for key, x in answers.feed.items() if key in used})
            fault = answers.fault(run())
        except Exception as error:  # its errors have no common base
            fault = " ".join(str(error).split())[:200]
        if fault:
            found[name] = {"fault": fault}
        else:
            found[name], runners[name] = {"nodes": _count_nodes(path), "load_seconds": load_seconds}, run
    loaders = {name: partial(load_session, files[name]) for name in runners}
    for key, jobs, rounds in (("run_seconds", runners, runs), ("load_seconds", loaders, loads - 1)):
        for name, seconds in best_in_turns(jobs, rounds).items():
            found[name][key] = min(seconds, found[name].get(key, math.inf))
    setitimer(ITIMER_REAL, 0)
    return found


def load_session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def _count_nodes(path: Path) -> int:
    """Constant nodes do not count, since they are only another way to store a weight."""
    return sum(node.op_type != "Constant" for node in walk(load_onnx(path).graph.node))


def best_in_turns(jobs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    times = [{name: timeit.timeit(job, number=1) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in times) for name in jobs if times}
