"""Older spellings of the same op."""

from paddle2onnx_py.graph import Node
from paddle2onnx_py.helper.opsets.lowering import respelled_below


@respelled_below(13, "ReduceSum", "Squeeze", "Unsqueeze")
@respelled_below(18, "ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin")
@respelled_below(18, "ReduceProd", "ReduceSumSquare")
def axes_as_attribute(node: Node) -> None:
    if len(node.inputs) > 1 and (axes := node.inputs.pop()) and axes.shape != (0,):
        node.attrs["axes"] = axes.array().tolist()


@respelled_below(18, "Split")
def split_without_count(node: Node) -> None:
    node.attrs.pop("num_outputs", None)
