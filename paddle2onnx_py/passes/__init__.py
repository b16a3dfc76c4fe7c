"""Whole-graph passes. They see ops in their newest form, and change no answer beyond rounding."""

from paddle2onnx_py.graph import Graph
from paddle2onnx_py.passes import arithmetic, constants, convolutions, formulas, layers, layout, sizes
from paddle2onnx_py.passes.dead_code import remove_dead_code
from paddle2onnx_py.passes.duplicates import share_equal_weights
from paddle2onnx_py.passes.output_ranks import declare_output_ranks
from paddle2onnx_py.passes.splits import join_slices
from paddle2onnx_py.passes.sweep import Rules, sweep

_TIDYING = (arithmetic.rules, constants.rules, layout.rules)
_FUSING = Rules.joined(*_TIDYING, formulas.rules, layers.rules, convolutions.rules)
_FINISHING = Rules.joined(sizes.rules, *_TIDYING)


def optimize(graph: Graph) -> None:
    sweep(graph, _FUSING)
    share_equal_weights(graph)  # only now, since a shared weight is not rewritten
    join_slices(graph)
    sweep(graph, _FINISHING)


__all__ = ["declare_output_ranks", "optimize", "remove_dead_code"]
