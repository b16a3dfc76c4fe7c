import sys

from paddle2onnx_py.cli import start

if __name__ == "__main__":
    sys.exit(start())
