"""setuptools silently leaves out of the wheel whatever setup.cfg does not list."""

import configparser
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg", encoding="utf-8")


def sources():
    """Where each source file belongs once installed."""
    for folder, package in [("paddle2onnx_py", "paddle2onnx_py"), ("mappers", "paddle2onnx_py/mappers")]:
        for path in (ROOT / folder).rglob("[!.]*"):
            if path.is_file() and "__pycache__" not in path.parts:
                yield package / path.relative_to(ROOT / folder)


def test_every_package_is_listed():
    found = {".".join(path.parent.parts) for path in sources() if path.suffix == ".py"}
    assert set(SETUP["options"]["packages"].split()) == found


def test_every_data_file_is_listed():
    patterns = [
        f"{package.replace('.', '/')}/{pattern}"
        for package, listed in SETUP["options.package_data"].items()
        for pattern in listed.replace(",", " ").split()
    ]
    assert [path for path in sources() if path.suffix != ".py" and not any(map(path.match, patterns))] == []
