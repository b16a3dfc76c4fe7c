import json
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from paddle2onnx_py.errors import ModelFileError, UnsupportedError
from paddle2onnx_py.parser import limits, read_program
from tests.parser import files
from tests.parser.files import MODELS, check_form

EXAMPLES = sorted([*MODELS.glob("pir/*/model.json"), *MODELS.glob("legacy/*/model.pdmodel")])
FUZZ = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.parent.relative_to(MODELS).as_posix())
def test_what_paddle_saved_is_well_formed(path):
    program = check_form(read_program(path))
    assert program.weights and all(weight.data.load().shape == weight.shape for weight in program.weights)


def reads_or_refuses(root):
    with suppress(ModelFileError, UnsupportedError):
        program = read_program(root / "m.json", need_weights=False)
        assert len(program.output_names) == len(program.main.results) > 0
        assert all(isinstance(op.type, str) and isinstance(op.layer, str) for op in program.main.walk())


@FUZZ
@given(st.sampled_from(EXAMPLES), st.randoms(use_true_random=False))
def test_changed_bytes_cause_no_other_error(folder, path, random):
    content = bytearray(path.read_bytes())
    at = random.randrange(len(content))
    content[at : at + random.choice([0, 1, 1, 1, 9, len(content)])] = random.randbytes(1)
    reads_or_refuses(folder({"m.json": content}))


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@FUZZ
@given(st.randoms(use_true_random=False), st.sampled_from([None, -1, 0, 3, 1e999, "", "1.if", [], [[]], {}]))
def test_changed_json_values_cause_no_other_error(folder, random, value):
    document = json.loads((MODELS / "pir/refiner/model.json").read_bytes())
    node, key = random.choice(list(places(document)))
    node[key] = value
    reads_or_refuses(folder({"m.json": json.dumps(document).encode()}))


def nested_pir(depth):
    op = files.op("relu_", [1], [2])
    for _ in range(depth):
        op = files.op("while", [1], [], files.block(op, yields=[1]))
    return files.pir(files.data(1), op, files.fetch(1))


def nested_legacy(depth):
    loops = [[files.legacy_op("while", {"Condition": "x"}, {}, sub_block=n + 1)] for n in range(depth)]
    main = [files.var("x"), files.feed("x"), *loops[0], files.legacy_fetch("x")]
    return files.legacy(main, *loops[1:], [files.unary("relu", "x", "x")])


@pytest.mark.parametrize("nested", [nested_pir, nested_legacy])
def test_nesting_limit(read, nested):
    *loops, _ = read(nested(limits.MAX_NESTING)).main.walk()
    assert [len(loop.outputs) for loop in loops] == [1] * limits.MAX_NESTING
    with pytest.raises(ModelFileError, match="nested too deeply"):
        read(nested(limits.MAX_NESTING + 1))


def test_json_too_deep_to_parse(read):
    with pytest.raises(ModelFileError, match="nested too deeply"):
        read(b'{"base_code":' + b"[" * 100_000)


@pytest.mark.parametrize("nested", [nested_pir, nested_legacy])
@pytest.mark.parametrize("limit", ["MAX_OPS", "MAX_PROGRAM_BYTES"])
def test_size_limits(read, monkeypatch, nested, limit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(ModelFileError, match="the limit is 3"):
        read(nested(2))


def test_reading_pir_imports_neither_onnx_nor_protobuf():
    code = (
        "import sys; from paddle2onnx_py.parser import read_program; read_program('models/pir/classifier');"
        "print({'onnx', 'google.protobuf'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=MODELS.parent, capture_output=True, text=True)
    assert done.stdout == "set()\n", done.stderr
