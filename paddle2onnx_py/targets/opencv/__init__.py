"""OpenCV's dnn module on a CPU: version 5, and version 4 as well if the inputs have fixed sizes."""

import dataclasses

from paddle2onnx_py.composites.recurrent import recurrent
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets import onnxruntime
from paddle2onnx_py.targets._shared import elementwise, nms, quantized
from paddle2onnx_py.targets._shared.recurrent import recurrent_without_lengths
from paddle2onnx_py.targets._shared.tanh import refine_tanh
from paddle2onnx_py.targets.opencv import (
    control_flow,
    empty_reductions,
    kernels,
    operator_faults,
    optimizer,
    version4,
)

_VERSION_5 = Target(
    runtime="OpenCV 5",
    opsets=range(13, 22),
    composites={
        recurrent: recurrent_without_lengths,
        **{op: control_flow.with_first_iteration(emit) for op, emit in nms.COMPOSITES.items()},
    },
    after_mapping=[onnxruntime.approximations.refine_sigmoid_and_tanh, refine_tanh],
    fusions=[onnxruntime.kernels.early_rules],
    int8_activations=None,
    folds_casts=False,
    before_lowering=[quantized.compute_with_float_weights, operator_faults.wrap_narrowing_casts],
    lacks_kernel=kernels.lacks_kernel,
    decompositions=[
        kernels.rules,
        operator_faults.rules,
        elementwise.rules,
        onnxruntime.operator_faults.rules,
        onnxruntime.kernels.rules,
    ],
    workarounds=[optimizer.rules],
    after_lowering=[
        empty_reductions.pad_empty_axes,
        control_flow.guard_loops,
        control_flow.isolate_subgraphs,
    ],
    explain_unsupported=kernels.explain_unsupported,
)

TARGET = dataclasses.replace(_VERSION_5, static_variant=version4.restrict(_VERSION_5))
