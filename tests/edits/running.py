import onnx
import onnxruntime


def run(model, *inputs):
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {x.name: array for x, array in zip(session.get_inputs(), inputs, strict=True)})


def shapes(model):
    """Of the inputs, then of the outputs."""
    values = [*model.graph.input, *model.graph.output]
    return [[dim.dim_param or dim.dim_value for dim in x.type.tensor_type.shape.dim] for x in values]
