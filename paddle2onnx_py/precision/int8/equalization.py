"""Give the channels of each integer tensor similar ranges, since they must share one scale.

A positive factor on a channel commutes with Add, MaxPool and Relu. So the tensors that those ops connect
share their factors, and the convolutions before and after them take the factors into their filters.
"""

from collections.abc import Mapping

import numpy as np

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.graph import Value
from paddle2onnx_py.precision.int8.plan import Statistics
from paddle2onnx_py.precision.int8.regions import Regions, activations, connect
from paddle2onnx_py.rewriter.matching import operands, producer

# Times the mean range. A channel that calibration saw little of keeps room for larger values.
_FLOOR = 0.1


def find_factors(regions: Regions, statistics: Mapping[Value, Statistics]) -> dict[Value, Array]:
    """What each channel of each integer tensor is divided by before it is quantized."""
    links, mixed = [], set()
    for node, result in regions.results.items():
        inputs = activations(node)
        links += [inputs, [result]] if node.op_type == "Conv" else [[*inputs, result]]
        if node.op_type == "Conv" and operands(node)[1].dims[1] != 1:
            mixed.update(inputs)
    factors: dict[Value, Array] = {}
    for x, group in connect(links).items():
        if x not in factors:
            ranges = np.max([np.maximum(statistics[y].high, -statistics[y].low) for y in group], axis=0)
            ranges = ranges.astype(float) + (_FLOOR * ranges.mean() or 1)
            if any(producer(y, "Clip") and y not in regions.entries for y in group):
                power = 0.0  # the quantizer stands for the Clip, whose limit is the same in all channels
            else:  # a filter that mixes channels has one scale too, and takes half of the spread
                power = 1.0 if mixed.isdisjoint(group) else 0.5
            factors.update(dict.fromkeys(group, (ranges / ranges.max()) ** power))
    return factors
