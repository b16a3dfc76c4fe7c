"""Start-up is most of a small conversion, so what it imports is pinned down."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def printed_by(code):
    return subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()


@pytest.mark.parametrize("saved", ["pir", "legacy"])
def test_a_usual_model_loads_only_what_it_needs(saved, tmp_path):
    words = ["convert", f"models/{saved}/classifier", "-o", str(tmp_path / "model.onnx")]
    loaded = printed_by(f"import sys, paddle2onnx_py.cli as c; c.main({words!r}); print(*sys.modules)")
    assert (tmp_path / "model.onnx").exists() and "paddle2onnx_py.mappers.nn.conv" in loaded
    unused = """mappers.math.fourier mappers.detection.nms cli.batch api.merge preprocessing parser.pir_onednn
        targets._shared.loops"""
    ours = {f"paddle2onnx_py.{name}" for name in unused.split()}
    assert not {"onnx.reference", "onnxruntime", "logging", "rich", "yaml", *ours}.intersection(loaded)


def test_no_family_replaces_a_mapper_of_another():
    """Otherwise the result would depend on which families a model happens to load."""
    code = """
from paddle2onnx_py import registry
seen = {}
class Watched(dict):
    def __setitem__(self, op_type, overloads):
        for kind, mapper in overloads.items():
            if seen.setdefault((op_type, kind), mapper) is not mapper:
                print(op_type)
        super().__setitem__(op_type, overloads)
registry._global_table = Watched()
registry.mappers()
print(len(seen) > 300)
"""
    assert printed_by(code) == ["True"]
