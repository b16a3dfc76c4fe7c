"""The server that runs Paddle Inference in a child process (see `support.child_process`).

It may run under another Python, which has only numpy and Paddle 2.6 or 3. Arrays travel in .npz files.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any

_last_predictor: dict[str, Any] = {}


def start() -> dict[str, Any]:
    try:
        import paddle
    except Exception as error:
        name = error.name if isinstance(error, ModuleNotFoundError) else None
        # Where only a part of a package is absent, the package is broken, and not missing.
        missing = name if name == "google.protobuf" or "." not in str(name) else None
        return {"error": f"{type(error).__name__}: {error}", "missing": missing}
    return {"version": str(paddle.__version__)}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        return _load_library(request["library"]) if "library" in request else _run(request)
    except Exception as error:
        return {"error": str(error) or type(error).__name__}


def _load_library(path: str) -> dict[str, Any]:
    from paddle.utils.cpp_extension import load_op_meta_info_and_register_op

    load_op_meta_info_and_register_op(path)
    return {}


def _create_predictor(request: dict[str, Any]) -> Any:
    from paddle import inference

    config = inference.Config(os.fsencode(request["program"]), os.fsencode(request["params"]))
    config.disable_glog_info()
    config.disable_mkldnn()
    # Paddle's passes have faults of their own: folding the counter of a PIR loop makes that loop endless.
    config.switch_ir_optim(False)
    if request["program"].endswith(".json"):
        config.set_optimization_level(0)
    return inference.create_predictor(config)


def _run(request: dict[str, Any]) -> dict[str, Any]:
    """A request with the same `key` as the last one reuses its predictor."""
    import numpy as np
    import paddle

    paddle.seed(0)  # so that a model with random ops computes the same in each run
    predictor = _last_predictor.get(request["key"])
    _last_predictor.clear()
    predictor = predictor or _create_predictor(request)
    with np.load(request["arrays"]) as saved:
        feed = {name: saved[f"arr_{index}"] for index, name in enumerate(request["inputs"])}
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(feed[name])
        if f"{name}@lod" in feed:
            predictor.get_input_handle(name).set_lod([feed[f"{name}@lod"].tolist()])
    predictor.run()
    outputs = {}
    names = predictor.get_output_names()
    for index, name in enumerate(names):
        with contextlib.suppress(Exception):  # a variable that the run left without a value
            outputs[f"arr_{index}"] = predictor.get_output_handle(name).copy_to_cpu()
    np.savez(request["arrays"], **outputs)
    if request["key"]:
        _last_predictor[request["key"]] = predictor
    return {"outputs": names}
