"""The server that runs a file in a target's runtime, in a child process (see `support.child_process`).

It may run under another Python, which has only numpy and that runtime. Arrays travel in .npz files.
"""

from __future__ import annotations

import importlib
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

# The names under which each target's runtime is imported.
MODULES = {
    "mnn": ["MNN"],
    "ncnn": ["ncnn"],
    "opencv": ["cv2"],
    "openvino": ["openvino"],
    "rknn": ["rknn.api"],
    "tensorrt": ["tensorrt_rtx", "tensorrt_rtx_bindings", "tensorrt"],
}


def start() -> None:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or importing OpenVINO reports usage


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """Without a model, only import the runtime. Otherwise run each feed, and replace it by its outputs."""
    try:
        runtime = _import(request["target"])
        if "model" not in request:
            return {"version": str(getattr(runtime, "__version__", "")).partition("-")[0]}
        os.chdir(request["folder"])  # several runtimes write files
        paths = list(map(Path, request["feeds"]))
        feeds = [dict(zip(request["inputs"], load_arrays(path))) for path in paths]  # noqa: B905
        if request["target"] == "tensorrt":
            _build_engine(runtime, request["model"], feeds)
            return {"has_outputs": False}
        for path, feed in zip(paths, feeds):  # noqa: B905
            np.savez(path, *_RUNNERS[request["target"]](runtime, request["model"], feed, request["outputs"]))
        return {"has_outputs": True}
    except Exception as error:  # the runtimes have no common base for their errors
        return {"error": f"{type(error).__name__}: {error}"}


def _import(target: str) -> Any:
    *preferred, last = MODULES[target]
    for name in preferred:
        try:
            return importlib.import_module(name)
        except ImportError:
            continue
    if target == "ncnn":
        importlib.metadata.distribution("pnnx")
    return importlib.import_module(last)


def load_arrays(path: Path) -> list[Any]:
    with np.load(path) as arrays:
        return list(arrays.values())


def _narrow(array: Any) -> Any:
    return np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else np.int32).reshape(
        array.shape
    )


def _run_openvino(openvino: Any, model: str, feed: dict[str, Any], outputs: list[str]) -> list[Any]:
    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return list(compiled(list(feed.values())).to_tuple())


def _run_opencv(cv2: Any, model: str, feed: dict[str, Any], outputs: list[str]) -> list[Any]:
    net = cv2.dnn.readNetFromONNX(model)
    for name, array in feed.items():
        net.setInput(array.astype(np.float32) if cv2.__version__.startswith("4.") else array, name)
    return list(net.forward(outputs))


def _run_mnn(mnn: Any, model: str, feed: dict[str, Any], outputs: list[str]) -> list[Any]:
    converted, expr = Path("model.mnn"), mnn.expr
    if not converted.exists():  # `_tools` is the converter without the usage reports of its command
        words = ["mnnconvert", "-f", "ONNX", "--modelFile", model, "--MNNModel", str(converted)]
        importlib.import_module("_tools").mnnconvert(words)
    if not converted.exists():
        raise RuntimeError("MNN's converter rejects the file")
    net = mnn.nn.load_module_from_file(
        str(converted), list(feed), outputs, precision_mode=expr.PrecisionMode.High
    )
    arrays = list(map(_narrow, feed.values()))
    inputs = [
        expr.const(x, list(x.shape), expr.NCHW, expr.float if x.dtype.kind == "f" else expr.int)
        for x in arrays
    ]
    results = [expr.convert(y, expr.NCHW) for y in net.forward(inputs)]
    # MNN crashes if Python reads an empty tensor.
    return [np.array(y.read() if all(y.shape) else ()).reshape(y.shape) for y in results]


def _run_ncnn(ncnn: Any, model: str, feed: dict[str, Any], outputs: list[str]) -> list[Any]:
    script = Path("model_ncnn.py")
    if not script.exists():
        pnnx = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
        shutil.copy(model, "model.onnx")  # pnnx writes beside its input
        types = (f"{list(x.shape)}{x.dtype.kind}{8 * x.itemsize}".replace(" ", "") for x in feed.values())
        subprocess.run([str(pnnx), "model.onnx", f"inputshape={','.join(types)}", "fp16=0"], check=True)
    # Only this script of pnnx tells which axis of each tensor became ncnn's batch.
    found = re.findall(r"\b((?:in|out)\d+)\.numpy\((?:\), )?batch_index=(\d+)", script.read_text())
    batch = {name: {"batch_index": int(axis)} for name, axis in found}
    net = ncnn.Net()
    for option in ("vulkan_compute", "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param("model.ncnn.param") or net.load_model("model.ncnn.bin"):
        raise RuntimeError("ncnn cannot load the files that pnnx wrote")
    extractor, results = net.create_extractor(), []
    for number, array in enumerate(feed.values()):
        extractor.input(f"in{number}", ncnn.Mat(_narrow(array), **batch.get(f"in{number}", {})).clone())
    for number, name in enumerate(outputs):
        status, result = extractor.extract(f"out{number}")
        if status:
            raise RuntimeError(f"ncnn cannot compute {name}")
        results.append(result.numpy(**batch.get(f"out{number}", {})).copy())
    return results


def _run_rknn(api: Any, model: str, feed: dict[str, Any], outputs: list[str]) -> list[Any]:
    """In the toolkit's simulator of the RK3588, without quantization."""
    toolkit = api.RKNN()
    toolkit.config(target_platform="rk3588")
    shapes = [list(array.shape) for array in feed.values()]
    if (
        toolkit.load_onnx(model, inputs=list(feed), input_size_list=shapes)
        or toolkit.build(do_quantization=False)
        or toolkit.init_runtime()
    ):
        raise RuntimeError("the toolkit cannot build the file")
    return list(toolkit.inference(list(feed.values()), data_format=["nchw"] * len(feed)))


def _build_engine(trt: Any, model: str, feeds: list[dict[str, Any]]) -> None:
    """With one optimization profile that covers all the feeds."""
    builder = trt.Builder(logger := trt.Logger(trt.Logger.ERROR))
    parser = trt.OnnxParser(network := builder.create_network(0), logger)
    if not parser.parse_from_file(model):
        raise RuntimeError(parser.get_error(0).desc())
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        arrays = [feed[tensor.name] for feed in feeds]
        if tensor.is_shape_tensor or -1 in tuple(tensor.shape):
            seen = np.array([x.reshape(-1) if tensor.is_shape_tensor else x.shape for x in arrays])
            declare = profile.set_shape_input if tensor.is_shape_tensor else profile.set_shape
            declare(tensor.name, seen.min(0).tolist(), seen[0].tolist(), seen.max(0).tolist())
    config.add_optimization_profile(profile)
    if not builder.build_serialized_network(network, config):
        raise RuntimeError("no engine was built")


_RUNNERS = {
    "mnn": _run_mnn,
    "ncnn": _run_ncnn,
    "opencv": _run_opencv,
    "openvino": _run_openvino,
    "rknn": _run_rknn,
}
