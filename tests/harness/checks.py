"""Hold a conversion against what Paddle answered."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

import paddle2onnx_py
from paddle2onnx_py.errors import UnsupportedError
from tests.harness import archive
from tests.harness.live import record

OPSETS = (17, 11, 23)  # the default, the oldest and the newest


def table(cases):
    """A test of every row, to be assigned to a name that starts with `test_`."""
    names = [case.name for case in cases]
    assert not (repeated := {name for name in names if names.count(name) > 1}), f"two rows called {repeated}"
    live = [pytest.param(case, False, id=case.name) for case in cases if not case.legacy_only]
    legacy_cases = [case for case in cases if case.legacy or case.legacy_only]
    recorded = [pytest.param(case, True, id=f"{case.name}-legacy") for case in legacy_cases]

    @pytest.mark.parametrize(("row", "legacy"), live + recorded)
    def test(row, legacy, tmp_path, request):
        family = request.path.stem.removeprefix("test_")
        check(row, archive.load(family, row, tmp_path) if legacy else record(row, tmp_path))

    test.legacy_cases = legacy_cases
    return test


def check(case, recording):
    if case.refused is not None:
        with pytest.raises(UnsupportedError, match=re.escape(case.refused)):
            paddle2onnx_py.convert(recording.program)
        return
    for opset in dict.fromkeys([*OPSETS, case.min_opset]):
        try:
            _check_at(opset, case, recording)
        except (Exception, pytest.fail.Exception):
            print(f"at opset {opset}, converting {recording.program}")
            raise


def run_onnx(model, *feeds):
    """Check a ModelProto, and give ONNX Runtime's outputs for each feed. Unused inputs may be fed."""
    contents = model.SerializeToString()
    onnx.checker.check_model(contents, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(contents, options, providers=["CPUExecutionProvider"])
    return [session.run(None, {x.name: feed[x.name] for x in model.graph.input}) for feed in feeds]


def assert_same(got, want, tolerance=1e-5, label=""):
    """Equal dtypes, shapes and values; floats within `tolerance` times (|value| + the root mean square)."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want, err_msg=label)
        return
    finite = want[np.isfinite(want)].astype("float64")
    scale = np.hypot.reduce(finite / np.sqrt(finite.size)) if finite.size else 0.0
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * abs(scale) + 1e-7, err_msg=label)


def _check_at(opset, case, recording):
    if opset < case.min_opset:
        with pytest.raises(UnsupportedError, match="opset"):
            paddle2onnx_py.convert(recording.program, opset=opset)
        return
    model = paddle2onnx_py.convert(recording.program, opset=opset).model
    results = run_onnx(model, *(feed for feed, _ in recording.runs))
    for run, (outputs, (feed, expected)) in enumerate(zip(results, recording.runs, strict=True)):
        assert len(outputs) == len(expected)
        for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
            label = f"run {run}, output {index}"
            if case.random:
                assert (got.dtype, got.shape) == (want.dtype, want.shape), label
            elif index in case.unordered:
                assert_same(_sorted_rows(got), _sorted_rows(want), case.tolerance, label)
            else:
                assert_same(got, want, case.tolerance, label)
        if not case.any_rank:
            _assert_true_declarations(model.graph, [feed[x.name] for x in model.graph.input] + outputs)
    if case.inspect and opset == max(OPSETS[0], case.min_opset):
        assert case.inspect(model), onnx.printer.to_text(model.graph)


def _assert_true_declarations(graph, arrays):
    """ONNX Runtime only warns of an output that is not of its declared shape."""
    sizes = {}
    for value, array in zip([*graph.input, *graph.output], arrays, strict=True):
        dims = value.type.tensor_type.shape.dim
        assert len(dims) == array.ndim, f"the declared rank of {value.name}"
        for dim, size in zip(dims, array.shape, strict=True):
            declared = sizes.setdefault(dim.dim_param, size) if dim.dim_param else dim.dim_value
            assert declared == size, f"the declared shape of {value.name}"


def _sorted_rows(array):
    if not array.size:
        return array
    return array[np.lexsort(array.reshape(len(array), -1).round(3).T)]
