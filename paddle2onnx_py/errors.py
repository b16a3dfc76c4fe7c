"""Errors and warnings, and how text from a model is made safe to show in them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paddle2onnx_py.verification.report import Report

# C0 but for the line feed, DEL, C1, the marks that reorder or break lines, and bytes that were not text.
_CONTROLS = re.compile(r"[\x00-\t\v-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_is_muted = ContextVar("is_muted", default=False)
_alias = ContextVar("alias", default=("", ""))
_warning_callbacks: ContextVar[tuple[Callable[[str], None], ...]] = ContextVar("callbacks", default=())


@contextmanager
def shown_as(scratch: str, original: str) -> Iterator[None]:
    """In the errors and warnings of the block, name a temporary folder after what it was made from."""
    token = _alias.set((scratch, original))
    try:
        yield
    except Paddle2OnnxError as error:
        error.args = tuple(shown(x) if isinstance(x, str) else x for x in error.args)
        raise
    finally:
        _alias.reset(token)


def shown(text: str) -> str:
    return text.replace(*_alias.get())


def printable(text: str) -> str:
    """`text` with each control character written as its escape, so that a terminal does not obey it.

    Line feeds stay, so a whole message can be passed. Applying it twice changes nothing more.
    """
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def warn(message: str) -> None:
    """Log a warning to the logger `paddle2onnx_py`, after passing it to the callbacks of `on_warning`."""
    if _is_muted.get():
        return
    import logging  # which few conversions need, and which is slow to import

    message = printable(shown(message))
    for callback in _warning_callbacks.get():
        callback(message)
    logging.getLogger(__package__).warning("%s", message)


@contextmanager
def on_warning(callback: Callable[[str], None]) -> Iterator[None]:
    """Call `callback` with each warning that this thread gives within the block."""
    token = _warning_callbacks.set((*_warning_callbacks.get(), callback))
    try:
        yield
    finally:
        _warning_callbacks.reset(token)


@contextmanager
def without_warnings() -> Iterator[None]:
    """For work that is repeated, and whose warnings were given the first time."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


class Paddle2OnnxError(Exception):
    """The base class of all errors. Its message is written for the user."""

    exit_status = 1

    def __str__(self) -> str:
        return printable(super().__str__())


class ModelFileError(Paddle2OnnxError):
    """An input file is missing, damaged, past a limit, or not what it should be."""


class UnsupportedError(Paddle2OnnxError):
    """The model is valid, but cannot be converted faithfully."""


class UnsupportedOpsError(UnsupportedError):
    """A refusal that names its ops. `missing` counts those that have no mapper at all, by type."""

    def __init__(self, message: str, missing: dict[str, int] | None = None) -> None:
        super().__init__(message)
        self.missing = missing or {}


class OutputError(Paddle2OnnxError):
    """The result cannot be written."""


class UsageError(Paddle2OnnxError):
    """The options are malformed, or do not fit the model."""

    exit_status = 2


class VerificationError(Paddle2OnnxError):
    """The ONNX model could not be shown to match Paddle. `report` says why."""

    exit_status = 3
    report: Report
