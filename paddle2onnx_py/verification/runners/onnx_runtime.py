"""ONNX Runtime on the CPU, in this process."""

import threading
from collections.abc import Mapping
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import onnx

from paddle2onnx_py.errors import VerificationError
from paddle2onnx_py.support.files import for_native_code
from paddle2onnx_py.verification.errors import RunError, RunTimeoutError, missing_module
from paddle2onnx_py.verification.runners import Session

_FATAL_ONLY = 4


class OnnxRuntimeRunner:
    name = "ONNX Runtime"

    def __init__(self, path: Path, timeout: float) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            if error.name == "onnxruntime":
                raise missing_module("onnxruntime") from error
            raise VerificationError(f"onnxruntime is installed, but cannot be imported: {error}") from error
        self.version = str(onnxruntime.__version__)
        self._ort, self._path, self._timeout = onnxruntime, path, timeout

    def load(self, instrumented: onnx.ModelProto | None = None) -> Session:
        options = self._ort.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if instrumented is not None:
            options.graph_optimization_level = self._ort.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.enable_cpu_mem_arena = False
            folder = for_native_code(self._path.absolute().parent)
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        source = for_native_code(self._path) if instrumented is None else instrumented.SerializeToString()
        try:
            session = self._ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors have no common base
            raise RunError(" ".join(str(error).split())) from error
        return partial(self._run, session)

    def _run(self, session: Any, feed: Mapping[str, Any]) -> list[Any]:
        options = self._ort.RunOptions()
        options.log_severity_level = _FATAL_ONLY
        timer = threading.Timer(self._timeout, setattr, (options, "terminate", True))
        timer.start()
        try:
            results = zip(session.get_outputs(), session.run(None, feed, options), strict=True)
            # Release 1.23 returns an input as a view that does not keep the input alive.
            return [copy(result) if output.name in feed else result for output, result in results]
        except Exception as error:
            if options.terminate:
                raise RunTimeoutError(self._timeout) from error
            raise RunError(" ".join(str(error).split())) from error
        finally:
            timer.cancel()
