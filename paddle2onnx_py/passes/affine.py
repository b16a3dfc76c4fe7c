"""Nodes that scale and shift each channel by constants."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paddle2onnx_py.ir.dtypes import FLOAT32, FLOAT64, Array
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.rewriter.matching import operands

AFFINE_OPS = ("Add", "BatchNormalization", "Div", "Mul", "Sub")
# Trained models come to shifts of 25 and 130, and to scales from 1 / 3,500 to 640.
MAX_INNER_SHIFT = 32
_MAX_OUTER_SHIFT = 256
_MAX_SCALE = 1e6


class Affine(NamedTuple):
    """`x * scale + shift`, with a float64 entry for each channel."""

    scale: Array
    shift: Array

    @classmethod
    def of_bias(cls, bias: Array) -> Affine:
        return cls(np.ones(1), bias)

    def then(self, other: Affine) -> Affine | None:
        """Both steps as one, unless that could lose digits."""
        if not can_merge(self, other):
            return None
        return Affine(self.scale * other.scale, self.shift * other.scale + other.shift)

    @property
    def scales(self) -> bool:
        return bool((self.scale != 1).any())

    @property
    def shifts(self) -> bool:
        return bool(self.shift.any())


def can_merge(inner: Affine, outer: Affine) -> bool:
    """Whether `outer(inner(x))` keeps its digits when it is computed with one scale and one shift.

    `(x - 1e6) / 3` is exact near 1e6, but `x / 3 - 333333.3` is off by the rounding of those large terms. So
    shifts must be small. Only a single, last shift that comes with no scale may have any size.
    """
    with np.errstate(all="ignore"):
        scales = inner.scale, outer.scale, inner.scale * outer.scale
        inner_shift = _max_abs(inner.shift * np.maximum(1, np.abs(outer.scale)))
    if not (all(map(is_moderate_scale, scales)) and inner_shift <= MAX_INNER_SHIFT):
        return False
    return _max_abs(outer.shift) <= _MAX_OUTER_SHIFT or not (inner.shifts or outer.scales)


def is_moderate_scale(scale: Array | float) -> bool:
    """Whether it can move without an overflow or underflow. Training leaves a few channels near 0."""
    return 1 / _MAX_SCALE <= _max_abs(scale) <= _MAX_SCALE


def _max_abs(numbers: Array | float) -> float:
    return float(np.abs(numbers).max(initial=0))


def computed_operand(node: Node) -> Value | None:
    """The one operand that is no constant. Half precision is left alone: its rounding is too coarse."""
    computed = [x for x in operands(node) if x.data is None]
    if len(computed) != 1 or computed[0].dtype not in (FLOAT32, FLOAT64) or not computed[0].shape:
        return None
    return computed[0] if computed[0] is node.inputs[0] or node.op_type in ("Add", "Mul", "Sub") else None


def match_affine(node: Node, axis: int) -> Affine | None:
    """What one of `AFFINE_OPS` does, if it treats all elements of a channel along `axis` alike."""
    if (x := computed_operand(node)) is None or not isinstance(channels := x.dims[axis], int):
        return None
    with np.errstate(all="ignore"):
        read = _of_batch_norm if node.op_type == "BatchNormalization" else _of_arithmetic
        return read(node, x, axis % x.rank, channels)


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
