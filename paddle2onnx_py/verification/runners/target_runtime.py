"""A target's own runtime, in a child process, since several crash or hang on a file that they cannot run."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from paddle2onnx_py.errors import UsageError, VerificationError
from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.support.child_process import ChildError, ChildProcess
from paddle2onnx_py.verification.errors import RunError
from paddle2onnx_py.verification.runners import child
from paddle2onnx_py.verification.settings import VerifySettings

_LOG_TAIL_BYTES = 300


def has_own_runtime(target: str) -> bool:
    return target in child.MODULES


class TargetRuntime:
    def __init__(
        self, target: str, process: ChildProcess, log: IO[bytes], scratch: Path, timeout: float
    ) -> None:
        self._target, self._process, self._log = target, process, log
        self._scratch, self._timeout = scratch, timeout
        self.version = ""  # if the runtime states one

    def check_import(self) -> None:
        self.version = self._ask({})["version"]

    def run(
        self, model: Path, feeds: Sequence[Mapping[str, Array]], outputs: list[str]
    ) -> list[list[Array]] | None:
        """The outputs for each feed, or None if the runtime only builds the model."""
        paths = [self._scratch / f"arrays{number}.npz" for number in range(len(feeds))]
        for path, feed in zip(paths, feeds, strict=True):
            np.savez(path, *feed.values())
        request = {"model": str(model.absolute()), "feeds": list(map(str, paths)), "outputs": outputs}
        if not self._ask({**request, "inputs": list(feeds[0]), "folder": str(self._scratch)})["has_outputs"]:
            return None
        return list(map(child.load_arrays, paths))

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            answer: dict[str, Any] = self._process.ask({"target": self._target, **request}, self._timeout)
        except ChildError as error:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            answer = {"error": f"its process {error} {self._log.read().decode(errors='replace')}"}
        if "error" in answer:
            raise RunError(" ".join(answer["error"].split()))
        return answer


@contextlib.contextmanager
def open_runtime(target: str, settings: VerifySettings) -> Iterator[TargetRuntime | None]:
    """None if the runtime is not installed here. In a Python that the user named, that is an error."""
    python = settings.runtime_python and os.fspath(settings.runtime_python)
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as log:
        try:
            process = ChildProcess(Path(child.__file__), python=python or None, log=log)
        except OSError as error:
            raise UsageError(f"cannot start the Python at {python}: {error.strerror}") from error
        with contextlib.closing(process):
            runtime = TargetRuntime(target, process, log, Path(scratch), settings.time_limit)
            try:
                runtime.check_import()
                is_installed = True
            except RunError as error:
                if python:
                    raise VerificationError(
                        f"{python} cannot import the runtime of {target}: {error}"
                    ) from error
                is_installed = False
            yield runtime if is_installed else None
