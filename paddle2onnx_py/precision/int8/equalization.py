"""Give the channels of each integer tensor similar ranges, since they must share one scale.

A positive factor on a channel commutes with Add, MaxPool and Relu. So the tensors that those ops connect
share their factors, and the convolutions before and after them take the factors into their filters.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.precision.int8.plan import Statistics
from paddle2onnx_py.precision.int8.regions import Regions, activations, connect
from paddle2onnx_py.rewriter.matching import operands, producer

# Times the mean range. A channel that calibration saw little of keeps room for larger values.
_FLOOR = 0.1


def find_factors(regions: Regions, statistics: Mapping[Value, Statistics]) -> dict[Value, Array]:
    """What each channel of each integer tensor is divided by before it is quantized."""
    links, readers = [], defaultdict[Value, list[Node]](list)
    for node, result in regions.results.items():
        if node.op_type == "Conv":
            readers[operands(node)[0]].append(node)
            links += [activations(node), [result]]
        else:
            links.append([*activations(node), result])
    factors: dict[Value, Array] = {}
    for x, group in connect(links).items():
        if x not in factors:
            ranges = np.max([np.maximum(statistics[y].high, -statistics[y].low) for y in group], axis=0)
            found = _balance(ranges, [conv for y in group for conv in readers[y]])
            is_clipped = any(producer(y, "Clip") and y not in regions.entries for y in group)
            factors.update(dict.fromkeys(group, np.ones_like(found) if is_clipped else found))
    return factors


def _balance(ranges: Array, readers: list[Node]) -> Array:
    """The geometric mean shares the spread between the activations and the filters that read them."""
    factors = _with_floor(ranges)
    if dense := [conv for conv in readers if operands(conv)[1].dims[1] != 1]:
        factors = np.sqrt(factors / _with_floor(np.mean(list(map(_input_gains, dense)), axis=0)))
    return np.asarray(factors / factors.max())


def _with_floor(magnitudes: Array) -> Array:
    return np.asarray(magnitudes + (_FLOOR * magnitudes.mean() or 1), float)


def _input_gains(conv: Node) -> Array:
    """How much of the filters' ranges each input channel uses."""
    filters = np.abs(operands(conv)[1].array()).max(axis=(2, 3))
    shares = filters / np.maximum(filters.max(axis=1, keepdims=True), 1e-30)
    groups = shares.reshape(conv.attrs.get("group", 1), -1, shares.shape[1])
    return np.asarray(np.sqrt(np.mean(groups**2, axis=1))).reshape(-1)
