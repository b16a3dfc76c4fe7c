"""Run a model as float16 hardware would. ONNX Runtime's CPU silently keeps float32 between most nodes."""

import onnx
import onnxruntime
from onnx import helper


def rounding_session(model):
    """A session that rounds each float16 tensor, since Identity, unlike arithmetic, has a float16 kernel."""
    model = onnx.shape_inference.infer_shapes(model)
    _pin(model.graph)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _pin(graph):
    typed = [*graph.value_info, *graph.output]
    halves = {x.name for x in typed if x.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
    nodes = []
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _pin(attribute.g)
        nodes.append(node)
        for position, name in enumerate(node.output):
            if name in halves:  # two, as a lone float16 node is moved to float32 too
                node.output[position] = f"{name}@raw"
                nodes.append(helper.make_node("Identity", [f"{name}@raw"], [f"{name}@rounded"]))
                nodes.append(helper.make_node("Identity", [f"{name}@rounded"], [name]))
    graph.ClearField("node")
    graph.node.extend(nodes)
