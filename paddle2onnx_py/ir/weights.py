"""Tensors whose contents are not held in memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from paddle2onnx_py.errors import ModelFileError
from paddle2onnx_py.ir.dtypes import FLOAT32, Array, DType

CHUNK_BYTES = 1 << 20


class Weight(ABC):
    """A tensor that is read or computed when asked for, and not kept."""

    def __init__(self, dtype: DType, shape: tuple[int, ...]) -> None:
        self.dtype = dtype
        self.shape = shape
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    @abstractmethod
    def load(self) -> Array: ...

    def chunks(self) -> Iterator[bytes | memoryview]:
        """The row-major bytes, one chunk at a time."""
        yield np.ascontiguousarray(self.load()).reshape(-1).view(np.uint8).data


class StoredWeight(Weight):
    """A range of bytes in a file."""

    def __init__(self, dtype: DType, shape: tuple[int, ...], path: Path, offset: int) -> None:
        super().__init__(dtype, shape)
        self.path = path
        self.offset = offset

    def load(self) -> Array:
        return np.frombuffer(b"".join(self.read(self.nbytes or 1)), self.dtype).reshape(self.shape)

    def chunks(self) -> Iterator[bytes]:
        return self.read(CHUNK_BYTES)

    def read(self, step: int) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                for start in range(0, self.nbytes, step):
                    wanted = min(step, self.nbytes - start)
                    if len(chunk := file.read(wanted)) < wanted:
                        raise ModelFileError(f"{self.path}: the file was cut short while it was being read")
                    yield chunk
        except OSError as error:
            raise ModelFileError(f"{self.path}: {error.strerror}") from error


class ComputedWeight(Weight):
    """A rewritten weight, such as a filter with a batch norm folded in."""

    def __init__(self, dtype: DType, shape: tuple[int, ...], compute: Callable[[], Array]) -> None:
        super().__init__(dtype, shape)
        self._compute = compute

    def load(self) -> Array:
        return np.asarray(self._compute(), self.dtype).reshape(self.shape)


class CompressedWeight(ComputedWeight):
    """A float32 weight that the file holds in fewer bits. The converted model holds it so too."""

    def __init__(self, stored: Weight, scales: Array | None = None) -> None:
        super().__init__(
            FLOAT32, stored.shape, lambda: stored.load().astype(FLOAT32) * (1 if scales is None else scales)
        )
        self.stored, self.scales = stored, scales


def row_slabs(data: Array | Weight) -> Iterator[Array]:
    """The tensor in parts along its first axis. A stored weight is never in memory as a whole."""
    rows = max(1, CHUNK_BYTES * data.shape[0] // data.nbytes)
    if isinstance(data, StoredWeight):
        for chunk in data.read(rows * data.nbytes // data.shape[0]):
            yield np.frombuffer(chunk, data.dtype).reshape(-1, *data.shape[1:])
    else:
        array = contents(data)
        yield from (array[start : start + rows] for start in range(0, len(array), rows))


def contents(data: Array | Weight) -> Array:
    return data.load() if isinstance(data, Weight) else data
