"""Write programs and weights byte by byte, and check the form of what is read back."""

import json
import struct
from pathlib import Path

import numpy as np

from paddle2onnx_py.ir.program import variables
from paddle2onnx_py.onnx_io.wire import frame, integer

MODELS = Path(__file__).parents[2] / "models"
CODES = {"bool": 0, "int16": 1, "int32": 2, "int64": 3, "float16": 4, "float32": 5, "float64": 6, "int8": 21}


def description(dtype, shape):
    return integer(1, CODES[dtype]) + b"".join(integer(2, dim % 2**64) for dim in shape)


def record(array, lod=()):
    header = description(array.dtype.name, array.shape)
    levels = b"".join(struct.pack(f"<{len(level) + 1}Q", 8 * len(level), *level) for level in lod)
    return (
        struct.pack("<IQ", 0, len(lod))
        + levels
        + struct.pack("<Ii", 0, len(header))
        + header
        + array.tobytes()
    )


def ones(*shape, dtype="float32"):
    return record(np.ones(shape, dtype))


# PIR


def tensor(*shape):
    return {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, shape, "NCHW", [], 0]}


def tagged(value):
    return (
        value
        if isinstance(value, dict)
        else {"#": "0.a_str" if isinstance(value, str) else "0.a_i32", "D": value}
    )


def op(tag, inputs=(), outputs=(), *blocks, declared=None, **attrs):
    saved = {
        "#": tag if "." in tag else f"1.{tag}",
        "A": [{"N": name, "AT": tagged(value)} for name, value in attrs.items()],
        "I": [{"%": value} for value in inputs],
        "O": [{"%": value, "TT": declared or tensor(2)} for value in outputs],
    }
    return saved | {"regions": [{"blocks": [block]} for block in blocks]} if blocks else saved


def block(*ops, args=(), yields=()):
    return {"args": [{"#": arg, "TT": tensor(2)} for arg in args], "ops": [*ops, op("2.yield", yields)]}


def data(value, name="x"):
    return op("data", [], [value], name=name)


def fetch(value, col=0, name=None):
    return op("fetch", [value], name=name or f"out{col}", col=col)


def parameter(value, name, shape=(2,), stored=1):
    return {"#": "p", "A": [0, 1, 1, name], "O": {"%": value, "TT": tensor(*shape)}, "OA": [stored, 0, 1]}


def pir(*ops, version=4):
    program = {"regions": [{"blocks": [{"args": [], "ops": ops}]}]}
    return json.dumps({"base_code": {"magic": "pir", "version": version}, "program": program}).encode()


# Legacy


def var(name, shape=(2,), *, persistable=False, kind=7):
    holder = frame(4 if kind == 13 else 3, frame(1, description("float32", shape)))
    return frame(
        3,
        frame(1, name.encode()) + frame(2, integer(1, kind) + holder) + integer(3, persistable),
    )


def attribute(name, value):
    if isinstance(value, bool):
        body = integer(2, 6) + integer(10, value)
    elif isinstance(value, int):
        body = integer(2, 0) + integer(3, value % 2**64)
    elif isinstance(value, str):
        body = integer(2, 2) + frame(5, value.encode())
    elif isinstance(value, list):
        body = integer(2, 4) + frame(7, np.array(value, "<f4").tobytes())
    else:
        body = value
    return frame(4, frame(1, name.encode()) + body)


def legacy_op(op_type, inputs, outputs, **attrs):
    """Slots are given as {"X": "a b"}, or as lists of names."""
    slots = [
        frame(number, frame(1, slot.encode()) + b"".join(frame(2, name.encode()) for name in names))
        for number, side in ((1, inputs), (2, outputs))
        for slot, given in side.items()
        for names in [given.split() if isinstance(given, str) else given]
    ]
    attributes = [attribute(name, value) for name, value in attrs.items()]
    return frame(4, b"".join([*slots, frame(3, op_type.encode()), *attributes]))


def feed(name, col=0):
    return legacy_op("feed", {"X": "feed"}, {"Out": name}, col=col)


def legacy_fetch(name, col=0):
    return legacy_op("fetch", {"X": name}, {"Out": "fetch"}, col=col)


def unary(op_type, source, target, **attrs):
    return legacy_op(op_type, {"X": source}, {"Out": target}, **attrs)


def legacy(*blocks):
    """Each block is a list of variables and ops."""
    return b"".join(
        frame(1, integer(1, index) + integer(2, 0) + b"".join(parts)) for index, parts in enumerate(blocks)
    )


def check_form(program):
    """Every variable is defined once, under a name of its own, before its uses and in their scope."""
    names = {weight.name for weight in program.weights}

    def check(block, visible):
        def define(values):
            for value in values:
                assert value.name and value.name not in names
                names.add(value.name)
                visible.add(value)

        define(block.args)
        for op in block.ops:
            assert all(value in visible or value.data is not None for value in variables(op.inputs))
            for inner in op.blocks:
                check(inner, set(visible))
            define(variables(op.outputs))
        assert set(block.results) <= visible

    check(program.main, set(program.weights))
    return program


def outline(block):
    """A block as text, one string for each op and then one for its results."""

    def spell(operands):
        return ", ".join(
            f"[{spell(item)}]" if isinstance(item, list) else item.name if item else "-" for item in operands
        )

    lines = []
    for op in block.ops:
        lines.append(f"{spell(op.outputs)} = {op.type}({spell(op.inputs)})")
        for inner in op.blocks:
            lines += [f"  ({spell(inner.args)}):", *(f"  {line}" for line in outline(inner))]
    return [*lines, f"-> {spell(block.results)}"]
