"""MNN 3.6: its converter, and its CPU backend through the Module API."""

from paddle2onnx_py.composites import cells
from paddle2onnx_py.composites.recurrent import recurrent
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets import onnxruntime
from paddle2onnx_py.targets._shared import elementwise as shared_elementwise
from paddle2onnx_py.targets._shared import nms, quantized
from paddle2onnx_py.targets._shared.recurrent import recurrent_without_lengths
from paddle2onnx_py.targets._shared.tanh import refine_tanh
from paddle2onnx_py.targets.mnn import (
    approximations,
    broadcasting,
    captures,
    dynamic_sizes,
    elementwise,
    indexing,
    kernels,
    loops,
    reductions,
    sorting,
    volumes,
    windows,
)

TARGET = Target(
    runtime="MNN",
    opsets=range(13, 19),
    composites={**nms.COMPOSITES, recurrent: recurrent_without_lengths, cells.run_cell: cells.run_in_loop},
    after_mapping=[onnxruntime.approximations.refine_sigmoid_and_tanh, refine_tanh],
    fusions=[onnxruntime.kernels.early_rules],
    int8_activations=None,
    folds_casts=False,
    before_lowering=[
        quantized.compute_with_float_weights,
        onnxruntime.random.separate_streams,
        dynamic_sizes.hide_sequence_lengths,
        approximations.avoid_winograd,
        loops.guard_empty_scans,
        sorting.make_top_k_stable,
        captures.keep_nested_casts,
    ],
    lacks_kernel=kernels.lacks_kernel,
    decompositions=[
        elementwise.rules,
        indexing.rules,
        loops.rules,
        reductions.rules,
        volumes.rules,
        windows.rules,
        shared_elementwise.rules,
        onnxruntime.operator_faults.rules,
        onnxruntime.kernels.rules,
    ],
    workarounds=[
        broadcasting.rules,
        dynamic_sizes.rules,
        volumes.late_rules,
        *onnxruntime.TARGET.workarounds,
    ],
    after_lowering=[dynamic_sizes.hide_nested_sizes],
    explain_unsupported=lambda node: kernels.explain_unsupported(node) or windows.explain_unsupported(node),
)
