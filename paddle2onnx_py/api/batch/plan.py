"""Which models a batch converts, and where each goes."""

from __future__ import annotations

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from paddle2onnx_py import parser
from paddle2onnx_py.api.batch import manifest
from paddle2onnx_py.api.batch.archived import find_in_archive
from paddle2onnx_py.api.batch.jobs import Job, Settings, absolute
from paddle2onnx_py.api.batch.manifest import Entry
from paddle2onnx_py.api.batch.state import State
from paddle2onnx_py.errors import ModelFileError, UsageError
from paddle2onnx_py.parser.model_files import find_archives
from paddle2onnx_py.support import files


class Found(NamedTuple):
    entries: list[Entry]  # one for each program and named output
    depth: int  # of the folder that the output folder mirrors


def find(paths: list[Path], options: Mapping[str, Any]) -> Found:
    if not paths:
        raise UsageError("no folder, model or manifest was given")
    settings = Settings.of(options, absolute)
    entries: list[Entry] = []
    for path in paths:
        is_manifest = path.suffix.lower() == ".toml" and not path.is_dir()
        entries += (
            manifest.read(path, _given_options(options, settings)) if is_manifest else [Entry(path, settings)]
        )
    sources = {parser.find_archive(path) or path for path in (*paths, *(e.path for e in entries))}
    folders = [path if path.is_dir() else path.parent for path in sources]
    depth = len(os.path.commonprefix([folder.parts for folder in folders]))  # noqa: RUF071
    return Found(_expand_entries(entries), depth)


def jobs(found: Found, state: State, occupied: Collection[Path] = ()) -> list[Job]:
    """A job for each entry. `occupied` are outputs that have proved to hold something else."""
    names, taken = _choose_outputs(found, state, occupied)
    planned = []
    for entry in found.entries:
        output = state.folder / (entry.output or names[entry.path])
        replaces, usual = state.own_stamp(entry.path, output), None if entry.output else taken.get(entry.path)
        # Toolkits pair the side files with the usual name, so another name gets none.
        has_side_files = (
            output.name == files.onnx_name(entry.place or entry.path) if entry.output else not usual
        )
        own = state.own_side_files(entry.path, output) if has_side_files else None
        planned.append(
            Job(entry.path, output, entry.settings, entry.output is not None, replaces, usual, own)
        )
    _check_collisions(planned)
    return planned


def _given_options(options: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """With their paths made absolute, since they are not relative to a manifest."""
    return {name: value for name, value in settings.keywords().items() if name in options}


def _expand_entries(entries: list[Entry]) -> list[Entry]:
    """An entry for each program. A path that leads to none stays, and fails like any broken model."""
    found: dict[tuple[Path, Path | None], Entry] = {}
    errors = []
    for entry in entries:
        try:
            programs = _find_programs(entry.path)
        except ModelFileError as error:
            errors.append(error)
            programs = {entry.path: None}
        if len(programs) > 1 and (entry.output or entry.settings.params):
            key = "output" if entry.output else "params"
            raise UsageError(f"{entry.path} holds {len(programs)} models, which cannot share one {key}")
        for program, place in programs.items():
            first = found.setdefault(
                (program, entry.output), Entry(program, entry.settings, entry.output, place)
            )
            if first.settings is not entry.settings and _has_other_settings(first, entry):
                raise UsageError(f"{program} is listed with two sets of options; give each its own output")
    if len(errors) == len(entries):
        raise errors[0]
    return list(found.values())


def _find_programs(path: Path) -> dict[Path, Path | None]:
    """Each program, with its place if it is in an archive."""
    if parser.find_archive(path):
        return dict(find_in_archive(path, is_named=True))
    if not path.is_dir():
        return {parser.locate(path).program: None}
    found: dict[Path, Path | None] = dict.fromkeys(parser.find_models(path, recursive=True))
    for archive in find_archives(path, recursive=True):
        found.update(find_in_archive(archive, is_named=False))
    return found or {parser.locate(path).program: None}


def _has_other_settings(first: Entry, second: Entry) -> bool:
    return repr(first.settings) != repr(second.settings)  # arrays among them have no `==`


def _choose_outputs(
    found: Found, state: State, occupied: Collection[Path]
) -> tuple[dict[Path, Path], dict[Path, Path]]:
    """Each model's place in the mirrored tree, and its usual output if another model has that.

    A model keeps the output that it once had. The output of a model that is gone is not counted as taken
    yet, since the model may only have moved: the writer finds out, by comparing the bytes.
    """
    entries, depth = found
    named = {_fold_case(entry.output) for entry in entries if entry.output}
    taken = {_fold_case(path.relative_to(state.folder)) for path in occupied}
    chosen: dict[Path, Path] = {}
    for path, record in state.records.items():
        model, output = Path(record.model), Path(record.output)
        is_reassigned = _fold_case(output) in named and not files.stamp(path)
        if (
            _fold_case(output) not in taken
            and not is_reassigned
            and files.stamp(parser.find_archive(model) or model)
        ):
            taken.add(_fold_case(output))
            if not record.is_named:
                chosen[model] = output

    new = {
        e.path: _relative_place(e.place or e.path, depth)
        for e in entries
        if not e.output and e.path not in chosen
    }
    usual = {model: _candidate_name(place, 0, model) for model, place in new.items()}
    displaced = {
        model: state.folder / candidate
        for model, candidate in usual.items()
        if _fold_case(candidate) in taken
    }
    taken |= named
    places = [*new.values(), *chosen.values(), *(entry.output for entry in entries if entry.output)]
    taken.update(_fold_case(folder) for place in places for folder in place.parents)
    attempt = 0
    while candidates := {
        model: _candidate_name(place, attempt, model) for model, place in new.items() if model not in chosen
    }:
        attempt += 1
        counts = Counter(map(_fold_case, candidates.values()))
        for model, candidate in candidates.items():
            if counts[_fold_case(candidate)] == 1 and _fold_case(candidate) not in taken:
                chosen[model] = candidate
                taken.add(_fold_case(candidate))
    return chosen, displaced


def _relative_place(path: Path, depth: int) -> Path:
    """Paths on several drives have no common parent; then each drive becomes a folder."""
    drive = "".join(filter(str.isalnum, path.anchor))
    return Path(*[drive, *path.parts[1:]][depth:])


def _candidate_name(place: Path, attempt: int, model: Path) -> Path:
    """model.onnx, then model.json.onnx, then that with a checksum of the exact path."""
    if attempt < 2:
        return place.with_name(f"{place.name}.onnx" if attempt else files.onnx_name(place))
    exact = place.parts if attempt == 2 else (model.parts, attempt)
    return place.with_name(f"{place.name}-{hashlib.sha256(ascii(exact).encode()).hexdigest()[:8]}.onnx")


def _fold_case(path: Path) -> str:
    """Equal for names that Windows or macOS takes for the same."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _check_collisions(planned: list[Job]) -> None:
    owners: dict[str, Job] = {}
    for job in planned:
        for path in _written_paths(job):
            if (owner := owners.setdefault(_fold_case(path), job)) is not job:
                raise UsageError(f"{owner.model} and {job.model} would both write {path}")


def _written_paths(job: Job) -> Iterator[Path]:
    data, verify = job.settings.options.external_data, job.settings.verify
    yield job.output
    yield job.output.parent / (data if isinstance(data, str) else f"{job.output.name}.data")
    if verify and verify.report:
        yield Path(verify.report)
