"""The YAML files that Paddle's toolkits save beside a model, with its labels and its preprocessing."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paddle2onnx_py.errors import ModelFileError
from paddle2onnx_py.parser.model_files import files_named

LABEL_FILES = ("inference.yml", "infer_cfg.yml")  # those that can hold labels or a character dictionary
SIDE_FILES = (*LABEL_FILES, "deploy.yaml")
COPIED_FILES = (*SIDE_FILES, "scaler.pkl")  # PaddleX's time series models need the last

MAX_BYTES = 16 << 20
_MAX_DEPTH = 64
_MAX_NODES = 500_000


def find_side_files(folder: Path, names: Iterable[str] = SIDE_FILES) -> list[Path]:
    return files_named(folder, names)


def read_side_file(path: Path) -> dict[str, Any]:
    """Read the settings as dictionaries, lists and strings. The message of an error omits the path.

    Scalars stay as they are written, since YAML's types would turn the label `no` into False. Aliases share
    one object, so a small file can stand for a huge tree: a caller that walks all of it must set a limit.
    """
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelFileError(f"it is over {MAX_BYTES >> 20} MB")
        data = path.read_bytes()
        _check_limits(yaml.parse(data, loader))
        settings = next(yaml.load_all(data, loader), None)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise ModelFileError(" ".join(str(error).replace('in "<byte string>",', "at").split())) from error
    if not isinstance(settings, dict):
        raise ModelFileError("it holds no settings")
    return settings


def _check_limits(events: Iterable[object]) -> None:
    """The loader recurses in C, where deep nesting ends the process, and takes much memory for each node."""
    import yaml

    depth = nodes = 0
    for event in events:
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        nodes += isinstance(event, yaml.NodeEvent)
        if depth > _MAX_DEPTH:
            raise ModelFileError(f"it is nested over {_MAX_DEPTH} deep")
        if nodes > _MAX_NODES:
            raise ModelFileError(f"it has over {_MAX_NODES:,} values")
