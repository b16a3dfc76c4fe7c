"""What follows from induction variables, and similar programs in which it does not."""

import itertools

import numpy as np
import pytest

from paddle2onnx_py.canonicalize.induction import simplify_induction_variables
from paddle2onnx_py.canonicalize.offsets import OffsetAnalysis
from paddle2onnx_py.ir.dtypes import BOOL, FLOAT32
from paddle2onnx_py.ir.program import Op, Var
from tests.canonicalize.programs import number, ops, program, var

# The result is the input plus a number ("i"), a number (None), or nothing that is known.
OFFSETS = {
    "added": (lambda b, i: b.add(i, 3), ("i", 3)),
    "subtracted": (lambda b, i: b.subtract(i, 3), ("i", -3)),
    "scaled_by_one": (lambda b, i: b.scale(i, 1.0, bias=2.0), ("i", 2)),
    "incremented": (lambda b, i: b.increment(b.cast(i, to=var("int32")), value=2.0), ("i", 2)),
    "stacked_alone": (lambda b, i: b.stack(i), ("i", 0)),
    "assigned": (lambda b, i: b.assign_value(values=[4]), (None, 4)),
    "array_of_one": (lambda b, i: b.full_int_array(value=[4]), (None, 4)),
    "length": (lambda b, i: b.length(b.array_append(b.new_list(), i)), (None, 1)),
}
UNKNOWN = {
    "scaled": lambda b, i: b.scale(i, 2.0, bias=1.0),
    "multiplied": lambda b, i: b.multiply(i, 1),
    "added_to_itself": lambda b, i: b.add(i, i),
    "fraction": lambda b, i: b.increment(i, value=0.5),
    "inexact": lambda b, i: b.full(value=2.0**24 + 2),
    "no_number": lambda b, i: b.full(value="1"),
    "stacked_with_another": lambda b, i: b.stack(i, i),
    "array_of_two": lambda b, i: b.full_int_array(value=[4, 5]),
    "other_op_with_values": lambda b, i: b.uniform(value=[4], values=[4]),
    "two_assigned": lambda b, i: b.assign_value(values=[4, 5]),
    "float_assigned": lambda b, i: b.assign_value(values=[4], to=var(FLOAT32)),
    "to_float": lambda b, i: b.cast(i, to=var(FLOAT32)),
    "from_float": lambda b, i: b.cast(var(FLOAT32), to=var()),
    "to_int8": lambda b, i: b.cast(i, to=var("int8")),
    "undeclared": lambda b, i: b.cast(i, to=var(None)),
    "list": lambda b, i: b.stack(i, to=var(is_list=True)),
    "vector": lambda b, i: number([1, 2]),
    "constant_fraction": lambda b, i: number(0.5),
    "weight": lambda b, i: Var("w", data=np.array(1)),
}


def offset_of(function):
    main, offsets = program(function), OffsetAnalysis()
    for op in (Op("send", [], []), Op("split", [var()], [[var()]]), *main.ops):
        offsets.visit(op)
    base, offset = offsets[main.results[0]]
    return {main.args[0]: "i", main.results[0]: "itself", None: None}[base], offset


@pytest.mark.parametrize(("function", "wanted"), OFFSETS.values(), ids=OFFSETS)
def test_a_value_is_an_offset_from_another(function, wanted):
    assert offset_of(function) == wanted


@pytest.mark.parametrize("function", UNKNOWN.values(), ids=UNKNOWN)
def test_a_value_is_no_known_offset(function):
    assert offset_of(function) == ("itself", 0)


def counting(first="less_than", then="less_than", step=1, lag=0, growth=0, dtype="int64"):
    """`while i < limit: i += 1`. An op type of None is a condition that no op makes."""

    def function(b, start):
        def test(op_type, i, limit):
            return getattr(b, op_type)(i, limit, to=var(BOOL)) if op_type else var(BOOL)

        def body(i):
            following = b.add(i, step)
            return test(then, b.add(following, -lag), b.add(limit, growth) if growth else limit), following

        limit = var(dtype)
        return b.loop(test(first, start, limit), body, start)

    return function


UNCOUNTED = [
    {"first": "less_equal"},
    {"then": "less_equal"},
    {"first": "less_equal", "then": "less_equal"},
    {"first": None},
    {"then": None},
    {"step": 2, "lag": 1},
    {"lag": 1},
    {"growth": 1},
    {"dtype": "float32"},
    {"dtype": None},
]


@pytest.mark.parametrize("change", [{}, *UNCOUNTED], ids=str)
def test_only_a_plain_count_gives_a_trip_count(change):
    simplify_induction_variables(main := program(counting(**change)))
    assert ops(main, "while")[0].attrs.get("counted", False) == (not change)


def writing(first=0, shift=0, width=1, step=1, axes=(1,), test="less_than", join="logical_and", **other):
    """`while i < 9 and ...: x[:, i + shift] = y; i += 1`."""

    def function(b, start):
        def body(i, j, x):
            index = b.add(start if other.get("is_invariant") else i, shift)
            write = getattr(b, other.get("op_type", "set_value_with_tensor"))
            x = write(x, x, index, b.add(index, width), step, axes=axes)
            i, j = b.increment(i), b.add(j, 2)
            counter, limit = j if other.get("tests_another") else i, other.get("limit", 9)
            below = getattr(b, test)(counter, start if limit is None else limit, to=var(BOOL))
            return getattr(b, join)(below, var(BOOL)), i, j, x

        return b.loop(var(BOOL), body, start if first is None else b.full(value=first), start, var(FLOAT32))

    return function


@pytest.mark.parametrize(
    ("change", "max_index"),
    [
        ({}, 8),
        ({"shift": 2}, 10),
        ({"first": 20}, 20),
        ({"shift": -1}, None),
        ({"first": None}, None),
        ({"width": 2}, None),
        ({"step": -1}, None),
        ({"axes": (1, 2)}, None),
        ({"test": "less_equal"}, None),
        ({"join": "logical_or"}, None),
        ({"limit": None}, None),
        ({"is_invariant": True}, None),
        ({"tests_another": True}, None),
        ({"op_type": "slice"}, None),
    ],
    ids=str,
)
def test_a_write_at_a_bounded_counter_knows_its_largest_index(change, max_index):
    simplify_induction_variables(main := program(writing(**change)))
    (write,) = ops(main, change.get("op_type", "set_value_with_tensor"))
    assert write.attrs.get("max_index") == max_index


def item(b, items, index, op_type="array_read"):
    return getattr(b, op_type)(items, index, to=var())


def filling(write=lambda b, items, i: b.array_write(items, i, i), read=None, start=None):
    """A loop that fills a list. `read(b, before, after, i)` gives something that it adds up."""

    def function(b, x):
        def body(i, items, total):
            after = write(b, items, i)
            return after, b.add(total, read(b, items, after, i)) if read else total

        return b.repeat(body, start(b) if start else b.new_list(), x)

    return function


NO_APPENDS = {
    "other_index": filling(lambda b, items, i: b.array_write(items, i, b.add(i, 1))),
    "fixed_index": filling(lambda b, items, i: b.array_write(items, i, 0)),
    "other_list": filling(lambda b, items, i: b.array_write(var(is_list=True), i, i)),
    "other_op": filling(lambda b, items, i: b.array_pop(items, i, i)),
    "unknown_start": filling(start=lambda b: var(is_list=True)),
    "outside_a_loop": lambda b, i: b.array_write(b.new_list(), i, 1),
    "other_op_at_the_end": lambda b, i: b.array_pop(b.new_list(), i, 0),
}


@pytest.mark.parametrize("function", NO_APPENDS.values(), ids=NO_APPENDS)
def test_a_write_elsewhere_than_at_the_end_is_no_append(function):
    simplify_induction_variables(main := program(function))
    assert not ops(main, "array_append")


def test_no_length_is_carried_for_a_list_that_is_replaced():
    replacing = filling(lambda b, items, i: b.new_list(), lambda b, before, after, i: b.length(before))
    simplify_induction_variables(main := program(replacing))
    assert len(ops(main, "while")[0].outputs) == 3


def append(b, items, i):
    return b.array_write(items, i, b.length(items))


READS = {
    "nothing": (filling(), ""),
    "length": (filling(read=lambda b, before, after, i: b.length(after)), "length"),
    "newest": (filling(read=lambda b, before, after, i: item(b, after, i)), "last"),
    "previous": (filling(read=lambda b, before, after, i: item(b, before, b.add(i, -1))), "last"),
    "from_the_end": (filling(read=lambda b, before, after, i: item(b, before, -1)), "last"),
    "older": (filling(read=lambda b, before, after, i: item(b, after, b.add(i, -1))), ""),
    "other_op": (filling(read=lambda b, before, after, i: item(b, after, -1, "array_pop")), ""),
    "length_and_older": (
        filling(read=lambda b, before, after, i: item(b, after, b.add(b.length(after), -2))),
        "",
    ),
    "of_unknown_length": (
        filling(append, lambda b, before, after, i: item(b, before, -1), lambda b: var(is_list=True)),
        "",
    ),
}


@pytest.mark.parametrize(("function", "carried"), READS.values(), ids=READS)
def test_what_is_carried_beside_a_list_that_is_appended_to(function, carried):
    simplify_induction_variables(main := program(function))
    assert ops(main, "array_append")
    body = ops(main, "while")[0].blocks[0].ops
    assert not any(later.outputs[0] in op.inputs for op, later in itertools.combinations(body, 2))
    assert [arg.name.split(".")[1] for arg in ops(main, "while")[0].blocks[0].args[3:]] == carried.split()
