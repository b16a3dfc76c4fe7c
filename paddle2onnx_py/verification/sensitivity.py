"""Tell rounding from a fault, by how much a result moves when its operands get a little noise."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from paddle2onnx_py.ir.dtypes import Array, is_float
from paddle2onnx_py.ir.op_classes import NONDETERMINISTIC
from paddle2onnx_py.verification.compare import Tolerance, find_errors
from paddle2onnx_py.verification.onnx_graph import walk

# Relative to each value: somewhat more than the kernels of two runtimes differ by.
_FLOAT32_NOISE, _FLOAT16_NOISE = 1e-5, 2e-3


class Deviation(NamedTuple):
    wrong_values: int = 0
    rel_error: float = 0
    non_finite: int = 0  # of the wrong values: NaN or infinity on either side, which has no relative error

    @classmethod
    def of(cls, actual: Any, expected: Any, tolerance: Tolerance) -> "Deviation":
        if not isinstance(actual, np.ndarray) or not isinstance(expected, np.ndarray):
            return cls()
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
            return cls(max(actual.size, expected.size), np.inf)
        wrong, _, rel_error = find_errors(actual, expected, tolerance)
        is_finite = np.isfinite(actual[wrong]) & np.isfinite(expected[wrong])
        return cls(is_finite.size, rel_error, int(np.count_nonzero(~is_finite)))

    def explains(self, observed: "Deviation") -> bool:
        """Whether this effect of noise is about as large as a difference between the models."""
        if 2 * self.non_finite < observed.non_finite:
            return False
        if not observed.wrong_values:
            return self.rel_error >= observed.rel_error
        if not self.wrong_values:  # the noise stays just within the tolerance
            return 2 * self.rel_error >= observed.rel_error
        return 2 * self.wrong_values >= observed.wrong_values


def perturb(tensors: Mapping[str, Any], is_half: bool) -> Iterator[dict[str, Any]]:
    """Two copies with opposite noise, so that a value near a threshold crosses it in one of them."""
    for level in np.array([1, -1]) * (_FLOAT16_NOISE if is_half else _FLOAT32_NOISE):
        random = np.random.default_rng(0)
        yield {
            name: _add_noise(x, float(level), random) if is_inexact(x) else x for name, x in tensors.items()
        }


def is_repeatable(nodes: Iterable[onnx.NodeProto]) -> bool:
    """A random node changes its result without any noise, and must not pass for rounding."""
    return all(node.op_type not in NONDETERMINISTIC for node in walk(nodes))


def is_inexact(x: Any) -> bool:
    return isinstance(x, np.ndarray) and is_float(x.dtype)


def _add_noise(x: Array, level: float, random: np.random.Generator) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(x * (1 + level * (2 * random.random(x.shape, np.float32) - 1))).astype(x.dtype)
