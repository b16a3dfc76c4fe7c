import sys

from paddle2onnx_py.cli import main

if __name__ == "__main__":
    sys.exit(main())
