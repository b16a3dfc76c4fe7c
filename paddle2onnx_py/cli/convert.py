"""Convert one model."""

import argparse
from pathlib import Path

import paddle2onnx_py


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder, a program file or a path prefix")
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, default="model.onnx")
    parser.add_argument(
        "--params", metavar="FILE", help="the weights file (default: found beside the program)"
    )
    parser.add_argument(
        "--opset", metavar="N", type=int, help="11 to 23 (default: 17, or what the model needs)"
    )
    parser.add_argument(
        "--no-optimize", dest="optimize", action="store_false", help="skip folding and fusions"
    )


def run(args: argparse.Namespace) -> int:
    done = paddle2onnx_py.convert(
        args.model, args.output, params=args.params, opset=args.opset, optimize=args.optimize
    )
    print(f"wrote {done.path} (opset {done.opset}, {done.nodes} nodes, {done.nbytes / 1e6:.1f} MB)")
    return 0
