"""A plugin is verified against the custom op's own library."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import paddle
import pytest

from paddle2onnx_py import UsageError, convert, verify
from tests.harness import N, floats
from tests.verification.planting import saved

SOURCE = """
#include "paddle/phi/api/ext/op_meta_info.h"

std::vector<paddle::Tensor> Same(const paddle::Tensor& x) { return {x.copy_to(x.place(), true)}; }

PD_BUILD_OP(same).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Same));
"""
PLUGIN = """
from paddle2onnx_py import mapper

@mapper("same")
def same(g, x):
    return g.{}(x)
"""


@pytest.fixture
def model(tmp_path):
    path = saved(tmp_path, paddle.sin, floats(N, 3))
    path.write_text(path.read_text().replace('"1.sin"', '"3.same"'))
    return path


def verify_plugin(model, op_type, **settings):
    plugin, file = model.with_name(f"{op_type}.py"), model.with_suffix(".onnx")
    plugin.write_text(PLUGIN.format(op_type))
    convert(model, file, plugins=[plugin])
    return verify(model, file, plugins=[plugin], **settings)


def test_without_the_library_the_summary_names_the_op_and_the_flag(model):
    report = verify_plugin(model, "Identity")
    assert (
        report.verdict == "inconclusive"
        and "custom op same; name its library with --paddle-" in report.summary
    )


def test_a_file_that_is_no_library_is_named(model):
    np.save(model.with_name("no.npy"), 0)
    with pytest.raises(UsageError, match=r"no\.npy: Paddle cannot load this library"):
        verify_plugin(model, "Identity", paddle_libraries=[model.with_name("no.npy")])


@pytest.mark.skipif(not shutil.which("g++"), reason="it compiles an op")
def test_the_library_is_the_reference(model):
    library, root = model.with_name("自定义 op.so"), Path(paddle.__file__).parent
    flags = ["-std=c++17", "-shared", "-fPIC", "-w", "-DPADDLE_WITH_CUSTOM_KERNEL", f"-I{root / 'include'}"]
    links = [f"-L{root / 'base'}", "-l:libpaddle.so", f"-Wl,-rpath,{root / 'base'}"]
    subprocess.run(
        ["g++", *flags, "-x", "c++", "-", "-o", library, *links], input=SOURCE.encode(), check=True
    )
    assert verify_plugin(model, "Identity", paddle_libraries=[library]).passed
    assert verify_plugin(model, "Abs", paddle_libraries=[library]).verdict == "mismatch"
