"""Lowering a graph from the newest form of each op to one opset."""

from paddle2onnx_py.helper.opsets import decompositions, spellings  # noqa: F401  (they register their rules)
from paddle2onnx_py.helper.opsets.lowering import OpsetTooLowError, below, lower

__all__ = ["OpsetTooLowError", "below", "lower"]
