"""Geometry that the detection ops share. A point is (x, y), and a box is its low and high corners."""

from paddle2onnx_py.dtypes import DType
from paddle2onnx_py.graph import Value
from paddle2onnx_py.helper import Helper


def extent(g: Helper, image: Value, dtype: DType) -> Value:
    """The width and height of an NCHW tensor."""
    return g.cast(g.vector([g.dim(image, 3), g.dim(image, 2)]), dtype)


def cells(g: Helper, image: Value, dtype: DType) -> Value:
    """The column and row of each cell of an NCHW tensor, as [H, W, 2]."""
    columns, rows = (g.cast(g.arange(g.dim(image, axis)), dtype) for axis in (3, 2))
    return g.Unsqueeze(columns, [1]) * [1, 0] + g.Unsqueeze(rows, [1, 2]) * [0, 1]
