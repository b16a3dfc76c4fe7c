"""The options of a conversion, which the Python API, the command line and batches share."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

from paddle2onnx_py.errors import UsageError

AnyPath: TypeAlias = str | PathLike[str]

OPSETS = range(11, 24)
DEFAULT_OPSET = 17


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `convert`. Each has a flag of the same meaning."""

    opset: int | None = None  # None: the default, or the lowest above it that the model needs
    optimize: bool = True
    plugins: Sequence[AnyPath] = ()  # Python files of mappers
    custom_ops: Mapping[str, str] = dataclasses.field(default_factory=dict)  # Paddle op: "domain::OnnxOp"

    def __post_init__(self) -> None:
        if self.opset is not None and self.opset not in OPSETS:
            raise UsageError(f"opset {self.opset} is not supported; choose from {OPSETS[0]} to {OPSETS[-1]}")
        if isinstance(self.plugins, str | PathLike):
            raise UsageError("plugins must be a list of files")

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Options:
        if unknown := sorted(keywords.keys() - cls.names()):
            raise UsageError(f"unknown option {unknown[0]!r}; the options are {', '.join(cls.names())}")
        return cls(**keywords)
