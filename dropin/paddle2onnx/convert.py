from paddle2onnx_py import dygraph2onnx, export

__all__ = ["dygraph2onnx", "export"]
