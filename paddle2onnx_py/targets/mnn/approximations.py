"""Where the error of MNN's fast kernels would show, compute more exactly."""

from typing import Any

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.graph import Graph, Value
from paddle2onnx_py.rewriter import Rules, rewrite
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets.mnn.ancestors import ancestors, reads_elements


def avoid_winograd(graph: Graph, target: Target) -> None:
    """MNN's Winograd convolution is off by 1e-4, which is enough to swap two close scores.

    A direct convolution takes about twice as long. So it is used only before a TopK, which is part of each
    NMS too. There, a swap or a score that crosses its threshold changes whole rows of the result.
    """
    scores = (node.inputs[0] for node in graph.walk() if node.op_type == "TopK")
    if scoring := set(ancestors(scores, reads_elements)):
        rules = Rules()
        rules.replaces("Conv", lambda g, node: node in scoring)(_conv_by_even_and_odd_rows)
        rewrite(graph, rules, target)


def _conv_by_even_and_odd_rows(
    g: Helper, x: Value, weight: Value, *bias: Value, **attrs: Any
) -> Value | None:
    """Neither part of the filter is square, so MNN convolves directly."""
    if not _suits_winograd(weight, attrs):
        return None
    top, left, bottom, right = attrs.get("pads", [0] * 4)
    if min(top, bottom) < 1:  # the odd rows need one row less of padding
        return None

    def convolve(first_row: int, *bias: Value) -> Value:
        rows = g.constant(weight.array()[:, :, first_row::2].copy())
        pads = [top - first_row, left, bottom - first_row, right]
        return g.Conv(
            x, rows, *bias, **attrs | {"dilations": [2, 1], "kernel_shape": rows.dims[2:], "pads": pads}
        )

    return convolve(0, *bias) + convolve(1)


def _suits_winograd(weight: Value, attrs: dict[str, Any]) -> bool:
    is_dense = max(*attrs.get("strides", [1]), *attrs.get("dilations", [1])) == 1
    return (
        weight.is_constant
        and is_dense
        and weight.dims[1] != 1
        and weight.dims[2:] in ((3, 3), (5, 5), (7, 7))
    )
