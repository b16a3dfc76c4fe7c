"""A model's metadata: where it came from, and what its outputs mean."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from paddle2onnx_py.program import Program

MAX_BYTES = 16 << 20
MAX_DEPTH = 64

_SIDE_FILES = ("inference.yml", "infer_cfg.yml")
_LISTS = {"character": "character_dict", "labels": "label_list"}  # our key, and the side file's


def metadata(program: Program, given: Mapping[str, str]) -> dict[str, str]:
    """The producer is not among these, since it has fields of its own."""
    found = {"source_format": describe_format(program.format, program.version)}
    for path in side_files(program.path.parent):
        found |= {key: text for key, text in _read_lists(path).items() if key not in found}
    return found | dict(given)


def describe_format(kind: str, version: int) -> str:
    if kind == "pir":
        return f"PIR JSON, version {version}"
    release = ".".join(str(version // 1000**place % 1000) for place in (2, 1, 0))
    return "legacy ProgramDesc" + (f", saved by Paddle {release}" if version else "")


def side_files(folder: Path) -> list[Path]:
    found = sorted(folder.glob("[iI][nN][fF][eE][rR]*"))
    return [path for name in _SIDE_FILES for path in found if path.name.lower() == name and path.is_file()]


def _read_lists(path: Path) -> dict[str, str]:
    """A file that cannot be read costs a warning, since the model computes the same without it."""
    import logging

    import yaml

    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        document = _tree(yaml.parse(path.read_bytes(), loader))
        lists = {key: _find_list(document, saved_key) for key, saved_key in _LISTS.items()}
        return {key: _lines(_LISTS[key], items) for key, items in lists.items() if items}
    except (OSError, ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
        logging.getLogger(__name__).warning("warning: %s is left out of the metadata: %s", path, cause)
        return {}


def _tree(events: Iterable[Any]) -> Any:
    """Lists, dictionaries and text as written. Loading would read the label `no` as False."""
    open_lists: list[tuple[str | None, list[Any]]] = [(None, [])]
    anchors: dict[str | None, Any] = {}
    for event in events:
        node: Any
        match type(event).__name__:
            case "ScalarEvent":
                anchor, node = event.anchor, event.value
            case "AliasEvent":
                anchor, node = None, anchors.get(event.anchor)
            case "SequenceEndEvent":
                anchor, node = open_lists.pop()
            case "MappingEndEvent":
                anchor, flat = open_lists.pop()
                node = {k: v for k, v in zip(flat[::2], flat[1::2], strict=True) if isinstance(k, str)}
            case "SequenceStartEvent" | "MappingStartEvent":
                open_lists.append((event.anchor, []))
                if len(open_lists) > MAX_DEPTH:
                    raise ValueError(f"it is nested over {MAX_DEPTH} deep")
                continue
            case _:
                continue
        anchors[anchor] = node
        open_lists[-1][1].append(node)
    return next(iter(open_lists[0][1]), None)


def _find_list(document: Any, key: str) -> list[Any] | None:
    """PaddleDetection has its list at the top, PaddleOCR in PostProcess, and PaddleClas a level below."""
    if not isinstance(document, dict):
        raise ValueError("it holds no settings")
    steps = document.get("PostProcess")
    for section in (document, steps, *(steps.values() if isinstance(steps, dict) else ())):
        if isinstance(section, dict) and isinstance(found := section.get(key), list):
            return found
    return None


def _lines(key: str, items: list[Any]) -> str:
    """Readers split with `str.splitlines`, and an entry that does not survive it would shift all the rest."""
    for number, item in enumerate(items, 1):
        if not isinstance(item, str) or f"{item}\n".splitlines() != [item]:
            raise ValueError(f"entry {number} of {key} is not one line of text")
    if sum(map(len, items)) > MAX_BYTES:  # aliases can repeat a long entry
        raise ValueError(f"{key} is over {MAX_BYTES >> 20} MB")
    return "\n".join(items) + ("" if items[-1] else "\n")
