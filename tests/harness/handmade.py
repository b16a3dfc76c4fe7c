"""Write PIR models with no Paddle: malformed ones, huge ones, and ops that no API emits."""

import itertools
import json
import struct
from dataclasses import dataclass

import numpy as np

from paddle2onnx_py.onnx_io import wire

_DTYPES = {  # PIR's name, and the code in a weights file
    "bool": ("bool", 0),
    "int32": ("i32", 2),
    "int64": ("i64", 3),
    "float16": ("f16", 4),
    "float32": ("f32", 5),
    "float64": ("f64", 6),
    "uint8": ("ui8", 20),
    "int8": ("i8", 21),
}
_SCALARS = {bool: "0.a_bool", int: "0.a_i32", float: "0.a_f64", str: "0.a_str"}


@dataclass(frozen=True)
class Tensor:
    id: int
    shape: tuple[int, ...]
    dtype: str

    def declaration(self):
        element = {"#": f"0.t_{_DTYPES[self.dtype][0]}"}
        return {"%": self.id, "TT": {"#": "0.t_dtensor", "D": [element, self.shape, "NCHW", [], 0]}}


class PirFile:
    """A model of one block.

    pir = PirFile()
    x = pir.input("x", (-1, 3))
    y = pir.op("add", x, pir.weight("bias", np.ones(3, "float32")))
    path = pir.save(tmp_path / "model.json", pir.op("leaky_relu", y, negative_slope=0.1))
    """

    def __init__(self):
        self._ids = itertools.count(1)
        self._ops = []
        self._weights = {}

    def input(self, name, shape, dtype="float32"):
        attrs = {"name": name, "shape": tuple(shape), "dtype": np.dtype(dtype)}
        return self.op("data", result=(shape, dtype), **attrs)

    def weight(self, name, array):
        tensor = Tensor(next(self._ids), array.shape, array.dtype.name)
        self._ops.append({"#": "p", "A": [0, 1, 1, name], "O": tensor.declaration(), "OA": [1, 0, 1]})
        self._weights[name] = array
        return tensor

    def op(self, op_type, /, *operands, result=None, **attrs):
        """Add an op, whose result is declared as `(shape, dtype)`, or else like its first operand.

        Among `attrs`, a tuple is an IntArray and a list is an array of attributes.
        """
        operands = [self._combine(x) if isinstance(x, list) else x for x in operands]
        shape, dtype = result or (operands[0].shape, operands[0].dtype)
        tensor = Tensor(next(self._ids), tuple(shape), dtype)
        self._ops.append(
            {
                "#": f"1.{op_type}",
                "A": [{"AT": _attribute(value), "N": name} for name, value in attrs.items()],
                "I": [{"%": operand.id if operand else 0} for operand in operands],
                "O": [tensor.declaration()],
                "OA": [],
            }
        )
        return tensor

    def _combine(self, tensors):
        combined = Tensor(next(self._ids), (), "float32")
        declared = {"#": "0.t_vec", "D": [x.declaration()["TT"] for x in tensors]}
        operands, results = [{"%": x.id} for x in tensors], [{"%": combined.id, "TT": declared}]
        self._ops.append({"#": "0.combine", "A": [], "I": operands, "O": results, "OA": []})
        return combined

    def save(self, path, *outputs):
        """Finish the model, write it to `path` with its weights beside it, and return `path`."""
        for column, output in enumerate(outputs):
            self.op("fetch", output, name=f"fetch_name_{column}", col=column)
        block = {"#": "block_0", "args": [], "ops": self._ops}
        model = {
            "base_code": {"magic": "pir", "trainable": True, "version": 4},
            "program": {"regions": [{"#": "region_0", "blocks": [block]}]},
        }
        path.write_text(json.dumps(model, separators=(",", ":")), encoding="utf-8")
        if self._weights:
            with path.with_suffix(".pdiparams").open("wb") as file:
                for _, array in sorted(self._weights.items()):
                    header = wire.integer(1, _DTYPES[array.dtype.name][1])
                    header += b"".join(wire.integer(2, dim) for dim in array.shape)
                    file.writelines([struct.pack("<IQIi", 0, 0, 0, len(header)), header, array.tobytes()])
        return path


def _attribute(value):
    if isinstance(value, np.dtype):
        return {"#": "1.a_dtype", "D": value.name}
    if isinstance(value, tuple):
        return {"#": "1.a_intarray", "D": value}
    if isinstance(value, list):
        return {"#": "0.a_array", "D": [_attribute(item) for item in value]}
    return {"#": _SCALARS[type(value)], "D": value}
