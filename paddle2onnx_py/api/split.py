"""Cutting several functions out of one program."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from paddle2onnx_py import edits, parser
from paddle2onnx_py.api.convert import Conversion, make_quantizer
from paddle2onnx_py.api.live import Saved
from paddle2onnx_py.errors import UnsupportedError, UsageError, on_warning
from paddle2onnx_py.ir.graph import Model
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.onnx_io import destinations, writer
from paddle2onnx_py.options import AnyPath, Options, as_path
from paddle2onnx_py.passes.share_weights import share_equal_data
from paddle2onnx_py.pipeline import build_model, paused_collector
from paddle2onnx_py.registry.plugins import load_plugins

if TYPE_CHECKING:
    from paddle2onnx_py.api.verify import VerifyHook
    from paddle2onnx_py.verification.settings import VerifySettings

Signature: TypeAlias = tuple[Sequence[str], Sequence[str]]  # a function's inputs and its outputs

SHARED_DATA = "weights.data"


class _Function(NamedTuple):
    model: Model
    options: Options  # those that `convert` would make it with
    warnings: list[str]


def split(
    model: AnyPath,
    functions: Mapping[str, Signature],
    output: AnyPath,
    *,
    params: AnyPath | None = None,
    share_weights: bool = False,
    verify: bool | VerifySettings | None = None,
    **options: Any,
) -> dict[str, Conversion]:
    """Write `output/NAME.onnx` for each `NAME: (inputs, outputs)`. An empty list means the saved ones.

    With `share_weights`, all read one data file. The other keywords are those of `convert`; a shape or a
    new name applies to each function that has the tensor. Nothing is written unless all convert.
    """
    checked = Options.of(options)
    _check_request(functions, checked, share_weights)
    paths = {name: as_path(output, "the output") / f"{name}.onnx" for name in functions}
    with paused_collector(), parser.unpack(model) as source:
        program = parser.read_program(source, params)
        sources = edits.source_files(program, checked)
        for path in paths.values():
            destinations.check_model(path, sources)
        checked = replace(checked, set_weights=edits.set_weights(program, checked.set_weights))
        built = {name: _build(program, name, signature, checked) for name, signature in functions.items()}
        _check_all_applied(checked, [function.options for function in built.values()])
        hooks = _make_hooks(program, params, {paths[name]: built[name].options for name in built}, verify)
        sources += [file for hook in hooks.values() for file in hook.feed_files]
        models = {paths[name]: function.model for name, function in built.items()}
        warnings: list[str] = []  # those of writing concern all functions
        with on_warning(warnings.append):
            written = _write(models, sources, hooks, checked.external_data, share_weights)
    reports = {name: hook.report for name, hook in hooks.items()}
    return {
        name: Conversion.of(
            function.model, file, function.warnings + warnings, report=reports.get(file.path.name)
        )
        for (name, function), file in zip(built.items(), written, strict=True)
    }


def _check_request(functions: Mapping[str, Signature], options: Options, share_weights: bool) -> None:
    if not isinstance(functions, Mapping) or not functions:
        raise UsageError("functions must map at least one name to its (inputs, outputs)")
    for name, signature in functions.items():
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
            raise UsageError(f"{name!r} cannot name a function's file; use letters, digits, '_', '-' and '.'")
        if not isinstance(signature, tuple | list) or len(signature) != 2:
            raise UsageError(f"function {name} must be a pair of lists, (inputs, outputs), not {signature!r}")
    if len({name.casefold() for name in functions}) < len(functions):
        raise UsageError("the names of two functions differ only in case, which some file systems ignore")
    if options.inputs or options.outputs or options.state_as_io:
        raise UsageError("each function names its own inputs and outputs, so they cannot be given for all")
    if options.drop_nms and all(outputs for _, outputs in functions.values()):
        raise UsageError("dropping NMS chooses the outputs, so leave those of one function empty")
    if isinstance(options.external_data, str) and not share_weights:
        raise UsageError("the functions can have one data file by name only if they share their weights")


def _build(whole: Program, name: str, signature: Signature, options: Options) -> _Function:
    program = whole.copy()
    warnings: list[str] = []
    try:
        starts, ends = signature
        options = replace(options, inputs=starts, outputs=ends, drop_nms=options.drop_nms and not ends)
        with load_plugins(options.plugins, options.custom_ops):
            edits.cut(program, options)
        inputs = {var.name for var in program.main.args}
        rename = {old: new for old, new in options.rename.items() if old in {*inputs, *program.output_names}}
        inputs |= {rename[old] for old in inputs & rename.keys()}
        shapes = {key: sizes for key, sizes in options.input_shapes.items() if key in inputs}
        options = replace(options, rename=rename, input_shapes=shapes)
        remaining = replace(options, inputs=(), outputs=(), drop_nms=False, set_weights={})
        with on_warning(warnings.append):
            model = build_model(program, remaining, make_quantizer(program, remaining))
    except (UnsupportedError, UsageError) as error:
        error.args = (f"function {name}: {error}",)
        raise
    model.name = name
    return _Function(model, options, warnings)


def _check_all_applied(asked: Options, applied: list[Options]) -> None:
    for name in asked.rename:
        if not any(name in options.rename for options in applied):
            raise UsageError(f"no function has an input or output called {name!r} to rename")
    for name in asked.input_shapes:
        if not any(name in options.input_shapes for options in applied):
            raise UsageError(f"no function has an input called {name!r} to give a shape")


def _make_hooks(
    program: Program, params: AnyPath | None, made: dict[Path, Options], verify: bool | VerifySettings | None
) -> dict[str, VerifyHook]:
    """The hook that verifies each file, by the file's name."""
    if not verify:
        return {}
    from paddle2onnx_py.api.verify import VerifyHook

    if getattr(verify, "report", None):
        raise UsageError("a report page describes one model; verify each function by itself to get one")
    return {
        path.name: VerifyHook(Saved(program.path), params, made[path], verify, str(path)) for path in made
    }


def _write(
    models: dict[Path, Model],
    sources: list[Path],
    hooks: dict[str, VerifyHook],
    external_data: bool | str,
    share_weights: bool,
) -> list[writer.Written]:
    check = (lambda staged: hooks[staged.name](staged)) if hooks else None
    if not share_weights:
        return [
            writer.write(model, path, inputs=sources, external_data=external_data, check=check)
            for path, model in models.items()
        ]
    # Each function has fused or cast its own copy of the weights.
    share_equal_data(x for model in models.values() for node in model.graph.walk() for x in node.inputs if x)
    name = external_data if isinstance(external_data, str) else SHARED_DATA
    return writer.write_shared(models, writer.data_path_beside(next(iter(models)), name), sources, check)
