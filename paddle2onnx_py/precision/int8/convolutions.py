"""Convolutions in integers, with calibrated ranges, between DequantizeLinear and QuantizeLinear."""

from typing import NamedTuple

import numpy as np

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.quantization import dequantize
from paddle2onnx_py.ir.dtypes import FLOAT32, INT8, INT32, Array
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.passes.fuse_affine import by_group
from paddle2onnx_py.precision.int8.equalization import find_factors
from paddle2onnx_py.precision.int8.plan import Plan
from paddle2onnx_py.precision.int8.regions import Network, activations
from paddle2onnx_py.precision.int8.rounding import round_with_data
from paddle2onnx_py.precision.int8.weights import INT8_MAX, find_scales, weight_limit
from paddle2onnx_py.rewriter import Rules, rewrite
from paddle2onnx_py.rewriter.matching import operands, optional_input
from paddle2onnx_py.target import Target

_MAX_BIAS = 1 << 30  # which leaves room in an int32 for the sum of the products


class _Quantized(NamedTuple):
    integers: Value
    scale: np.float32
    zero: np.integer

    def dequantize(self, g: Helper) -> Value:
        return g.DequantizeLinear(self.integers, self.scale, self.zero)


def quantize_convolutions(graph: Graph, plan: Plan, target: Target) -> None:
    _Quantizer(graph, plan, target).run()


class _Quantizer:
    """Its tables are keyed by the float tensors that the graph had at the start."""

    def __init__(self, graph: Graph, plan: Plan, target: Target) -> None:
        self._graph, self._statistics, self._target = graph, plan.statistics, target
        self._moments = plan.moments
        self._is_unsigned = target.int8_activations == "unsigned"
        network = Network(graph)
        regions = network.find_regions(plan.integer.intersection(network.convolutions))
        self._factors = find_factors(regions, plan.statistics)
        self._by_last_node = {x.node: node for node, x in regions.results.items()}
        self._inputs = {node: activations(node) for node in regions.results}
        self._quantized: dict[Value, _Quantized] = {}

    def run(self) -> None:
        rules = Rules()
        rules.on(when=lambda g, node: node in self._by_last_node)(self._rewrite)
        rewrite(self._graph, rules, self._target)

    def _rewrite(self, g: Helper, last: Node, *unused: Value | None) -> Value:
        """Returns the result in floats, which is removed again if only integer nodes read it."""
        node, (result,) = self._by_last_node[last], last.outputs
        g.origin = node.origin
        inputs = [self._read(g, *pair) for pair in zip(self._inputs[node], node.inputs, strict=False)]
        if node.op_type == "Conv":
            y = self._convolve(g, node, inputs[0], result)
        else:
            y = g.emit(node.op_type, *(x.dequantize(g) for x in inputs), **node.attrs)
        if last is not node and not self._is_unsigned:
            y = g.emit(last.op_type, y, *last.inputs[1:])
        scale, zero = inputs[0][1:] if node.op_type == "MaxPool" else self._choose_parameters(result)
        quantized = self._quantized[result] = _Quantized(g.QuantizeLinear(y, scale, zero), scale, zero)
        return quantized.dequantize(g) * _per_channel(self._factors[result])

    def _read(self, g: Helper, x: Value, current: Value | None) -> _Quantized:
        if x not in self._quantized:
            assert current is not None
            scale, zero = self._choose_parameters(x)
            integers = g.QuantizeLinear(current * _per_channel(1 / self._factors[x]), scale, zero)
            self._quantized[x] = _Quantized(integers, scale, zero)
        return self._quantized[x]

    def _choose_parameters(self, x: Value) -> tuple[np.float32, np.integer]:
        found, factors = self._statistics[x], self._factors[x]
        low, high = min((found.low / factors).min(), 0), max((found.high / factors).max(), 1e-20)
        if not self._is_unsigned:
            return np.float32(max(high, -low) / INT8_MAX), np.int8(0)
        scale = (high - low) / 255
        return np.float32(scale), np.uint8(round(-low / scale))

    def _convolve(self, g: Helper, conv: Node, x: _Quantized, result: Value) -> Value:
        source, weight, given = self._inputs[conv][0], operands(conv)[1], optional_input(conv, 2)
        before, after = self._factors[source], self._factors[result]
        filters = weight.array() * (by_group(conv, before) / after[:, None]).astype(FLOAT32)[..., None, None]
        bias = (given.array() if given else 0) / after
        is_depthwise = filters.shape[:2] == (
            conv.attrs.get("group", 1),
            1,
        )  # such kernels widen each product to 32 bits
        limit = INT8_MAX if is_depthwise else weight_limit(self._target)
        scales = find_scales(filters, 0, limit)
        scales = np.maximum(scales, np.abs(bias) / x.scale / _MAX_BIAS).astype(FLOAT32)
        moments = self._moments[conv.outputs[0]].divide(before)
        integers, shift = round_with_data(filters / scales[:, None, None, None], limit, moments)
        bias = bias - shift * scales
        stored = g.constant(integers.astype(INT8))
        stored.name = stored.name or weight.name
        if self._is_unsigned:
            steps = x.scale * scales
            offset = g.DequantizeLinear(g.constant(np.rint(bias / steps), INT32), steps, axis=0)
        else:
            offset = g.constant(bias, FLOAT32)
        return g.Conv(x.dequantize(g), dequantize(g, stored, scales, 0), offset, **conv.attrs)


def _per_channel(factors: Array) -> Array:
    return factors.astype(FLOAT32).reshape(-1, 1, 1)
