"""How the installed Paddle relates to the one that saved a program."""

import re

from paddle2onnx_py.ir.dtypes import is_integer
from paddle2onnx_py.ir.program import Op, Program, variables
from paddle2onnx_py.ir.weights import contents

_FIRST_READERS = ((3, 0), (3, 1), (3, 2), (3, 3))  # of PIR's versions 1 to 4
_SOURCE_BUILD = (0, 0)


def is_from_older_paddle(program: Program, installed: str) -> bool:
    """Whether some ops have changed their meaning between the two versions."""
    release = _parse_release(installed)
    changed_in = (3, 0) if program.format == "legacy" else (3, 3) if program.version < 4 else None
    return changed_in is not None and (release >= changed_in or release == _SOURCE_BUILD)


def find_needed_release(program: Program, installed: str) -> str | None:
    """The first release that reads the program's format, if the installed one is older."""
    first = _FIRST_READERS[max(program.version, 1) - 1] if program.format == "pir" else _SOURCE_BUILD
    return f"{first[0]}.{first[1]}" if _SOURCE_BUILD < _parse_release(installed) < first else None


def _parse_release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def has_changed_meaning(op: Op) -> bool:
    """Whether Paddle 3.3 computes this op of an older program differently from its own Paddle."""
    if op.type == "divide":
        return all(var.dtype is not None and is_integer(var.dtype) for var in variables(op.inputs))
    if op.type.endswith("_interp"):  # the output's size, where scaling it is inexact
        return any(not float(scale * 1024).is_integer() for scale in op.attrs.get("scale") or ())
    if op.type == "strided_slice" and op.attrs.get("old_bounds"):  # the end of a backward slice
        return any(x.data is None or (contents(x.data) < 0).any() for x in variables(op.inputs[3:]))
    return bool(op.attrs.get("half_away"))
