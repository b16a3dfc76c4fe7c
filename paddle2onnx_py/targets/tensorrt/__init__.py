"""TensorRT 10 and TensorRT for RTX, without plug-ins."""

from paddle2onnx_py.composites.recurrent import recurrent
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets import onnxruntime
from paddle2onnx_py.targets._shared import loops, nms
from paddle2onnx_py.targets._shared.recurrent import recurrent_without_lengths
from paddle2onnx_py.targets.tensorrt import (
    builder_faults,
    control_flow,
    kernels,
    limits,
    operators,
    quantized,
)

TARGET = Target(
    runtime="TensorRT",
    opsets=range(13, 22),
    composites={recurrent: recurrent_without_lengths, **nms.COMPOSITES},
    after_mapping=[onnxruntime.approximations.refine_sigmoid_and_tanh],
    fusions=[onnxruntime.kernels.early_rules],
    int8_activations="symmetric",
    folds_casts=False,
    before_lowering=[
        operators.hoist_selections,
        loops.fix_loop_shapes,
        builder_faults.guard_control_flow,
        quantized.prepare_quantizers,
        onnxruntime.random.separate_streams,
    ],
    lacks_kernel=kernels.lacks_kernel,
    decompositions=[
        builder_faults.rules,
        control_flow.rules,
        operators.rules,
        onnxruntime.operator_faults.rules,
        onnxruntime.kernels.rules,
        onnxruntime.optimizer_qdq.rules,
    ],
    workarounds=onnxruntime.TARGET.workarounds,
    explain_unsupported=limits.explain_unsupported,
)
