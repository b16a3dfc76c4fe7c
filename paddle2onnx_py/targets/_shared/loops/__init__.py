"""Loops for the runtimes that compile a body once, and so need each tensor in it to keep its shape."""

from paddle2onnx_py.ir.graph import Graph
from paddle2onnx_py.rewriter import remove_dead_code, rewrite
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared.loop_structure import explain_varying_shape
from paddle2onnx_py.targets._shared.loops import carried, if_conversion, padding, scans
from paddle2onnx_py.targets._shared.loops.sizes import unify_sizes


def simplify_control_flow(graph: Graph, target: Target) -> None:
    """Write a cheap If as a Where, and remove the carried values that nothing needs."""
    if any(node.graphs for node in graph.walk()):
        rewrite(graph, if_conversion.rules, target)
        rewrite(graph, carried.rules, target)


def fix_loop_shapes(graph: Graph, target: Target) -> None:
    """`explain_varying_shape` tells of each Loop whether this has failed."""
    simplify_control_flow(graph, target)
    if any(node.op_type == "Loop" for node in graph.walk()):
        unify_sizes(graph)
        rewrite(graph, carried.placeholder_rules, target)
        padding.pad_loops(graph, target)
        scans.buffer_scan_outputs(graph, target)
        remove_dead_code(graph)
        rewrite(graph, carried.rules, target)


__all__ = ["explain_varying_shape", "fix_loop_shapes", "simplify_control_flow"]
