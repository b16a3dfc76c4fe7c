"""The server of a batch's worker process (see `support.child_process`). Each request is a pickled job."""

from __future__ import annotations

import gc
import logging
import os
import pickle
import shutil
import time
from pathlib import Path
from typing import Any

from paddle2onnx_py import errors
from paddle2onnx_py.api.batch.results import Reason
from paddle2onnx_py.onnx_io import destinations
from paddle2onnx_py.onnx_io.external_data import Readers
from paddle2onnx_py.support import files

_REASONS: dict[type[Exception], Reason] = {
    errors.ModelFileError: "broken",
    errors.UnsupportedError: "refused",
    errors.UsageError: "options",
    errors.OutputError: "unwritable",
    errors.VerificationError: "unverified",
}

_scratch = os.environ.get("TMPDIR", "")  # the pool's folder for this process; read before any plugin runs
_readers = Readers()


def start() -> None:
    logging.getLogger("paddle2onnx_py").addHandler(logging.NullHandler())  # the parent shows the warnings
    gc.disable()  # nearly all that the imports allocate stays
    from paddle2onnx_py import registry
    from paddle2onnx_py.api import convert  # noqa: F401

    registry.mappers()
    gc.freeze()
    gc.enable()


def answer(request: bytes) -> dict[str, Any]:
    """The fields of an `Outcome`."""
    gc.collect()  # graphs are cyclic, and a conversion pauses the collector
    started = time.perf_counter()
    warnings: list[str] = []
    with errors.on_warning(warnings.append):
        fields = _convert(request)
    return {**fields, "seconds": round(time.perf_counter() - started, 3), "warnings": warnings}


def stop() -> None:
    files.discard_staging_folders()
    shutil.rmtree(_scratch, ignore_errors=True)


def _convert(request: bytes) -> dict[str, Any]:
    from paddle2onnx_py.api import live, toolkit_folder
    from paddle2onnx_py.api.convert import convert_saved

    try:
        job = pickle.loads(request)
        settings, reservation = job.settings, destinations.Reservation(job.replaces, _readers)
        with live.as_saved(job.model, settings.params) as saved:
            done = convert_saved(
                saved, job.output, settings.params, settings.options, settings.verify, reservation
            )
            folders, own = (Path(saved.path).parent, job.output.parent), job.side_files
            copies = [] if own is None else toolkit_folder.copy_side_files(*folders, own)
    except (Exception, SystemExit) as error:
        reason = next((reason for kind, reason in _REASONS.items() if isinstance(error, kind)), None)
        return {
            "status": "failed",
            "reason": reason or "crashed",
            "error": str(error) if reason else f"{type(error).__name__}: {error}",
            "missing": error.missing if isinstance(error, errors.UnsupportedOpsError) else {},
            "is_occupied": isinstance(error, destinations.OutputTakenError),
        }
    return {
        "status": "converted",
        "opset": int(done.opset),
        "nodes": done.nodes,
        "nbytes": done.nbytes,
        "data_path": done.data_path,
        "side_files": copies,
        "verified": job.settings.verify is not None,
    }
