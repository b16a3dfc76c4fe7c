"""RKNN-Toolkit2, which compiles the file for a Rockchip NPU."""

from paddle2onnx_py.composites.recurrent import recurrent
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared import constants, elementwise, interface, quantized
from paddle2onnx_py.targets._shared.recurrent import recurrent_without_lengths
from paddle2onnx_py.targets.onnxruntime import integers, kernels
from paddle2onnx_py.targets.rknn import (
    convolution_faults,
    decompositions,
    operators,
    optimizer_faults,
    recurrent_outputs,
)

TARGET = Target(
    runtime="RKNN",
    opset=17,
    opsets=range(12, 20),
    needs_static_shapes=True,
    composites={recurrent: recurrent_without_lengths},
    fusions=[kernels.early_rules],
    int8_activations=None,
    folds_casts=False,
    before_lowering=[
        quantized.compute_with_float_weights,
        recurrent_outputs.read_every_output,
        interface.compute_constant_outputs,
        interface.read_unused_inputs,
    ],
    lacks_kernel=operators.lacks_kernel,
    decompositions=[constants.rules, decompositions.rules, elementwise.rules, kernels.rules, integers.rules],
    workarounds=[convolution_faults.rules, optimizer_faults.rules],
    explain_unsupported=operators.explain_unsupported,
)
