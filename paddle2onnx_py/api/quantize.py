"""The step of a conversion that `int8` asks for."""

from dataclasses import replace

from paddle2onnx_py.errors import UnsupportedError, warn
from paddle2onnx_py.ir.graph import Graph
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.options import Options
from paddle2onnx_py.precision import int8
from paddle2onnx_py.precision.int8.summary import Quantization
from paddle2onnx_py.target import Target


class QuantizeHook:
    """A `quantize` for the pipeline. It keeps a summary of what it did."""

    def __init__(self, program: Program, options: Options) -> None:
        self._program, self._options = program, options
        self.summary: Quantization | None = None

    def __call__(self, graph: Graph, target: Target) -> None:
        if target.int8_activations is None:
            raise UnsupportedError(
                f"{target.runtime} would compute an int8 file in floats, so --int8 gains nothing; "
                "convert without it, and then use that runtime's own quantizer"
            )
        if self._options.calibration_sources:
            from paddle2onnx_py.calibration import calibrate

            plan, agreement = calibrate(graph, target, self._program, self._options)
            check = f"on the held-out inputs, {agreement} as in the float model"
            self.summary = replace(Quantization.of(graph, plan), agreement=agreement.share, check=check)
        else:
            self.summary = Quantization.of(graph, plan := int8.plan_without_data(graph))
        if not plan.integer and not plan.stored:
            warn("the model has no float32 weights that are large enough to quantize")
        int8.quantize(graph, plan, target)
