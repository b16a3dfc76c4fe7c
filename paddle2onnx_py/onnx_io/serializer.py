"""Name a model's graphs and serialize all of them but the constants.

Numbers in calls to `wire` are field numbers of onnx.proto. Fields go in ascending order, as protobuf's do.
"""

from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from paddle2onnx_py.errors import UnsupportedError
from paddle2onnx_py.ir.dtypes import UNTYPED, Array
from paddle2onnx_py.ir.graph import OMITTED, Graph, Model, Node, Value
from paddle2onnx_py.ir.names import UniqueNames
from paddle2onnx_py.ir.weights import Weight
from paddle2onnx_py.onnx_io import wire
from paddle2onnx_py.onnx_io.naming import AxisNames, NodeNames

MAX_NESTING = 30  # protobuf parses messages 100 deep, and each graph takes three levels
_SEQUENCE_IDENTITY_OPSET = 14
_NODE_INPUT, _NODE_OUTPUT = b"\x0a", b"\x12"  # the tags of NodeProto's fields 1 and 2
_INFO_NAME = b"\x0a"  # and of ValueInfoProto's field 1


class Constant(NamedTuple):
    name: str
    data: Array | Weight


class EncodedGraph(NamedTuple):
    """A GraphProto's fields before and after its initializers."""

    head: bytes
    constants: list[Constant]
    tail: bytes
    custom_domains: list[str]


def encode_graph(model: Model) -> EncodedGraph:
    return _Encoder(model).encode()


class _Encoder:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._value_names = UniqueNames()
        self._node_names = NodeNames(model.graph)
        self._axis_names = AxisNames()
        self._names: dict[Value | None, bytes] = dict.fromkeys([None, OMITTED], wire.sized(""))
        self._stored: dict[int, bytes] = {}  # a constant's name, by the id of its data
        self._constants: list[Constant] = []
        self._attributes: dict[tuple[str, str], bytes] = {}
        self._domains: set[str] = set()
        self._nesting = 0
        self._resize_lengths: dict[Value | None, int] = {}

    def encode(self) -> EncodedGraph:
        graph = self._model.graph
        inputs = self._inputs(graph, main=True)
        self._constants += [Constant(name, x.default) for x, name in inputs if x.default is not None]
        assigned = {(value.name, value): name for value, name in inputs}
        computed = {value for node in graph.nodes for value in node.outputs}
        outputs, copies = [], []
        for name_hint, value in zip(self._model.output_names, graph.outputs, strict=True):
            if (name_hint, value) not in assigned:
                name = assigned[name_hint, value] = self._value_names.claim(name_hint)
                if value in computed and value not in self._names:
                    self._names[value] = wire.sized(name)
                else:
                    copies += self._copy(value)
                    self._names[copies[-1].outputs[0]] = wire.sized(name)
            outputs.append((value, assigned[name_hint, value]))
        head = self._nodes(graph.nodes + copies) + wire.text(2, self._model.name or "model")
        tail = self._interface(inputs, outputs, main=True) + self._value_info(graph)
        return EncodedGraph(head, self._constants, tail, sorted(self._domains))

    def _subgraph(self, graph: Graph, name: str) -> bytes:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise UnsupportedError(f"ONNX cannot hold loops and branches nested over {MAX_NESTING} deep")
        inputs = self._inputs(graph, main=False)
        unclaimed = {value for node in graph.nodes for value in node.outputs}
        outputs, copies = [], []
        for index, value in enumerate(graph.outputs):
            if value in unclaimed:
                unclaimed.remove(value)
            else:
                copies += self._copy(value)
                value = copies[-1].outputs[0]
            outputs.append((value, self._name(value, f"{name}:output_{index}")))
        head = self._nodes(graph.nodes + copies) + wire.text(2, name)
        self._nesting -= 1
        return head + self._interface(inputs, outputs, main=False) + self._value_info(graph)

    def _name(self, value: Value, default: str) -> str:
        name = self._value_names.claim(value.name or default)
        self._names[value] = wire.sized(name)
        return name

    def _inputs(self, graph: Graph, *, main: bool) -> list[tuple[Value, str]]:
        return [(value, self._name(value, "input" if main else "carried")) for value in graph.inputs]

    def _copy(self, value: Value) -> list[Node]:
        """Nodes whose last output equals `value`, since a graph's outputs must be its own and distinct."""
        copy = Value(value.dtype, value.shape, is_sequence=value.is_sequence)
        if not value.is_sequence or self._model.opset >= _SEQUENCE_IDENTITY_OPSET:
            return [Node("Identity", [value], {}, [copy])]
        filler = np.zeros((0,) * len(value.shape or ()), value.dtype)
        longer = Value(value.dtype, None, is_sequence=True)
        return [
            Node("SequenceInsert", [value, Value(value.dtype, filler.shape, filler)], {}, [longer]),
            Node("SequenceErase", [longer], {}, [copy]),
        ]

    def _interface(
        self, inputs: list[tuple[Value, str]], outputs: list[tuple[Value, str]], *, main: bool
    ) -> bytes:
        fields = []
        for field, values in ((11, inputs), (12, outputs)):
            for value, name in values:
                if value.dtype == UNTYPED:
                    fields.append(wire.frame(field, wire.text(1, name)))
                    continue
                shape = self._axis_names.shape(value, name if main else None)
                proto = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), shape)
                if value.is_sequence:
                    proto = helper.make_sequence_type_proto(proto)
                fields.append(
                    wire.frame(field, wire.text(1, name) + wire.frame(2, proto.SerializeToString()))
                )
        return b"".join(fields)

    def _value_info(self, graph: Graph) -> bytes:
        """Declare the length of each Resize's `sizes`: ONNX's inference fails if it cannot tell it."""
        if not self._resize_lengths:
            return b""
        outputs, fields = set(graph.outputs), []
        for value in (value for node in graph.nodes for value in node.outputs):
            if (length := self._resize_lengths.get(value)) and value not in outputs:
                type_proto = helper.make_tensor_type_proto(TensorProto.INT64, [length]).SerializeToString()
                fields.append(wire.frame(13, _INFO_NAME + self._names[value] + wire.frame(2, type_proto)))
        return b"".join(fields)

    def _nodes(self, nodes: list[Node]) -> bytes:
        return b"".join([wire.frame(1, self._node(node)) for node in nodes])

    def _node(self, node: Node) -> bytes:
        names, name = self._names, self._node_names.next(node)
        parts: list[bytes] = []
        inputs = node.inputs
        while inputs and inputs[-1] is None:
            inputs = inputs[:-1]
        for value in inputs:
            parts += _NODE_INPUT, names.get(value) or self._add_initializer(value, name)
        for index, value in enumerate(node.outputs):
            if value not in names:
                self._name(value, f"{name}:{index}")
            parts += _NODE_OUTPUT, names[value]
        parts += wire.text(3, name), wire.text(4, node.op_type)
        for key, setting in node.attrs.items():
            parts.append(self._attribute(key, setting, name))
        if (node.domain, node.op_type, len(inputs)) == ("", "Resize", 4):
            self._resize_lengths[inputs[3]] = _count_resized_axes(node)
        if node.domain:
            self._domains.add(node.domain)
            parts.append(wire.text(7, node.domain))
        return b"".join(parts)

    def _add_initializer(self, value: Value | None, consumer: str) -> bytes:
        """Make an initializer of a constant on its first use."""
        assert value is not None and value.data is not None, f"{consumer} reads a value that nothing computes"
        if id(value.data) not in self._stored:
            name = self._value_names.claim(value.name or f"constant_{len(self._constants)}")
            self._constants.append(Constant(name, value.data))
            self._stored[id(value.data)] = wire.sized(name)
        self._names[value] = self._stored[id(value.data)]
        return self._names[value]

    def _attribute(self, key: str, setting: Any, node_name: str) -> bytes:
        if isinstance(setting, Graph):
            graph = wire.frame(6, self._subgraph(setting, f"{node_name}:{key}"))
            return wire.frame(5, wire.text(1, key) + graph + wire.integer(20, AttributeProto.GRAPH))
        if isinstance(setting, AttributeProto):
            return wire.frame(5, setting.SerializeToString())
        if isinstance(setting, np.ndarray):
            return _encode_attribute(key, numpy_helper.from_array(setting))
        cache_key = key, repr(setting)  # unlike equality, tells 1 from 1.0 and 0.0 from -0.0
        if cache_key not in self._attributes:
            self._attributes[cache_key] = _encode_attribute(key, setting)
        return self._attributes[cache_key]


def _count_resized_axes(resize: Node) -> int:
    """How many axes a Resize has sizes for, or 0 if that is not known."""
    match resize.inputs, resize.attrs.get("axes"):
        case [*_, Value(shape=[int(length)])], _:
            return length
        case _, [*axes]:
            return len(axes)
        case [Value(shape=[*shape]), *_], None:
            return len(shape)
    return 0


def _encode_attribute(key: str, setting: Any) -> bytes:
    if isinstance(setting, np.dtype):
        setting = helper.np_dtype_to_tensor_dtype(setting)
    elif isinstance(setting, bool | np.bool_):
        setting = int(setting)
    return wire.frame(5, helper.make_attribute(key, setting).SerializeToString())
