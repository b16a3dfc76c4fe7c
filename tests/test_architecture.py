"""The source has the shape that docs/architecture.md describes."""

import ast
import re
from pathlib import Path

import pytest

from paddle2onnx_py import _LAZY_IMPORTS

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "paddle2onnx_py"
STAGES = [
    "errors",
    "options",
    "support",
    "ir",
    "target",
    "parser",
    "preprocessing",
    "analysis",
    "helper",
    "composites",
    "registry",
    "mappers",
    "canonicalize",
    "translate",
    "edits",
    "rewriter",
    "passes",
    "precision",
    "lowering",
    "targets",
    "onnx_io",
    "pipeline",
    "verification",
    "calibration",
    "api",
    "cli",
]
RUNTIMES = re.compile(r"onnx.?runtime|openvino|tensorrt|opencv|\b(ort|mnn|ncnn|rknn)\b", re.IGNORECASE)


def sources(stage):
    folder = ROOT / stage if stage == "mappers" else PACKAGE / stage
    return sorted(folder.rglob("*.py")) if folder.is_dir() else [folder.with_suffix(".py")]


def imports(node):
    """The modules and names that are imported at run time, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def test_every_module_belongs_to_a_stage():
    found = {path.stem for path in PACKAGE.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))}
    assert found - {"__init__", "__main__"} == set(STAGES) - {"mappers"}


def test_few_modules_lie_outside_the_folders():
    assert len(list(PACKAGE.glob("*.py"))) <= 8


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_imports_only_earlier_ones(stage):
    allowed = {"__version__", "UnsupportedError", *STAGES[: STAGES.index(stage) + 1]}
    allowed |= {name for name, module in _LAZY_IMPORTS.items() if module.split(".")[0] in allowed}
    upward = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in sources(stage)
        for name in imports(ast.parse(path.read_text(encoding="utf-8")))
        if name.startswith("paddle2onnx_py.") and name.split(".")[1] not in allowed
    ]
    assert upward == []


@pytest.mark.parametrize("stage", STAGES[STAGES.index("ir") : STAGES.index("targets")])
def test_only_targets_name_a_runtime(stage):
    assert [path.name for path in sources(stage) if RUNTIMES.search(path.read_text(encoding="utf-8"))] == []


def test_mappers_do_not_depend_on_the_target():
    assert [path.name for path in sources("mappers") if "g.target" in path.read_text(encoding="utf-8")] == []


def test_the_manual_lists_the_stages_in_order():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| `(\w+)(?:/|\.py)` \|", page, re.MULTILINE) == STAGES
