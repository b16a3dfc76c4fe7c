"""Make a graph take pixels, and normalize them in a form that `fuse_affine` can move into a convolution."""

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.dtypes import FLOAT32, UINT8
from paddle2onnx_py.ir.graph import Graph, Node, Value
from paddle2onnx_py.preprocessing.preparation import Preparation
from paddle2onnx_py.rewriter.matching import operands

_REVERSED = [2, 1, 0]


def prepend_preprocessing(graph: Graph, position: int, preparation: Preparation) -> None:
    """`position` is that of the image among the graph's inputs."""
    image, axis = graph.inputs[position], preparation.channel_axis
    sizes = [size for other, size in enumerate(image.dims) if other != axis]
    pixels = graph.inputs[position] = Value(UINT8, (*sizes, 3), name=image.name)
    users = [node for node in graph.walk() if image in node.inputs]
    graphs = [graph, *(nested for node in graph.walk() for nested in node.graphs)]
    is_returned = any(image in each.outputs for each in graphs)
    conv = users[0] if len(users) == 1 and not is_returned and _has_stored_filters(users[0]) else None
    scale, shift = (part.reshape(3, *[1] * (3 - axis)) for part in preparation.affine())
    with Helper() as g:
        x = g.move_axis(g.cast(pixels, FLOAT32), 3, axis)
        if preparation.is_bgr and conv:
            conv.inputs[1] = g.constant(operands(conv)[1].array()[:, _REVERSED])
            scale, shift = scale[_REVERSED], shift[_REVERSED]
        elif preparation.is_bgr:
            x = g.Gather(x, _REVERSED, axis=axis)
        # Padding comes after the shift, so a convolution that pads can take only a scale that comes last.
        x = (
            x * scale + shift
            if conv and not any(conv.attrs.get("pads", [1]))
            else (x + shift / scale) * scale
        )
    graph.nodes[:0] = g.nodes
    for node in users:
        node.inputs = [x if operand is image else operand for operand in node.inputs]
    for each in graphs:
        each.outputs = [x if output is image else output for output in each.outputs]


def _has_stored_filters(node: Node) -> bool:
    return (node.op_type, node.attrs.get("group", 1)) == ("Conv", 1) and operands(node)[1].is_constant
