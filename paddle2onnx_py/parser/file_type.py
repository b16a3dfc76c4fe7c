"""What a file holds, judged by its first bytes."""

import json
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

from paddle2onnx_py.errors import ModelFileError

_HEAD_BYTES = 4096


class FileType(Enum):
    """Each value completes "the file is ...", with advice for a user who expected something else."""

    PIR = "a PIR program; were the program and the weights swapped?"
    LEGACY = "a legacy program; were the program and the weights swapped?"
    WEIGHTS = "a weights file; give the program (.json, .pdmodel or __model__) as the model"
    EMPTY = "empty (0 bytes)"
    LFS_POINTER = "a Git LFS pointer; fetch the real file with `git lfs pull`"
    WEB_PAGE = "an HTML web page; download it again from its direct link"
    ARCHIVE = "an archive; extract it first, unless it is the model and ends in .tar, .tar.gz, .tgz or .zip"
    CHECKPOINT = (
        "a training checkpoint, which has the weights but not the network. Export the model first:\n"
        "    net = YourNetwork()\n"
        '    net.set_state_dict(paddle.load("model.pdparams"))\n'
        "    net.eval()\n"
        '    paddle.jit.save(net, "inference/inference", [paddle.static.InputSpec([None, 3, 224, 224])])\n'
        "PaddleOCR, PaddleDetection and PaddleClas do this with their script tools/export_model.py"
    )
    LITE = "a Paddle Lite model; convert the inference model that it was made from"
    ONNX = "an ONNX model; give the Paddle program (.json, .pdmodel or __model__) as the model"
    CRLF_DAMAGED = "damaged by a change of line endings; copy it again in binary mode"
    OTHER_JSON = "JSON of some other kind"
    UNKNOWN = "damaged, or of some other kind"


PROGRAMS = (FileType.PIR, FileType.LEGACY)

_FIRST_BLOCK = rb"\n[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10"  # its length, index 0, and the parent's tag
_SIGNATURES = {
    FileType.LEGACY: _FIRST_BLOCK,
    FileType.CRLF_DAMAGED: rb"\r" + _FIRST_BLOCK,
    FileType.WEIGHTS: rb"\0{4}[\0-\x08]\0{7}",
    FileType.LFS_POINTER: rb"version https://git-lfs",
    FileType.CHECKPOINT: rb"\x80[\x02-\x05]",
    FileType.LITE: rb"[\0-\x02]\0(v?\d+\.\d|[0-9a-f]{7}|develop|release)",
    FileType.ONNX: rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]",  # its IR version, and the next tag
    FileType.ARCHIVE: rb"PK\x03\x04|\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!|.{257}ustar",
}


@contextmanager
def wrap_os_errors(path: Path) -> Iterator[None]:
    """Turn an `OSError` into a `ModelFileError` that names `path`."""
    try:
        yield
    except FileNotFoundError as error:
        raise ModelFileError(f"{path}: not found") from error
    except OSError as error:
        raise ModelFileError(f"{path}: {error.strerror}") from error


def identify(path: Path) -> FileType:
    with wrap_os_errors(path):
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would block
            raise ModelFileError(f"{path}: not a regular file")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    if not head:
        return FileType.EMPTY
    for file_type, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return file_type
    text = head.decode(json.detect_encoding(head), "ignore").lstrip()
    if text.startswith(("{", "[")):
        is_pir = '"base_code"' in text or ('"program"' in text and '"regions"' in text)
        return FileType.PIR if is_pir else FileType.OTHER_JSON
    if text.startswith("<") and "html" in text.lower():
        return FileType.WEB_PAGE
    return FileType.UNKNOWN


def wrong_type_error(path: Path, file_type: FileType, wanted: str) -> ModelFileError:
    return ModelFileError(f"{path}: not {wanted}: the file is {file_type.value}")
