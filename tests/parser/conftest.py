import pytest

from paddle2onnx_py.parser import read_program
from tests.parser.files import check_form


@pytest.fixture
def folder(tmp_path):
    """Write {name: bytes} under a temporary folder, and return the folder."""

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        return tmp_path

    return write


@pytest.fixture
def read(folder):
    """Read a program from its bytes, and those of its weights if they matter."""

    def read(program, weights=None):
        files = {"m.pdmodel": program} | ({} if weights is None else {"m.pdiparams": weights})
        return check_form(read_program(folder(files) / "m.pdmodel", need_weights=weights is not None))

    return read
