"""What the tables of network layers share."""

from tests.harness import PirFile, Recording, case, check
from tests.harness.cases import as_list


def just(*op_types):
    """For `inspect`: the graph is these nodes and no others."""
    return lambda model: [node.op_type for node in model.graph.node] == list(op_types)


def check_handmade(folder, op_type, inputs, expect, **attrs):
    """Hold one op against numpy, where Paddle's CPU build cannot save it. An absent input is None."""
    row, pir = case(op_type, None, *filter(None, inputs)), PirFile()
    tensors = (pir.input(name, spec.shape, spec.dtype) for name, spec in row.inputs.items())
    result = pir.op(op_type, *[spec and next(tensors) for spec in inputs], **attrs)
    runs = [(feed, as_list(expect(*feed.values()))) for feed in row.feeds()]
    check(row, Recording(pir.save(folder / "model.json", result), runs))
