"""Store the weights that Paddle's file holds in fewer bits in the same way, for the runtime to expand."""

from paddle2onnx_py.helper import Helper, folding
from paddle2onnx_py.ir.dtypes import FLOAT32
from paddle2onnx_py.ir.graph import Graph, Value
from paddle2onnx_py.ir.weights import CompressedWeight


def keep_compressed(graph: Graph) -> None:
    users = [node for node in graph.walk() for x in node.inputs if x and type(x.data) is CompressedWeight]
    expanded: dict[Value | None, Value] = {}
    with Helper() as g:
        for node in users:
            for x in node.inputs:
                if (
                    x
                    and isinstance(x.data, CompressedWeight)
                    and not folding.is_small(x)
                    and x not in expanded
                ):
                    stored = Value(x.data.stored.dtype, x.shape, x.data.stored, name=x.name)
                    (floats,) = g.append("Cast", [stored], [Value(FLOAT32, x.shape)], to=FLOAT32)
                    expanded[x] = floats if x.data.scales is None else floats * x.data.scales
            node.inputs = [expanded.get(x, x) for x in node.inputs]
    graph.nodes[:0] = g.nodes
