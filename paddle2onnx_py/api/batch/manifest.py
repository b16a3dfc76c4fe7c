"""A TOML file that lists models, each with its own options."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paddle2onnx_py.api.batch.jobs import Settings, absolute
from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.options import AnyPath, Options
from paddle2onnx_py.parser.file_type import wrap_os_errors
from paddle2onnx_py.support import files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1
MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class Entry:
    path: Path  # a model, or a folder of them
    settings: Settings
    output: Path | None = None  # relative to the output folder
    place: Path | None = None  # for a model in an archive: where its program would be if that were extracted


def read(path: Path, given: Mapping[str, Any]) -> list[Entry]:
    """A model's own options override those `given`, and these override the manifest's defaults."""

    def resolve(file: AnyPath) -> Path:
        return absolute(path.parent / (_normalize_path(file) if isinstance(file, str) else file))

    with _error_context(str(path)):
        document = _load(path)
        _check_keys(document, ["version", "defaults", "models"])
        if type(version := document.get("version")) is not int or version != VERSION:
            found = "no version" if version is None else f"version {version!r}"
            raise UsageError(f"it states {found}; this release reads `version = {VERSION}`, at the top")
        if not isinstance(models := document.get("models"), list) or not models:
            raise UsageError("it lists no models; give each a [[models]] table with a path")
        with _error_context("[defaults]"):
            _check_keys(defaults := document.get("defaults", {}), ["verify", *Options.names()])
            Settings.of(defaults, resolve)
        entries = []
        for number, model in enumerate(models, 1):
            with _error_context(f"model {number}"):
                _check_keys(model, ["path", "output", "params", "verify", *Options.names()])
                source, output = resolve(_pop_file_name(model, "path")), _pop_output(model)
                entries.append(Entry(source, Settings.of({**defaults, **given, **model}, resolve), output))
        return entries


@contextmanager
def _error_context(place: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from error


def _load(path: Path) -> dict[str, Any]:
    with wrap_os_errors(path), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UsageError(f"a manifest may take at most {MAX_BYTES >> 20} MB")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UsageError("it is not UTF-8, as TOML must be; save it again in that encoding") from error
    except (ValueError, RecursionError) as error:
        advice = "; write a path with backslashes in 'single quotes'" if b"\\" in content else ""
        raise UsageError(f"it is not valid TOML: {error}{advice}") from error


def _check_keys(table: object, known: list[str]) -> None:
    if not isinstance(table, dict):
        raise UsageError(f"expected a table, not {table!r}")
    if unknown := [key for key in table if key not in known]:
        raise UsageError(f"unknown key {unknown[0]!r}; the keys are {', '.join(known)}")


def _pop_file_name(table: dict[str, Any], key: str) -> str:
    if not isinstance(text := table.pop(key, None), str) or not text:
        raise UsageError(f'it needs a file name as its {key}, as in {key} = "ocr/det"')
    return text


def _pop_output(model: dict[str, Any]) -> Path | None:
    if "output" not in model:
        return None
    output = Path(_normalize_path(_pop_file_name(model, "output")))
    if not files.is_inside(output) or output.suffix.lower() != ".onnx":
        raise UsageError(
            f"its output, {output}, must be an .onnx file, relative to the output folder and within it"
        )
    return output


def _normalize_path(text: str) -> str:
    if any(character < " " for character in text):  # "models\new" in double quotes holds a line break
        raise UsageError(f"the path {text!r} has a control character; write backslashes in 'single quotes'")
    if sys.getfilesystemencoding() == "ascii":  # the C locale, where other names are their UTF-8 bytes
        text = os.fsdecode(text.encode())
    return text.replace("\\", "/")
