"""Paddle in a child process, so that its crashes, logs and endless loops do not affect this one.

Importing Paddle takes seconds, so a child is kept for the next verification, until this process ends.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from paddle2onnx_py.errors import UsageError, VerificationError
from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.options import AnyPath
from paddle2onnx_py.support.child_process import ChildError, ChildProcess, ChildTimeoutError
from paddle2onnx_py.verification.errors import CrashError, RunError, RunTimeoutError, missing_module

_SERVER = Path(__file__).with_name("child.py")
_LOG_TAIL_BYTES = 4000
_MAX_MESSAGE = 400
_LOAD_SECONDS = 60

_idle: dict[tuple[int, str], list[PaddleProcess]] = defaultdict(list)  # by owner, since forks inherit it


@contextlib.contextmanager
def paddle_process(python: AnyPath | None, libraries: Sequence[AnyPath] = ()) -> Iterator[PaddleProcess]:
    interpreter = os.fspath(python or sys.executable)
    paths = tuple(str(Path(library).absolute()) for library in libraries)
    idle = [] if paths else _idle[os.getpid(), interpreter]  # Paddle cannot unload a library
    try:
        process = idle.pop()
    except IndexError:
        process = PaddleProcess(interpreter, paths)
    try:
        yield process
    finally:
        idle.append(process)
        if paths:
            process.stop()


@atexit.register
def _stop_idle() -> None:
    for (owner, _), processes in _idle.items():
        if owner == os.getpid():
            for process in processes:
                process.stop()


class PaddleProcess:
    """Starts on first use, and again after a crash."""

    def __init__(self, python: str, libraries: Sequence[str] = ()) -> None:
        self._python, self._libraries = python, libraries
        self._child: ChildProcess | None = None
        self._resources = contextlib.ExitStack()

    def version(self) -> str:
        return str(self._start().wait_until_ready()["version"])

    def run(
        self, program: Path, params: Path | None, feed: Mapping[str, Array], timeout: float, key: str = ""
    ) -> list[tuple[str, Array | None]]:
        """The outputs by name; None for one that got no value. The program's folder serves as scratch.

        Consecutive runs with the same `key` share a predictor, which takes Paddle quadratic time to build.
        """
        child = self._start()
        arrays = program.with_name("arrays.npz")
        np.savez(arrays, *(np.require(array, requirements="C") for array in feed.values()))
        paths = {"program": program, "params": params, "arrays": arrays}
        request = {key: str(path.absolute()) if path else "" for key, path in paths.items()}
        try:
            answer = child.ask({**request, "inputs": list(feed), "key": key}, timeout)
        except ChildTimeoutError as error:
            raise RunTimeoutError(timeout) from error
        except ChildError as error:
            raise CrashError(self._describe_crash(error)) from error
        if "error" in answer:
            raise RunError(_summarize(answer["error"]))
        with np.load(arrays) as saved:
            found = dict(saved)
        return [(name, found.get(f"arr_{index}")) for index, name in enumerate(answer["outputs"])]

    def stop(self) -> None:
        self._child = None
        self._resources.close()

    def _start(self) -> ChildProcess:
        """Return the child, after starting a new one unless it is alive."""
        if self._child and self._child.is_alive():
            return self._child
        self.stop()
        self._log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            child = ChildProcess(_SERVER, python=self._python, log=self._log)
        except OSError as error:
            raise UsageError(f"cannot start the Python at {self._python}: {error.strerror}") from error
        self._resources.callback(child.close)
        try:
            greeting = child.wait_until_ready()
        except ChildError as error:
            greeting = {"error": self._describe_crash(error)}
        if "error" in greeting:
            self.stop()
            if greeting.get("missing"):
                raise missing_module(greeting["missing"], self._python)
            raise VerificationError(f"{self._python} cannot import Paddle: {greeting['error']}")
        for library in self._libraries:
            self._load_library(child, library)
        self._child = child
        return child

    def _load_library(self, child: ChildProcess, library: str) -> None:
        try:
            reason = child.ask({"library": library}, _LOAD_SECONDS).get("error")
        except ChildError as error:
            reason = self._describe_crash(error)
        if reason:
            raise UsageError(f"{library}: Paddle cannot load this library: {_summarize(reason)}")

    def _describe_crash(self, error: ChildError) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        logged = _summarize(self._log.read().decode(errors="replace"))
        return f"its process {error}" + (f": {logged}" if logged else "")


def _summarize(message: str) -> str:
    """Paddle's errors come after the call stacks of the run and of the saving."""
    starts = list(re.finditer(r"Error Message Summary:\s*-*|^\s*\w+Error: ", message, re.MULTILINE))
    gist = message[starts[-1].end() :] if starts else message
    return " ".join(re.sub(r"\(at \S+:\d+\)|\[TimeInfo.*", "", gist, flags=re.DOTALL).split())[:_MAX_MESSAGE]
