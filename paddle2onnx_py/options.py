"""The options of a conversion, which the Python API, the command line and batch manifests share.

Each option is declared once, as a dataclass field made by `option`. Its type check, its flag and its key
in a manifest all follow from that field.
"""

# ruff: noqa: RUF009  (`option` returns a field, not a shared default)

from __future__ import annotations

import dataclasses
import math
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeAlias

from paddle2onnx_py.errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Self

    from paddle2onnx_py.ir.dtypes import Array

AnyPath: TypeAlias = str | PathLike[str]
Sizes: TypeAlias = str | Sequence[int | str | None]  # "batch,3,48,-1", or ["batch", 3, 48, None]
NewWeight: TypeAlias = "AnyPath | Array | Callable[[Array], Array]"
Predicate: TypeAlias = Callable[[Any], bool]
# How a command line gives a value. cli/arguments.py parses each of these.
Syntax: TypeAlias = Literal[
    "text", "int", "float", "switch", "optional", "repeated", "commas", "numbers", "pairs"
]

OPSETS = range(11, 24)
DEFAULT_OPSET = 17
MAX_SIZE = 2**31 - 1
_DEFAULT_AGREEMENT = 0.9
_INT8_OPSET = 13  # the first with a scale for each channel
_MAX_TIMEOUT = 1e6  # on Windows, timers overflow not far above this


class OptionType(NamedTuple):
    description: str  # completes "NAME must be ..."
    accepts: Predicate
    syntax: Syntax


def is_path(value: object) -> bool:
    return isinstance(value, str | PathLike)


def _is_text(value: object) -> bool:
    """Bytes of a command line that are not in its encoding arrive as surrogates, which ONNX cannot store."""
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)


def _is_name(value: object) -> bool:
    return _is_text(value) and value != ""


def _is_weight(value: object) -> bool:
    return is_path(value) or callable(value) or hasattr(value, "__array__")


def list_of(items: str, accepts: Predicate, syntax: Syntax = "repeated") -> OptionType:
    def is_valid(value: object) -> bool:
        return isinstance(value, Sequence) and not isinstance(value, str) and all(map(accepts, value))

    return OptionType(f"a list of {items}", is_valid, syntax)


def _mapping(keys_to_values: str, accepts: Predicate) -> OptionType:
    def is_valid(value: object) -> bool:
        return isinstance(value, Mapping) and all(map(_is_name, value)) and all(map(accepts, value.values()))

    return OptionType(f"a mapping from {keys_to_values}", is_valid, "pairs")


INTEGER = OptionType("an integer", lambda value: isinstance(value, Integral), "int")
NUMBER = OptionType("a number", lambda value: isinstance(value, Real), "float")
PATH = OptionType("a path", is_path, "text")
_BOOLEAN = OptionType("true or false", lambda value: isinstance(value, bool), "switch")
_NAME = OptionType("a name", _is_name, "text")
_BOOLEAN_OR_NAME = OptionType(
    "true, false or a file name", lambda value: isinstance(value, bool) or _is_name(value), "optional"
)
FEEDS = list_of("files, folders or dictionaries of arrays", lambda x: is_path(x) or isinstance(x, Mapping))
_CALIBRATION = OptionType(
    f"a folder, or {FEEDS.description}", lambda x: is_path(x) or FEEDS.accepts(x), "repeated"
)
_FILES = list_of("files", is_path)
_TENSORS = list_of("tensor names", _is_name, "commas")
_CUSTOM_OPS = _mapping("ops to 'DOMAIN::TYPE'", _is_name)
_METADATA = _mapping("keys to text, or to a Path", lambda x: _is_text(x) or isinstance(x, PathLike))
_CHANNELS = list_of("one or three numbers", lambda x: isinstance(x, Real) and math.isfinite(x), "numbers")
_NEW_NAMES = _mapping("old names to new ones", _is_name)
_SHAPES = _mapping("inputs to shapes", lambda shape: isinstance(shape, Sequence))
_WEIGHTS = _mapping("weights to .npy files, arrays or functions", _is_weight)


def option(default: object, type: OptionType, usage: str, help: str) -> Any:
    """Declare a field of an `OptionSet`. `usage` is its flag and any metavar, as in "--opset N"."""
    flag, _, metavar = usage.partition(" ")
    metadata = {"type": type, "flag": flag, "metavar": metavar, "help": help}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class OptionSet:
    """A dataclass whose fields are made by `option`. A field whose default is None also accepts None."""

    noun: ClassVar[str] = "option"  # what messages call a field

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, expected = getattr(self, field.name), field.metadata["type"]
            if value is not field.default and not expected.accepts(value):
                raise UsageError(f"{field.name} must be {expected.description}, not {value!r}")

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        if unknown := sorted(keywords.keys() - cls.names()):
            raise UsageError(
                f"unknown {cls.noun} {unknown[0]!r}; the {cls.noun}s are {', '.join(cls.names())}"
            )
        return cls(**keywords)


def target_names() -> list[str]:
    """The public modules and packages of targets/, found without importing any."""
    modules = pkgutil.iter_modules([str(Path(__file__).with_name("targets"))])
    return sorted(module.name for module in modules if not module.name.startswith("_"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(OptionSet):
    """The keywords of `convert`. Tensors go by their Paddle names."""

    opset: int | None = option(
        None,
        INTEGER,
        "--opset N",
        f"{OPSETS[0]} to {OPSETS[-1]} (default: {DEFAULT_OPSET}, or higher if the model needs it)",
    )
    target: str = option(
        "onnxruntime", _NAME, "--target NAME", f"what will run the model: {', '.join(target_names())}"
    )
    optimize: bool = option(True, _BOOLEAN, "--no-optimize", "skip the optimization passes")
    plugins: Sequence[AnyPath] = option((), _FILES, "--plugin FILE", "load a Python file of mappers")
    custom_ops: Mapping[str, str] = option(
        {}, _CUSTOM_OPS, "--custom-op OP=DOMAIN::TYPE", "write a Paddle op as one custom ONNX node"
    )
    input_shapes: Mapping[str, Sizes] = option(
        {}, _SHAPES, "--input-shape NAME=SIZES", "set the shape of an input, as in x=batch,3,48,320"
    )
    inputs: Sequence[str] = option((), _TENSORS, "--inputs A,B", "start at these tensors")
    outputs: Sequence[str] = option((), _TENSORS, "--outputs A,B", "stop at these tensors")
    drop_nms: bool = option(False, _BOOLEAN, "--drop-nms", "stop at a detector's boxes and scores")
    state_as_io: bool = option(
        False, _BOOLEAN, "--state-as-io", "make each buffer that a run changes an input and an output"
    )
    rename: Mapping[str, str] = option({}, _NEW_NAMES, "--rename OLD=NEW", "rename an input or an output")
    set_weights: Mapping[str, NewWeight] = option(
        {}, _WEIGHTS, "--set-weight NAME=FILE.npy", "replace a weight"
    )
    preprocess: bool = option(
        False, _BOOLEAN, "--preprocess", "take RGB pixels, and normalize them in the model"
    )
    mean: Sequence[float] = option(
        (), _CHANNELS, "--mean A,B,C", "with --preprocess: subtract this from each channel"
    )
    std: Sequence[float] = option(
        (), _CHANNELS, "--std A,B,C", "with --preprocess: then divide each channel by this"
    )
    bgr: bool = option(False, _BOOLEAN, "--bgr", "with --preprocess: the network was trained on BGR")
    fp16: bool = option(False, _BOOLEAN, "--fp16", "use float16, but keep float32 inputs and outputs")
    fp16_io: bool = option(False, _BOOLEAN, "--fp16-io", "use float16, for the inputs and outputs too")
    int8: bool = option(False, _BOOLEAN, "--int8", "quantize to 8 bits")
    calibration: AnyPath | Sequence[AnyPath | Mapping[str, Any]] = option(
        (), _CALIBRATION, "--calibration PATH", "with --int8: a folder of typical images or .npz files"
    )
    min_agreement: float | None = option(
        None,
        NUMBER,
        "--min-agreement SHARE",
        f"with --int8: the share of results that must stay the same (default: {_DEFAULT_AGREEMENT})",
    )
    metadata: Mapping[str, str | PathLike[str]] = option(
        {}, _METADATA, "--metadata KEY=VALUE", "add to the model's metadata; KEY=@FILE reads a file"
    )
    external_data: bool | str = option(
        False, _BOOLEAN_OR_NAME, "--external-data NAME", "put the weights in a second file"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.opset is not None and self.opset not in OPSETS:
            raise UsageError(f"opset {self.opset} is not supported; choose from {OPSETS[0]} to {OPSETS[-1]}")
        if self.drop_nms and self.outputs:
            raise UsageError("dropping NMS chooses the outputs, so they cannot be named as well")
        for name in self.input_shapes:
            self.input_shape(name)
        object.__setattr__(self, "target", _find_target(self.target))
        object.__setattr__(self, "fp16", self.fp16 or self.fp16_io)
        object.__setattr__(self, "preprocess", any([self.preprocess, self.mean, self.std, self.bgr]))
        if {len(self.mean), len(self.std)} - {0, 1, 3} or 0 in self.std:
            raise UsageError("--mean and --std take one or three numbers each, and --std cannot be 0")
        self._check_int8()

    def _check_int8(self) -> None:
        if not self.int8 and (self.calibration_sources or self.min_agreement is not None):
            raise UsageError("--calibration and --min-agreement have no effect without --int8")
        if self.int8 and self.fp16:
            raise UsageError("--int8 and --fp16 cannot be combined; choose one")
        if self.int8 and self.opset and self.opset < _INT8_OPSET:
            raise UsageError(f"--int8 needs opset {_INT8_OPSET} or later")
        if not 0 <= self.agreement_bar <= 1:
            raise UsageError(f"--min-agreement must be from 0 to 1, as in 0.95, but is {self.min_agreement}")

    @property
    def agreement_bar(self) -> float:
        return _DEFAULT_AGREEMENT if self.min_agreement is None else self.min_agreement

    @property
    def calibration_sources(self) -> Sequence[AnyPath | Mapping[str, Any]]:
        return [self.calibration] if isinstance(self.calibration, str | PathLike) else self.calibration

    def input_shape(self, name: str) -> list[int | str | None]:
        """For each axis its size, or its name, or None to make it dynamic under a default name."""
        sizes = self.input_shapes[name]
        if isinstance(sizes, str):
            text = sizes.strip().strip("[]()")
            sizes = text.split(",") if text else []
        return [_parse_size(name, size) for size in sizes]


def _find_target(given: str) -> str:
    names = target_names()
    for name in names:
        if name.casefold() == given.casefold():
            return name
    raise UsageError(f"unknown target {given!r}; the targets are {', '.join(names)}")


def _parse_size(name: str, size: object) -> int | str | None:
    text = str(size).strip()
    if text in ("-1", "?", "None"):
        return None
    if re.fullmatch(r"\d{1,10}", text) and int(text) <= MAX_SIZE:
        return int(text)
    if isinstance(size, str) and re.fullmatch(r"(?!\d)\w+", text):
        return text
    raise UsageError(
        f"the shape of {name} has the axis {size!r}; give each axis, between commas, "
        f"a size up to {MAX_SIZE}, a name such as batch, or -1"
    )


def as_path(value: object, role: str) -> Path:
    """Check an argument that must name a file or a folder."""
    if not isinstance(value, str | PathLike):
        raise UsageError(f"{role} must be a path, but its type is {type(value).__name__}")
    if "\0" in str(value):
        raise UsageError(f"{role} must be a path, but {str(value)!r} holds a null character")
    return Path(value)


def check_timeout(seconds: object) -> None:
    if not isinstance(seconds, int | float) or not 0 < seconds <= _MAX_TIMEOUT:
        raise UsageError(f"the time limit must be above 0 and at most {_MAX_TIMEOUT:,.0f} seconds")
