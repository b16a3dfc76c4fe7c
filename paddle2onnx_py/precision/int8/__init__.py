"""Quantize a float graph to 8 bits."""

from paddle2onnx_py.ir.graph import Graph
from paddle2onnx_py.precision.int8.convolutions import quantize_convolutions
from paddle2onnx_py.precision.int8.plan import Plan
from paddle2onnx_py.precision.int8.products import is_large_product, quantize_weights
from paddle2onnx_py.precision.int8.weights import find_large_layers
from paddle2onnx_py.target import Target


def plan_without_data(graph: Graph) -> Plan:
    """After convolutions, a Gemm has one row for each image. That takes no time worth saving."""
    has_convolutions = any(node.op_type == "Conv" for node in graph.nodes)
    heads = {node for node in graph.nodes if has_convolutions and node.op_type == "Gemm"}
    integer = frozenset(
        node.outputs[0] for node in graph.walk() if is_large_product(node) and node not in heads
    )
    return Plan(integer, frozenset(node.outputs[0] for node in find_large_layers(graph)) - integer)


def quantize(graph: Graph, plan: Plan, target: Target) -> None:
    if plan.statistics:
        quantize_convolutions(graph, plan, target)
    quantize_weights(graph, plan, target)
