"""An output folder as Paddle's toolkits load it: the ONNX file, with the model's side files beside it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from paddle2onnx_py.errors import ModelFileError, OutputError, warn
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.onnx_io.loading import load_onnx
from paddle2onnx_py.onnx_io.naming import paddle_op_name
from paddle2onnx_py.parser.file_type import wrap_os_errors
from paddle2onnx_py.parser.side_files import COPIED_FILES, find_side_files
from paddle2onnx_py.support import files


def check(path: Path, program: Program) -> None:
    """The user did not choose these names, so a file that belongs to another model is not replaced."""
    taken = [copy for copy, content in _read(program.path.parent, path.parent) if _differs(copy, content)]
    if taken or (path.exists() and not _was_made_from(path, program)):
        raise OutputError(
            f"cannot write {[*taken, path][0]}: a different file of that name is there; "
            "choose another folder, or delete the file first"
        )


def copy_side_files(source: Path, folder: Path, own: Mapping[str, files.Stamp]) -> list[Path]:
    """`own` has the stamps of older copies, which may be replaced."""
    copies = []
    for path, content in _read(source, folder):
        with files.exclusive(path):
            if (differs := _differs(path, content)) and own.get(path.name) != files.stamp(path):
                warn(f"the model's {path.name} was not copied, because {path} is a different file")
                continue
            if differs or not path.exists():
                files.write_bytes(path, content)
        copies.append(path)
    return copies


def _read(source: Path, folder: Path) -> Iterator[tuple[Path, bytes]]:
    for file in find_side_files(source, COPIED_FILES):
        with wrap_os_errors(file):
            content = file.read_bytes()
        yield folder / file.name.lower(), content  # as the toolkits spell it


def _differs(path: Path, content: bytes) -> bool:
    with files.wrap_write_errors(path):
        return path.exists() and not (path.is_file() and path.read_bytes() == content)


def _was_made_from(path: Path, program: Program) -> bool:
    """This converter names each node after its op. Other options or other weights keep those names."""
    try:
        model = load_onnx(path)
    except ModelFileError:
        return False
    locations = {op.location for op in program.main.walk()}
    named = (node.name for node in model.graph.node if paddle_op_name(node.name))
    return model.producer_name == "paddle2onnx-py" and all(
        x in locations or x.rpartition(":")[0] in locations for x in named
    )
