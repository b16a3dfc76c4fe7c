"""Activation functions."""

from paddle2onnx_py import Helper, Value, mapper


@mapper("leaky_relu")
def leaky_relu(g: Helper, x: Value, *, negative_slope: float = 0.02) -> Value:
    return g.LeakyRelu(x, alpha=negative_slope)
