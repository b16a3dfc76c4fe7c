"""Newer ONNX ops in terms of older ones."""

import math

from paddle2onnx_py.graph import Value
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.opsets.lowering import below


@below(14, "HardSwish")
def hard_swish(g: Helper, x: Value) -> Value:
    return x * g.HardSigmoid(x, alpha=1 / 6, beta=0.5)


@below(20, "Gelu")
def gelu(g: Helper, x: Value, *, approximate: str = "none") -> Value:
    if approximate == "tanh":
        return x * 0.5 * (g.Tanh((x + g.Pow(x, 3.0) * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    return x * (g.Erf(x / math.sqrt(2)) + 1) * 0.5
