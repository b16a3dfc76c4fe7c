"""ONNX Runtime's CPU provider, with its graph optimizer on or off."""

from paddle2onnx_py.composites import cells
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets.onnxruntime import (
    approximations,
    attention,
    empty_reductions,
    float_convolutions,
    integers,
    kernels,
    operator_faults,
    optimizer_arithmetic,
    optimizer_formulas,
    optimizer_matmul,
    optimizer_qdq,
    optimizer_shapes,
    portability,
    random,
    recurrent,
    scans,
    slow_kernels,
)

TARGET = Target(
    runtime="ONNX Runtime",
    composites={**recurrent.COMPOSITES, cells.run_cell: cells.run_as_one_node},
    after_mapping=[approximations.refine_sigmoid_and_tanh, operator_faults.pad_unique_slices],
    fusions=[kernels.early_rules, attention.rules, float_convolutions.fusions],
    before_lowering=[
        scans.shorten_loops,
        kernels.guard_empty_filters,
        empty_reductions.pad_with_identity,
        float_convolutions.fold_filters_at_load,
        optimizer_qdq.guard_layers,
        random.separate_streams,
    ],
    lacks_kernel=kernels.lacks_kernel,
    decompositions=[
        operator_faults.rules,
        kernels.rules,
        kernels.precision_rules,
        integers.rules,
        optimizer_qdq.rules,
        portability.rules,
        slow_kernels.rules,
    ],
    workarounds=[
        optimizer_arithmetic.rules,
        optimizer_formulas.rules,
        optimizer_matmul.rules,
        optimizer_shapes.rules,
    ],
)
