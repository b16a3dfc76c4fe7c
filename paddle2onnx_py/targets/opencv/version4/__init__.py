"""What OpenCV 4 needs beyond OpenCV 5. It fixes every shape as it loads a file, and computes in float32."""

import dataclasses

from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared import constants as folding
from paddle2onnx_py.targets.opencv.version4 import (
    constants,
    dtypes,
    indexing,
    interface,
    kernels,
    layers,
    ranks,
)


def restrict(target: Target) -> Target:
    """A target whose files suit OpenCV 4 as well as `target`."""
    return dataclasses.replace(
        target,
        runtime="OpenCV 4",
        int8_activations=None,
        folds_casts=False,
        before_lowering=[*target.before_lowering, kernels.refuse_control_flow],
        lacks_kernel=lambda op_type, dtype, opset: (
            kernels.lacks_kernel(op_type, dtype) or target.lacks_kernel(op_type, dtype, opset)
        ),
        decompositions=[folding.rules, dtypes.rules, indexing.rules, layers.rules, *target.decompositions],
        after_lowering=[
            *target.after_lowering,
            interface.connect_inputs_and_outputs,
            dtypes.truncate_integers,
            ranks.lift_to_matrices,
            constants.separate_constants,
        ],
        explain_unsupported=lambda node: (
            kernels.explain_unsupported(node) or target.explain_unsupported(node)
        ),
    )
