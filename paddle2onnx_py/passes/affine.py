"""Nodes that scale and shift each channel by constants."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paddle2onnx_py.dtypes import FLOAT32, FLOAT64, Array
from paddle2onnx_py.graph import Node, Value
from paddle2onnx_py.passes.matching import operands

AFFINE_OPS = ("Add", "BatchNormalization", "Div", "Mul", "Sub")
_MAX_MAGNITUDE = 1e12  # beyond it, such as in a mask of -inf or -3e38, a merged constant might overflow


class Affine(NamedTuple):
    """`x * scale + shift`, with a float64 entry for each channel."""

    scale: Array
    shift: Array

    def then(self, other: Affine) -> Affine:
        return Affine(self.scale * other.scale, self.shift * other.scale + other.shift)

    @property
    def scales(self) -> bool:
        return bool((self.scale != 1).any())

    @property
    def shifts(self) -> bool:
        return bool(self.shift.any())


def subject(node: Node) -> Value | None:
    """The one operand that is no constant. Half precision is left alone: its rounding is too coarse."""
    computed = [x for x in operands(node) if x.data is None]
    if len(computed) != 1 or computed[0].dtype not in (FLOAT32, FLOAT64) or not computed[0].shape:
        return None
    return computed[0] if computed[0] is node.inputs[0] or node.op_type in ("Add", "Mul", "Sub") else None


def read_affine(node: Node, axis: int) -> Affine | None:
    """What one of `AFFINE_OPS` does, if it treats all elements of a channel along `axis` alike."""
    if (x := subject(node)) is None or not isinstance(channels := x.dims[axis], int):
        return None
    with np.errstate(all="ignore"):
        read = _of_batch_norm if node.op_type == "BatchNormalization" else _of_arithmetic
        found = read(node, x, axis % x.rank, channels)
    return found if found and (np.abs(found) < _MAX_MAGNITUDE).all() else None


def _of_batch_norm(node: Node, x: Value, axis: int, channels: int) -> Affine | None:
    if (
        axis != 1
        or node.attrs.get("training_mode")
        or any(p.shape != (channels,) for p in operands(node)[1:])
    ):
        return None
    scale, bias, mean, variance = (part.array().astype(FLOAT64) for part in operands(node)[1:])
    scale /= np.sqrt(variance + node.attrs.get("epsilon", 1e-5))
    return Affine(scale, bias - mean * scale)


def _of_arithmetic(node: Node, x: Value, axis: int, channels: int) -> Affine | None:
    first, second = operands(node)
    constant = second if first is x else first
    if constant.rank > x.rank:
        return None
    sizes = enumerate(constant.dims, x.rank - constant.rank)
    if any(size != 1 and (position != axis or size != channels) for position, size in sizes):
        return None
    zeros, ones = np.zeros(channels), np.ones(channels)
    vector = constant.array().reshape(-1) * ones
    if node.op_type == "Sub":
        return Affine(ones, -vector) if first is x else Affine(-ones, vector)
    if node.op_type == "Add":
        return Affine(ones, vector)
    return Affine(vector if node.op_type == "Mul" else 1 / vector, zeros)
