"""Convert saved PaddlePaddle models to ONNX."""

__version__ = "0.1.0"
