import math

import numpy as np
import pytest

from paddle2onnx_py.errors import ModelFileError
from tests.parser.files import block, data, fetch, ones, op, outline, parameter, pir, tensor

PAIR = {"#": "0.t_vec", "D": [tensor(1), tensor(1)]}


def test_lists_become_operands_and_outputs(read):
    program = read(
        pir(
            data(1),
            op("split", [1, 0], [2], declared=PAIR),
            op("0.split", [2], [3, 4]),
            op("0.slice", [2], [5], index=1),
            op("0.combine", [4, 3, 5], [6], declared=PAIR),
            op("3.my_op", [6], [7]),
            fetch(7),
        )
    )
    assert outline(program.main) == [
        "[split_0.0, split_0.1] = split(x, -)",
        "my_op_0 = my_op([split_0.1, split_0.0, split_0.1])",
        "-> my_op_0",
    ]
    assert [(op.saved_at, op.is_custom) for op in program.main.ops] == [((0, 1), False), ((0, 5), True)]


@pytest.mark.parametrize(
    ("saved", "value"),
    [
        ({"#": "0.a_f32", "VD": "-INF"}, -math.inf),
        (
            {"#": "0.a_array", "D": [{"#": "0.a_f64", "VD": "INF"}, {"#": "0.a_f64", "D": 0.5}]},
            [math.inf, 0.5],
        ),
        ({"#": "1.a_intarray", "D": [1, -1]}, [1, -1]),
        ({"#": "1.a_dtype", "D": "complex64"}, np.dtype("complex64")),
        ({"#": "1.a_dtype", "D": "Undefined(ALL_DTYPE)"}, None),
        ({"#": "1.a_scalar", "D": ["int64", 7]}, 7),
    ],
)
def test_attributes_are_plain_values(read, saved, value):
    saved_op = op("any", [1], [2], a=saved, place={"#": "1.a_place", "D": [0, 0, ""]}, struct_name="/Net/")
    (read_op,) = read(pir(data(1), saved_op, fetch(2))).main.ops
    assert (read_op.attrs, read_op.layer) == ({"a": value}, "/Net/")


@pytest.mark.parametrize(
    ("saved_type", "version", "op_type", "attrs"),
    [
        ("bilinear_interp", 3, "bilinear_interp", {}),
        ("bilinear_interp", 4, "bilinear_interp", {"double_scale": True}),
        ("round", 1, "round", {"half_away": True}),
        ("round", 2, "round", {}),
        ("rms_norm", 3, "fused_rms_norm_quant", {}),
        ("rms_norm", 4, "rms_norm", {}),
    ],
)
def test_meanings_that_depend_on_the_version(read, saved_type, version, op_type, attrs):
    (read_op,) = read(pir(data(1), op(saved_type, [1], [2]), fetch(2), version=version)).main.ops
    assert (read_op.type, read_op.attrs) == (op_type, attrs)


@pytest.mark.parametrize(
    ("saved_type", "results"),
    [
        ("set_value_", "set_value_0, y"),
        ("array_pop", "array_pop_0, y"),
        ("assign_out_", "x, assign_out_0"),
        ("where_", "x, where_0"),
        ("batch_norm_", "x, y"),
        ("add", "x, y"),
    ],
)
def test_in_place_ops_rebind_their_operand(read, saved_type, results):
    program = read(pir(data(1), data(2, "y"), op(saved_type, [1, 2], [3]), fetch(1), fetch(2, 1)))
    assert outline(program.main)[-1] == f"-> {results}"


def test_a_write_to_a_result_reaches_the_storage_it_shares(read):
    ops = [op("0.combine", [1], [9]), op("relu_", [1], [2]), op("exp_", [2], [3]), op("stack", [9], [4])]
    assert outline(read(pir(data(1), *ops, fetch(4))).main)[2] == "stack_0 = stack([exp_0])"


def test_a_loop_carries_what_a_branch_inside_it_overwrites(read):
    branch = op("if", [-1], [], block(op("increment_", [1], [3]), op("increment_", [1], [4])), block())
    loop = op("while", [2, 2], [5], block(branch, args=[-1], yields=[1, -1]))
    assert outline(read(pir(data(1), data(2, "c"), loop, fetch(1))).main) == [
        "while_0, x@3 = while(c, c, x)",
        "  (while_0.arg0, x@2):",
        "  x@1 = if(while_0.arg0)",
        "    ():",
        "    increment_0 = increment(x@2)",
        "    increment_1 = increment(increment_0)",
        "    -> increment_1",
        "    ():",
        "    -> x@2",
        "  -> x@1, while_0.arg0, x@1",
        "-> x@3",
    ]


def test_a_py_layer_is_inlined(read):
    layer = op("pylayer", [1], [3], block(op("tanh", [1], [2]), yields=[2]))
    program = read(pir(data(1), layer, fetch(3)))
    assert outline(program.main) == ["tanh_0 = tanh(x)", "assign_0 = assign(tanh_0)", "-> assign_0"]


def test_names_never_collide(read):
    outputs = [fetch(2, 3, "relu_0_1"), fetch(2, 0, "relu_0"), fetch(1, 1, "relu_0"), fetch(1, 2, "y")]
    program = read(pir(data(1, "relu_0"), op("relu", [1], [2]), *outputs))
    assert [value.name for value in program.main.args] == ["relu_0"]
    assert program.output_names == ["relu_0_2", "relu_0", "y", "relu_0_1"]


def test_shared_and_unstored_parameters(read):
    ops = [parameter(1, "w"), parameter(2, "w"), parameter(3, "state", stored=0), op("rnn", [1, 2, 3], [4])]
    assert outline(read(pir(*ops, fetch(4)), ones(2)).main)[0] == "rnn_0 = rnn(w, w, -)"


STATE = "without --state-as-io, state kept between runs in w"


@pytest.mark.parametrize(
    ("ops", "unparsed"),
    [
        ([op("add", [1, 2], [3]), op("assign_out_", [3, 2], [4])], (STATE,)),
        ([op("relu", [1], [3]), op("assign_out_", [3, 2], [4])], ()),
        (
            [op("relu", [1], [4]), op("if", [1], [], block(op("increment_", [2], [3])), block())],
            (STATE,),
        ),
    ],
)
def test_state_between_runs_is_unsupported(read, ops, unparsed):
    main = read(pir(data(1), parameter(2, "w"), *ops, fetch(4))).main
    assert tuple(part for found in main.walk() for part in found.unparsed) == unparsed


@pytest.mark.parametrize(
    ("ops", "cause"),
    [
        ([fetch(2)], "value 2 is used where it is not defined"),
        ([op("relu", [1], [1]), fetch(1)], "value 1 is defined twice"),
        ([op("if", [1], [], block(op("relu", [1], [2])), block()), fetch(2)], "not defined"),
        ([op("if", [1], [2], block(yields=[1]), block()), fetch(2)], "disagree"),
        ([op("while", [1, 1], [2], block(args=[-1], yields=[1])), fetch(2)], "disagree"),
        ([], "no outputs"),
    ],
)
def test_malformed_programs(read, ops, cause):
    with pytest.raises(ModelFileError, match=f"m.pdmodel: .*{cause}"):
        read(pir(data(1), *ops))


def test_a_future_version_is_refused(read):
    with pytest.raises(ModelFileError, match="version 5"):
        read(pir(data(1), fetch(1), version=5))
