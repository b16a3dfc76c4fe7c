"""Constants made from other constants. Large ones are computed only as they are written."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from paddle2onnx_py.helper.folding import SMALL
from paddle2onnx_py.ir.dtypes import Array, DType
from paddle2onnx_py.ir.weights import CHUNK_BYTES, CompressedWeight, ComputedWeight, Weight, contents

MAX_BYTES = 32 << 20  # of the operands of one computation, which are in memory beside its result
_MAX_STEPS = 48


class DerivedWeight(ComputedWeight):
    def __init__(
        self,
        dtype: DType,
        shape: tuple[int, ...],
        compute: Callable[..., Array],
        sources: Sequence[Array | Weight],
    ) -> None:
        super().__init__(dtype, shape, lambda: _compute_without_warnings(compute, sources))
        self.steps: int = 1 + _steps(sources)

    def chunks(self) -> Iterator[bytes | memoryview]:
        """In slabs, so that a transposed or sliced view is never copied whole."""
        rows = np.atleast_1d(self.load().squeeze())
        count = max(1, 4 * CHUNK_BYTES * len(rows) // self.nbytes)
        for start in range(0, len(rows), count):
            yield np.ascontiguousarray(rows[start : start + count]).reshape(-1).view(np.uint8).data


def can_derive(*sources: Array | Weight, is_view: bool = False) -> bool:
    """Whether memory and time allow it. A source that is reached twice is computed, and counted, twice."""
    if any(isinstance(data, CompressedWeight) for data in sources):  # the result would be stored in full
        return False
    return _steps(sources) < _MAX_STEPS and (is_view or sum(data.nbytes for data in sources) <= MAX_BYTES)


def derive(
    dtype: DType, shape: tuple[int, ...], compute: Callable[..., Array], *sources: Array | Weight
) -> Array | Weight:
    """`compute(*sources)`: at once if the result is small, and otherwise whenever it is asked for."""
    weight = DerivedWeight(dtype, shape, compute, sources)
    return weight.load().copy() if math.prod(shape) <= SMALL else weight


def _steps(sources: Sequence[Array | Weight]) -> int:
    return sum(data.steps for data in sources if isinstance(data, DerivedWeight))


def _compute_without_warnings(compute: Callable[..., Array], sources: Sequence[Array | Weight]) -> Array:
    with np.errstate(all="ignore"):
        return compute(*map(contents, sources))
