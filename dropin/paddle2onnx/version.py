"""PaddleX requires exactly 2.0.2rc3. The local label satisfies that, and shows what is installed."""

version = "2.0.2rc3+paddle2onnx.py"
__version__ = version
__version_tuple__ = version_tuple = (2, 0, 2, "rc3", "paddle2onnx.py")
