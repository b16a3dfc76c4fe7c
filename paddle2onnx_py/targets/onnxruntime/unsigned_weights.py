"""Unsigned operands for the layers that ONNX Runtime computes in integers.

On x86 without VNNI, it multiplies unsigned inputs by signed weights with an instruction that adds each
pair of products in 16 bits, and saturates. Its kernels for two unsigned operands are exact everywhere.
"""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.quantization import SAFE_WEIGHT
from paddle2onnx_py.ir.dtypes import INT8, INT32, UINT8
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.ir.weights import ComputedWeight
from paddle2onnx_py.rewriter import Rewriter, Rules, rewrite

_OFFSET = 128


def avoid_saturation(graph: Graph, fusable: dict[Node, Node]) -> None:
    """`fusable` maps each layer of two quantized operands to the DequantizeLinear of the second."""
    may_be_quantized = {x for node in graph.walk() if not _stays_in_floats(node) for x in node.inputs}
    fused = [layer for layer in fusable if layer.op_type != "Conv" or layer.outputs[0] in may_be_quantized]
    exposed = {fusable[layer] for layer in fused if not _is_depthwise(layer)}
    unsigned: dict[Value, Value] = {}
    rules = Rules()

    @rules.on("DequantizeLinear", "QuantizeLinear")
    def make_unsigned(
        g: Rewriter, node: Node, x: Value, scale: Value, zero: Value | None = None
    ) -> Value | None:
        """All activations change, as ARM has no kernels for signed inputs and unsigned weights."""
        if zero is None or zero.dtype != INT8:
            return None
        if node.op_type == "QuantizeLinear":
            if not any(user and user.op_type == "DequantizeLinear" for user in g.uses[node.outputs[0]]):
                return None
            result = g.QuantizeLinear(x, scale, _shifted(g, zero), **node.attrs)
            signed = g.cast(g.cast(result, INT32) - _OFFSET, INT8)  # for uses other than a dequantizer
            unsigned[signed] = result
            return signed
        if x.is_constant and (node not in exposed or has_small_weights(x)):
            return None
        if x.is_constant and x not in unsigned:
            unsigned[x] = _shifted(g, x)
        return g.DequantizeLinear(unsigned.get(x) or _shifted(g, x), scale, _shifted(g, zero), **node.attrs)

    if fused:
        rewrite(graph, rules)


def _stays_in_floats(user: Node) -> bool:
    """A Conv is fused only with a quantizer that follows it, and not across these."""
    if user.op_type == "Add":
        return not any(x and x.is_constant and not x.array().any() for x in user.inputs)
    return user.op_type == "BatchNormalization"


def has_small_weights(integers: Value) -> bool:
    """Whether no two products of an unsigned input with these can saturate."""
    array = integers.array()
    return bool(array.min(initial=0) >= -SAFE_WEIGHT and array.max(initial=0) <= SAFE_WEIGHT)


def _is_depthwise(layer: Node) -> bool:
    """Such kernels widen each product to 32 bits."""
    weight = layer.inputs[1]
    return (
        layer.op_type == "Conv" and weight is not None and weight.dims[:2] == (layer.attrs.get("group", 1), 1)
    )


def _shifted(g: Helper, x: Value) -> Value:
    if x.is_constant and x.rank > 1:
        shape = tuple(map(int, x.dims))
        return g.constant(ComputedWeight(UINT8, shape, lambda: x.array().astype(INT32) + _OFFSET))
    if x.is_constant:
        return g.constant(x.array().astype(INT32) + _OFFSET, UINT8)
    return g.cast(g.cast(x, INT32) + _OFFSET, UINT8)
