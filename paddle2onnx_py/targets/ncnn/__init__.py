"""ncnn, whose converter pnnx reads the file."""

from paddle2onnx_py.composites.recurrent import recurrent
from paddle2onnx_py.ir.graph import Graph
from paddle2onnx_py.lowering import decompositions as standard
from paddle2onnx_py.lowering import driver
from paddle2onnx_py.rewriter import Rules
from paddle2onnx_py.target import Target
from paddle2onnx_py.targets._shared import constants, elementwise, quantized
from paddle2onnx_py.targets.ncnn import decompositions, floats, gathers, images, interface, layers, layout
from paddle2onnx_py.targets.ncnn.rnn import recurrent_with_masks


def decompose(graph: Graph, target: Target) -> None:
    """The passes that follow must see every node that a decomposition emits."""
    rules = Rules(constants.rules, decompositions.rules, images.rules, elementwise.rules, standard.rules)
    driver.decompose(graph, rules, target)


TARGET = Target(
    runtime="ncnn",
    opset=17,
    opsets=range(14, 18),
    needs_static_shapes=True,
    composites={recurrent: recurrent_with_masks},
    int8_activations=None,
    folds_casts=False,
    before_lowering=[
        quantized.compute_with_float_weights,
        decompose,
        interface.compute_every_output,
        gathers.replace_constant_gathers,
        floats.compute_in_floats,
        decompose,
        layout.keep_batch_axis_first,
        interface.check_interface,
    ],
    lacks_kernel=layers.lacks_kernel,
    decompositions=[constants.rules],
    explain_unsupported=layers.explain_unsupported,
)
