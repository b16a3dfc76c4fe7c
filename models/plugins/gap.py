"""A mapper for `gap`, the custom global average pooling op of Paddle-Inference-Demo."""

from paddle2onnx_py import Helper, Value, mapper


@mapper("gap", ignore=["test_attr1", "test_attr2"])
def gap(g: Helper, x: Value) -> Value:
    return g.GlobalAveragePool(x)
