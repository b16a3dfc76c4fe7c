"""Inputs that Paddle accepts, with its answers."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from paddle2onnx_py.dtypes import Array
from paddle2onnx_py.verify.feeds import Feed, Generator, given_feed
from paddle2onnx_py.verify.interface import Interface
from paddle2onnx_py.verify.outline import Outline
from paddle2onnx_py.verify.reference import Reference
from paddle2onnx_py.verify.report import OutOfTimeError, RunError
from paddle2onnx_py.verify.settings import VerifySettings
from paddle2onnx_py.verify.sizes import Shapes

RUNS = 2


@dataclass(frozen=True)
class Sample:
    source: str
    feed: Feed
    answer: list[Array]


def collect(
    outline: Outline, interface: Interface, reference: Reference, settings: VerifySettings
) -> list[Sample]:
    """Raises `RunError` if Paddle fails on a feed of the user's, or on all that can be made up."""
    if not settings.feeds:
        return _Search(outline, interface, reference, settings.seed).samples()
    feeds = [given_feed(source, interface.inputs) for source in settings.feeds]
    labels = [f"feed {n}" if isinstance(x, Mapping) else str(x) for n, x in enumerate(settings.feeds, 1)]
    return [
        Sample(label, feed, reference.outputs(feed, interface.results))
        for label, feed in zip(labels, feeds, strict=True)
    ]


class _Search:
    def __init__(self, outline: Outline, interface: Interface, reference: Reference, seed: int) -> None:
        self._generator = Generator(interface.inputs, outline, seed)
        self._interface, self._reference = interface, reference
        self._positive = False

    def samples(self) -> list[Sample]:
        accepted: list[Shapes] = []
        found: list[Sample] = []
        errors = []
        for shapes in self._candidates(accepted):
            try:
                found.append(self._sample(shapes))
                accepted.append(shapes)
            except OutOfTimeError:
                raise
            except RunError as error:
                errors.append(error)
            if len(found) == RUNS:
                break
        if not found:
            raise errors[0]
        return found

    def _candidates(self, accepted: list[Shapes]) -> Iterator[Shapes]:
        """If the model takes only one size, at least the batch varies, or else the values."""
        sizes = self._generator.shapes()
        yield from sizes
        if accepted:
            yield from dict.fromkeys([sizes[accepted[0]], accepted[0]])

    def _sample(self, shapes: Shapes) -> Sample:
        """A model that takes roots or logarithms of its inputs gets positive ones."""
        sample = self._ask(shapes, self._positive)
        if not self._positive and _has_nan(sample):
            with contextlib.suppress(RunError):
                if not _has_nan(other := self._ask(shapes, positive=True)):
                    sample, self._positive = other, True
        return sample

    def _ask(self, shapes: Shapes, positive: bool) -> Sample:
        feed = self._generator.feed(shapes, positive=positive)
        return Sample("generated", feed, self._reference.outputs(feed, self._interface.results))


def _has_nan(sample: Sample) -> bool:
    return any(np.isnan(output).any() for output in sample.answer)
