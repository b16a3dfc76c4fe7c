"""Every legacy rule against Paddle's own translator: operand order, output order and attributes.

Each slot gets a tensor of its own length, by which it is recognised on both sides.
"""

import numpy as np
import paddle
import pytest
from paddle.base import core
from paddle.base.framework import OpProtoHolder
from paddle.base.proto import framework_pb2 as kinds

from paddle2onnx_py.ir.program import Var, variables
from paddle2onnx_py.parser.legacy_ops import IGNORED_ATTRS, RULES, LegacyOp, fused, sequence, translate

PROTOS = OpProtoHolder.instance().op_proto_map

REQUIRED = {  # a value for each kind of attribute that has no default
    kinds.BOOLEAN: False,
    kinds.INT: 2,
    kinds.LONG: 2,
    kinds.FLOAT: 0.5,
    kinds.STRING: "max",
    kinds.INTS: [2, 3],
    kinds.LONGS: [2, 3],
    kinds.FLOATS: [0.5],
}
# Paddle cannot translate these, or not from defaults alone, or gives other ops of the same meaning.
INCOMPARABLE = """
    assert assign_value bilinear_interp check_numerics crop cross_entropy cross_entropy2 dropout expand fc
    flatten2 generate_proposals lookup_table lp_pool2d lrn matrix_rank memcpy mul multiclass_nms
    nearest_interp reshape reverse set_value share_data shuffle_channel top_k transpose
    uniform_random_batch_size_like unique
""".split()  # noqa: SIM905
# The attributes that tell a mapper which Paddle's behaviour to follow.
NOT_IN_PIR = {"half_away", "inclusive", "nan_at_zero", "old_bounds", "sorts_axes", "truncates"}
# Paddle 3 gave this name to another op.
REDEFINED = {"rms_norm"}
# These become several ops, or get lengths in place of a LoD. The tables in tests/ops check their values.
RESTATED = fused.RULES.keys() | sequence.RULES.keys()


def sample(op_type):
    """The op with its default attributes, and every slot but those that stand in for an attribute."""
    proto, lengths = PROTOS[op_type], iter(range(10, 100))
    stand_ins = ("Tensor", "TensorList", "_tensor")
    inputs = [slot.name for slot in proto.inputs if not (slot.dispensable and slot.name.endswith(stand_ins))]
    inputs = [name for name in inputs if name != "Bias" or "conv2d_transpose" not in op_type]
    inputs, outputs = (
        {name: [Var(f"v{(n := next(lengths))}", np.dtype("float32"), (n, 2))] for name in names}
        for names in (inputs, [slot.name for slot in proto.outputs])
    )
    defaults = core.get_op_attrs_default_value(op_type.encode())
    attrs = {a.name: defaults.get(a.name, REQUIRED.get(a.type)) for a in proto.attrs if a.name[:3] != "op_"}
    return LegacyOp(op_type, inputs, outputs, attrs, 3_003_001)


def translate_in_paddle(legacy):
    program = core.ProgramDesc()
    block = program.block(0)
    op = block.append_op()
    op.set_type(legacy.type)
    for slots, connect in ((legacy.inputs, op.set_input), (legacy.outputs, op.set_output)):
        for slot, (value,) in slots.items():
            declared = block.var(value.name.encode())
            declared.set_type(core.VarDesc.VarType.DENSE_TENSOR)
            declared.set_dtype(core.VarDesc.VarType.FP32)
            declared.set_shape(value.shape)
            declared.set_persistable(slots is legacy.inputs)
            connect(slot, [value.name])
    for name, value in legacy.attrs.items():
        op._set_attr(name, value)
    return paddle.pir.translate_to_pir(program)


def our_slot(operand):
    return next((value.shape[0] for value in variables([operand]) if value.name), None)


def their_slot(value):
    if not value.initialized():
        return None
    kind = value.type().as_vec_type().as_list()[0] if value.is_combine() else value.type()
    return kind.shape[0] if len(kind.shape) == 2 else None


@pytest.mark.parametrize("op_type", sorted(RULES.keys() & PROTOS.keys() - REDEFINED - RESTATED))
def test_a_rule_agrees_with_paddle(op_type):
    legacy = sample(op_type)
    ours = translate(legacy)
    assert not any(op.unparsed for op in ours)
    if op_type in INCOMPARABLE:
        return
    (op,) = ours
    program = translate_in_paddle(legacy)
    theirs = [op for op in program.global_block().ops if op.name().startswith("pd_op.")][-1]

    assert op.type == theirs.name().removeprefix("pd_op.").removesuffix("_")
    operands = list(map(their_slot, theirs.operands_source()))
    if op_type == "rnn":
        operands[-1] = None  # dropout's random state, which only training reads
    assert list(map(our_slot, op.inputs)) == operands
    results = list(map(their_slot, theirs.results()))
    assert len(op.outputs) == len(results)
    assert all(our_slot(output) in (None, slot) for output, slot in zip(op.outputs, results, strict=True))
    expected = theirs.attrs()
    names = op.attrs.keys() - NOT_IN_PIR
    assert names == expected.keys() - IGNORED_ATTRS - {"origin_id", "persistable", "place"}
    for name in names:
        assert "dtype" in name or op.attrs[name] == expected[name], name
