"""The numbers by which legacy programs and weight records name element types."""

import numpy as np

from paddle2onnx_py.dtypes import BFLOAT16, DType

DTYPES: dict[int, DType] = {
    0: np.dtype("bool"),
    1: np.dtype("int16"),
    2: np.dtype("int32"),
    3: np.dtype("int64"),
    4: np.dtype("float16"),
    5: np.dtype("float32"),
    6: np.dtype("float64"),
    20: np.dtype("uint8"),
    21: np.dtype("int8"),
    22: BFLOAT16,
    23: np.dtype("complex64"),
    24: np.dtype("complex128"),
    36: np.dtype("uint16"),
    37: np.dtype("uint32"),
    38: np.dtype("uint64"),
}
