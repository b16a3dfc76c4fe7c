"""Queries on an ONNX graph in its protobuf form."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import onnx
from onnx import numpy_helper

from paddle2onnx_py.ir.dtypes import Array

_LARGE_BYTES = 1 << 16


def detach_weights(model: onnx.ModelProto) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """Move the large float32 weights out, so that the copies of the model can share them as inputs."""
    inputs, stored, weights = required_inputs(model.graph), model.graph.initializer, {}
    for position, tensor in reversed(list(enumerate(stored))):
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.raw_data) > _LARGE_BYTES:
            with suppress(ValueError):  # the runtime will say what is wrong with it
                weights[tensor.name] = numpy_helper.to_array(tensor)
                del stored[position]
    model.graph.ClearField("input")
    model.graph.input.extend(inputs)
    return onnx.ModelProto.FromString(model.SerializeToString()), weights  # a message never frees its parts


def required_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old exporters list the weights among the inputs."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def subgraphs(node: onnx.NodeProto) -> dict[str, onnx.GraphProto]:
    return {attribute.name: attribute.g for attribute in node.attribute if attribute.HasField("g")}


def walk(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, each followed by those nested in it."""
    for node in nodes:
        yield node
        for nested in subgraphs(node).values():
            yield from walk(nested.node)


def reads(node: onnx.NodeProto) -> list[str]:
    """The inputs of the node and of those nested in it."""
    return [name for inner in walk([node]) for name in inner.input if name]
