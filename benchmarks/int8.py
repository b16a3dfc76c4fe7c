"""Compare `--int8` with other quantizers, in speed and in agreement with the float model.

python -m benchmarks.int8 FOLDER... [--min-agreement SHARE]

Each folder holds `model/`, and .npz feeds in `test/` and perhaps in `calibration/`. No quantizer sees the
test feeds. NNCF is compared if it is installed. Its telemetry package is not needed.
"""

import argparse
import importlib.util
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
from onnxruntime import quantization

import paddle2onnx_py
from benchmarks.referee import best_in_turns, load_session

Feeds = list[dict[str, np.ndarray]]
Quantizer = Callable[[Path, Path], object]  # from the float file to its own
_ROUNDS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="+")
    parser.add_argument("--min-agreement", metavar="SHARE", type=float)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for folder in args.folders:
        with tempfile.TemporaryDirectory() as scratch:
            compare(folder, Path(scratch), args.min_agreement)


def compare(folder: Path, scratch: Path, min_agreement: float | None) -> None:
    calibration, test = (_read_feeds(folder / part) for part in ("calibration", "test"))
    convert = partial(paddle2onnx_py.convert, folder / "model")
    options = {"calibration": calibration, "min_agreement": min_agreement} if calibration else {}
    quantizers = {
        "float": lambda source, file: convert(file),
        "ours": lambda source, file: convert(file, int8=True, **options),
        **dict(_peers(calibration)),
    }
    files, seconds = {name: scratch / f"{i}.onnx" for i, name in enumerate(quantizers)}, {}
    for name, quantize in quantizers.items():
        start = time.perf_counter()
        quantize(files["float"], files[name])
        seconds[name] = time.perf_counter() - start
    sessions = {name: load_session(file) for name, file in files.items()}
    choices = {
        name: np.array([x.run(None, feed)[0].argmax(-1) for feed in test]) for name, x in sessions.items()
    }
    times = best_in_turns({name: partial(x.run, None, test[0]) for name, x in sessions.items()}, _ROUNDS)
    print(f"{folder.name:46}{'speed':>8}{'same':>8}{'size':>8}{'seconds':>9}")
    for name, file in files.items():
        same, size = (
            np.mean(choices[name] == choices["float"]),
            file.stat().st_size / files["float"].stat().st_size,
        )
        print(
            f"  {name:44}{times['float'] / times[name]:8.2f}{same:8.1%}{size:8.2f}{seconds[name]:9.1f}",
            flush=True,
        )


def _read_feeds(folder: Path) -> Feeds:
    return [dict(np.load(file)) for file in sorted(folder.glob("*.npz"))]


def _peers(calibration: Feeds) -> Iterator[tuple[str, Quantizer]]:
    if not calibration:
        yield "ONNX Runtime, dynamic", quantization.quantize_dynamic
        return
    yield "ONNX Runtime, per channel", partial(_quantize_static, calibration, 0)
    yield "ONNX Runtime, 11 + 1 layers in float", partial(_quantize_static, calibration, 11)
    yield (
        "ONNX Runtime, 11 + 1 layers in float, 7 bits",
        partial(_quantize_static, calibration, 11, reduce_range=True),
    )
    if importlib.util.find_spec("nncf"):
        yield "NNCF", partial(_quantize_with_nncf, calibration)


def _quantize_static(feeds: Feeds, kept: int, source: Path, file: Path, **options: bool) -> None:
    """If layers are `kept`, the last one is too, and the ranges are percentiles."""
    layers = [
        node.name for node in onnx.load(source).graph.node if node.op_type in ("Conv", "Gemm", "MatMul")
    ]
    methods = quantization.CalibrationMethod
    quantization.quantize_static(
        source,
        file,
        SimpleNamespace(get_next=partial(next, iter(feeds), None)),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        nodes_to_exclude=layers[:kept] + layers[-1:] if kept else [],
        calibrate_method=methods.Percentile if kept else methods.MinMax,
        **options,
    )


def _quantize_with_nncf(feeds: Feeds, source: Path, file: Path) -> None:
    import nncf

    onnx.save(nncf.quantize(onnx.load(source), nncf.Dataset(feeds), subset_size=len(feeds)), file)


if __name__ == "__main__":
    main()
