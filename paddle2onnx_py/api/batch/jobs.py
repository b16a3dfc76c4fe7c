"""One model's conversion, and all that its result depends on."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from paddle2onnx_py import __version__, parser
from paddle2onnx_py.errors import ModelFileError, UsageError
from paddle2onnx_py.options import AnyPath, Options
from paddle2onnx_py.parser.side_files import COPIED_FILES, find_side_files
from paddle2onnx_py.support import files
from paddle2onnx_py.support.change_time import change_time
from paddle2onnx_py.verification.settings import VerifySettings

_PROGRAM_COST = 100  # a byte of program takes about as long as this many of weights


@dataclasses.dataclass(frozen=True)
class Settings:
    """The keywords of `convert`, checked, and with each file among them as an absolute `Path`."""

    options: Options
    params: Path | None
    verify: VerifySettings | None

    @classmethod
    def of(cls, keywords: Mapping[str, Any], resolve: Callable[[AnyPath], Path]) -> Settings:
        def resolve_if_path(value: Any) -> Any:
            return resolve(value) if isinstance(value, str | os.PathLike) else value

        keywords = dict(keywords)
        params, verify = resolve_if_path(keywords.pop("params", None)), keywords.pop("verify", None)
        if not isinstance(params, Path | None):
            raise UsageError(f"params must be a file or a folder, not {params!r}")
        options = Options.of(keywords)
        weights = {name: resolve_if_path(weight) for name, weight in options.set_weights.items()}
        plugins = [resolve(plugin) for plugin in options.plugins]
        metadata = {key: x if isinstance(x, str) else resolve(x) for key, x in options.metadata.items()}
        calibration = tuple(map(resolve_if_path, options.calibration_sources))
        options = dataclasses.replace(
            options, plugins=plugins, set_weights=weights, calibration=calibration, metadata=metadata
        )
        return cls(options, params, _verify_settings(verify, resolve_if_path))

    def keywords(self) -> dict[str, Any]:
        return {**vars(self.options), "params": self.params, "verify": self.verify or False}


def _verify_settings(verify: object, resolve_if_path: Callable[[Any], Any]) -> VerifySettings | None:
    if verify is None or isinstance(verify, bool):
        return VerifySettings() if verify else None
    verify = VerifySettings.of(verify) if isinstance(verify, Mapping) else verify
    if not isinstance(verify, VerifySettings):
        raise UsageError(f"verify must be true, false or its settings, not {verify!r}")

    def resolve_unless_on_path(program: AnyPath | None) -> Any:
        return resolve_if_path(program) if program and Path(program).name != program else program

    return dataclasses.replace(
        verify,
        feeds=[resolve_if_path(feed) for feed in verify.feeds],
        paddle_libraries=tuple(map(resolve_if_path, verify.paddle_libraries)),
        paddle_python=resolve_unless_on_path(verify.paddle_python),
        runtime_python=resolve_unless_on_path(verify.runtime_python),
        # As text, since a file that is written is no part of the fingerprint.
        report=verify.report and str(resolve_if_path(files.output_path(verify.report, "report.html"))),
    )


@dataclasses.dataclass(frozen=True)
class Job:
    model: Path
    output: Path
    settings: Settings
    is_named: bool  # the user chose the output
    replaces: files.Stamp | None = None  # its own older output, which is the only file that it may replace
    taken: Path | None = None  # the output that it would have had, if that were not another model's
    side_files: Mapping[str, files.Stamp] | None = None  # its own older copies; None if it is to get none

    @functools.cached_property
    def weights(self) -> list[Path]:
        if archive := parser.find_archive(self.model):
            return [archive]
        try:
            return parser.locate(self.model, self.settings.params).weights
        except ModelFileError:  # for the worker to report
            return []

    def paths(self) -> list[Path]:
        """The files that nothing else in the batch may overwrite."""
        return [self.model, *self.weights, self.output]

    def estimated_cost(self) -> int:
        program, *weights = ((files.stamp(path) or [0])[0] for path in (self.model, *self.weights))
        return program * _PROGRAM_COST + sum(weights)


def fingerprints(jobs: Iterable[Job]) -> dict[Path, str]:
    """A digest of each job's inputs, by its output."""
    side_files = functools.cache(functools.partial(find_side_files, names=COPIED_FILES))
    return {
        job.output: _digest([__version__, job.model, job.weights, side_files(job.model.parent), job.settings])
        for job in jobs
    }


def absolute(path: AnyPath) -> Path:
    """Links stay, since a cache may link a model's files to blobs of other names."""
    path = Path(path).absolute()
    if ".." not in path.parts:
        return path
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _digest(inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, default=_identity).encode()).hexdigest()


def _identity(value: Any) -> object:
    if isinstance(value, Path) and value.is_dir():  # of feeds
        return [str(value), [[x.name, _input_stamp(x)] for x in sorted(value.iterdir())]]
    if isinstance(value, Path):
        return [str(value), _input_stamp(value)]
    if isinstance(value, Settings | Options | VerifySettings):
        return vars(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__array__"):
        array = value.__array__()
        return [str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
    return os.urandom(16).hex()  # a function may depend on anything, so it never counts as the same


def _input_stamp(path: Path) -> files.Stamp | None:
    try:
        status = path.stat()
        return [status.st_size, status.st_mtime_ns, change_time(path)]
    except (OSError, ValueError):
        return None
