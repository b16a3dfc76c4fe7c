"""Stands in for paddle2onnx, and forwards to paddle2onnx-py."""

from paddle2onnx.convert import dygraph2onnx, export
from paddle2onnx.version import version

__all__ = ["dygraph2onnx", "export", "version"]
__version__ = version
