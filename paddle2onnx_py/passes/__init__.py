"""Whole-graph passes, one to a module."""

from paddle2onnx_py.graph import Graph
from paddle2onnx_py.passes.dead_code import remove_dead_code
from paddle2onnx_py.passes.output_ranks import declare_output_ranks


def optimize(graph: Graph) -> None:
    remove_dead_code(graph)


__all__ = ["declare_output_ranks", "optimize", "remove_dead_code"]
