import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy

from paddle2onnx_py.errors import ModelFileError
from tests.parser.files import CODES, description, fetch, ones, op, parameter, pir, record, tensor

ARRAYS = st_numpy.arrays(
    st.sampled_from(list(CODES)), st_numpy.array_shapes(min_dims=0, min_side=0, max_side=3)
)
LODS = st.lists(st.lists(st.integers(0, 9), max_size=3), max_size=2)
TAGS = {
    "bool": "bool",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "int8": "i8",
    "float16": "f16",
    "float64": "f64",
}
REWRITES_ITS_FILES = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


def one_weight(shape, user="relu"):
    return pir(parameter(1, "w", shape), op(user, [1], [2]), fetch(2))


@REWRITES_ITS_FILES
@given(
    st.dictionaries(st.text("aZ_1.", min_size=1), st.tuples(ARRAYS, LODS), min_size=1, max_size=4), st.data()
)
def test_records_are_found_in_name_order_and_no_prefix_passes(read, weights, data):
    ops = []
    for value, (name, (array, _)) in enumerate(weights.items(), 1):
        ops.append(parameter(value, name))
        ops[-1]["O"]["TT"] = declared = tensor(*array.shape)
        declared["D"][0] = {"#": f"0.t_{TAGS.get(array.dtype.name, 'f32')}"}
    program, stored = pir(*ops, fetch(1)), b"".join(record(*weights[name]) for name in sorted(weights))

    found = {weight.name: weight.data.load() for weight in read(program, stored).weights}
    assert {name: record(array) for name, array in found.items()} == {
        name: record(array) for name, (array, _) in weights.items()
    }
    with pytest.raises(ModelFileError, match=r"m\.pdiparams"):
        read(program, stored[: data.draw(st.integers(0, len(stored) - 1))])


@pytest.mark.parametrize(("declared", "stored"), [((1,), ()), ((4,), (1, 4)), ((1, -1), (1, 5))])
def test_the_record_overrides_the_declaration(read, declared, stored):
    (weight,) = read(one_weight(declared, "dequantize_linear"), ones(*stored, dtype="int8")).weights
    assert (weight.dtype, weight.shape) == (np.int8, stored)


def header(shape):
    described = description("float32", shape)
    return struct.pack("<IQIi", 0, 0, 0, len(described)) + described


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (ones(2, 4), r"shape \[2, 4\], not \[2, 3\]"),
        (ones(3, 2), r"shape \[3, 2\], not \[2, 3\]"),
        (ones(2, 3, dtype="float64"), "float64, not float32"),
        (ones(2, 3, dtype="float16"), "float16, not float32"),
        (ones(2, 3, dtype="int8"), "int8, not float32"),
        (ones(2, 3) * 2, "more than the 1 tensor"),
        (ones(2, 3) + bytes(40), "damaged"),
        (header([1 << 40, 3]), "cut short"),
        (header([-1, 3]), "damaged"),
        (header([0, 1 << 62]), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_weights_are_refused(read, stored, cause):
    with pytest.raises(ModelFileError, match=rf"m\.pdiparams: .*{cause}"):
        read(one_weight((2, 3)), stored)


def sparse_table(ids, height):
    rows = np.float32([[number + 1] * 3 for number in range(len(ids))])
    return struct.pack(f"<IQ{len(ids)}qq", 0, len(ids), *ids, height) + record(rows)[struct.calcsize("<IQ") :]


@pytest.mark.parametrize(
    ("ids", "column"), [([0, 1, 2], [1, 2, 3]), ([3, 0], [2, 0, 0, 1]), (range(49, -1, -1), range(50, 0, -1))]
)
def test_a_sparse_table_gets_a_row_for_each_id(read, ids, column):
    (weight,) = read(one_weight((len(column), 3)), sparse_table(ids, len(column))).weights
    assert weight.data.load()[:, 0].tolist() == list(column)


def test_a_sparse_table_with_hashed_ids_is_refused(read):
    with pytest.raises(ModelFileError, match=r"m\.pdiparams: a sparse table .* at most 1 GiB"):
        read(one_weight((2, 3)), sparse_table([5, 1 << 50], 2))
