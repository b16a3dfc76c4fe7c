import sys

from paddle2onnx_py.cli import start


def main() -> None:
    sys.exit(start())


if __name__ == "__main__":
    main()
