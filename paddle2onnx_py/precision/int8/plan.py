"""What to quantize, and what is known of the activations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.graph import Value


class Statistics(NamedTuple):
    """Of one tensor, on the calibration inputs. The arrays have an entry for each channel."""

    low: Array
    high: Array
    size: float  # the mean number of elements


class Moments(NamedTuple):
    """Of the channels of a layer's input."""

    mean: Array
    covariance: Array | None  # its diagonal blocks, for a dense layer or a 1x1 convolution

    def divide(self, factors: Array) -> Moments:
        if self.covariance is None:
            return Moments(self.mean / factors, None)
        blocks = factors.reshape(len(self.covariance), -1, 1)
        return Moments(self.mean / factors, self.covariance / blocks / blocks.swapaxes(1, 2))


@dataclass(frozen=True)
class Plan:
    """A layer is known by its result. One that is in neither set stays as it is."""

    integer: frozenset[Value] = frozenset()  # computed in integers
    stored: frozenset[Value] = frozenset()  # computed in floats, from weights that are stored in 8 bits
    statistics: Mapping[Value, Statistics] = field(default_factory=dict)
    moments: Mapping[Value, Moments] = field(default_factory=dict)  # by layer

    def for_copy(self, copies: Mapping[Value, Value]) -> Plan:
        """The same plan for a copy of the graph."""
        integer, stored = (frozenset(copies[x] for x in part) for part in (self.integer, self.stored))
        statistics = {copies[x]: found for x, found in self.statistics.items()}
        return Plan(integer, stored, statistics, {copies[x]: found for x, found in self.moments.items()})
