"""Turn the weights that a model overwrites into inputs, and their new values into outputs."""

import json
from dataclasses import replace

from paddle2onnx_py.errors import UsageError, warn
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.ir.weights import contents
from paddle2onnx_py.options import Options
from paddle2onnx_py.parser.stateful_weights import describe_state


def expose_state(program: Program, options: Options) -> Options:
    """The options with the cut that does so. The program's ops are no longer refused for their state."""
    if not options.state_as_io or not program.state:
        return options
    if options.drop_nms:
        raise UsageError("--state-as-io cannot be combined with --drop-nms; name the outputs with --outputs")
    reasons = set(map(describe_state, program.state))
    for op in program.main.walk():
        op.unparsed = tuple(reason for reason in op.unparsed if reason not in reasons)
    rename = dict(options.rename)
    for weight, value in program.state.items():
        rename[value.name] = rename.pop(f"{weight.name}_out", f"{weight.name}_out")
    inputs = [*(options.inputs or (x.name for x in program.main.args)), *(x.name for x in program.state)]
    outputs = [*(options.outputs or program.output_names), *(x.name for x in program.state.values())]
    return replace(options, state_as_io=False, inputs=inputs, outputs=outputs, rename=rename)


def describe_initial_state(program: Program, options: Options) -> dict[str, str]:
    """Metadata with the saved value of each state that does not start as zeros."""
    found = {}
    for weight in program.state if options.state_as_io else ():
        if weight.data is not None and (array := contents(weight.data)).any():
            found[key := f"initial_state.{weight.name}"] = json.dumps(array.tolist())
            warn(f"{weight.name} does not start as zeros; the metadata has its first value under {key}")
    return found
