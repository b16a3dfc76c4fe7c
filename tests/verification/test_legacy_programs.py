"""Forms that only the legacy format has must not make a correct conversion a mismatch."""

import numpy as np

import paddle2onnx_py
from paddle2onnx_py.parser.legacy_schema import ProgramDesc, encode_attr, encode_tensor_type, encode_type
from tests.parser import files
from tests.verification.planting import convert_to_file, retype

STEP_SCOPES = 11


def save(folder, dtypes, *blocks):
    desc = ProgramDesc.FromString(files.legacy(*blocks))
    main = desc.blocks[0]
    main.parent = -1
    main.vars.add(name="scope", type=encode_type(STEP_SCOPES))
    for name, kind in (("feed", 9), ("fetch", 10)):
        main.vars.add(name=name, type=encode_type(kind), persistable=True)
    for dtype, names in dtypes.items():
        for name in names.split():
            main.vars.add(name=name, type=encode_tensor_type(np.dtype(dtype), [-1]))
    (path := folder / "m.pdmodel").write_bytes(desc.SerializeToString())
    return path


def conditional(condition, block, outputs, operands="x"):
    inputs, results = {"Cond": condition, "Input": operands}, {"Out": outputs, "Scope": "scope"}
    sub_block = encode_attr("sub_block", "block", block)
    return files.legacy_op(
        "conditional_block", inputs, results, is_scalar_condition=True, sub_block=sub_block
    )


def check_forced_branch(model, is_then):
    """The model passes, and a fault in the branch that the feed does not take is still found."""
    file, feeds = model.with_suffix(".onnx"), [{"x": [0.5, -1], "is_then": [is_then]}]
    assert paddle2onnx_py.verify(model, convert_to_file(model, file), feeds=feeds).passed
    convert_to_file(model, file, retype("sin_0", "Cos"))
    assert paddle2onnx_py.verify(model, file, feeds=feeds).cause.op == "sin_0"


def test_a_forced_else_branch_does_not_see_what_the_then_branch_writes(tmp_path):
    main = [
        files.feed("x"),
        files.feed("is_then", 1),
        conditional("is_then", 1, "x a"),
        files.unary("logical_not", "is_then", "is_else"),
        conditional("is_else", 2, "b"),
        files.unary("cast", "is_then", "mask", in_dtype=0, out_dtype=2),
        files.legacy_op("select_input", {"X": "b a", "Mask": "mask"}, {"Out": "y"}),
        files.legacy_fetch("y"),
    ]
    then = [files.unary("exp", "x", "x"), files.unary("tanh", "x", "a")]
    otherwise = [files.unary("sin", "x", "t"), files.unary("exp", "t", "b")]
    dtypes = {"float32": "x a b t y", "bool": "is_then is_else", "int32": "mask"}
    check_forced_branch(save(tmp_path, dtypes, main, then, otherwise), is_then=True)


def test_a_forced_branch_sees_the_earlier_branches_on_its_predicate(tmp_path):
    main = [
        files.feed("x"),
        files.feed("is_then", 1),
        conditional("is_then", 1, "a"),
        files.unary("cast", "is_then", "mask", in_dtype=0, out_dtype=2),
        files.legacy_op("select_input", {"X": "x a", "Mask": "mask"}, {"Out": "chosen"}),
        conditional("is_then", 2, "b", "chosen"),
        files.legacy_op("select_input", {"X": "x b", "Mask": "mask"}, {"Out": "y"}),
        files.legacy_fetch("y"),
    ]
    first, second = (
        [files.unary("exp", "x", "a")],
        [files.unary("sin", "chosen", "t"), files.unary("exp", "t", "b")],
    )
    dtypes = {"float32": "x a b t chosen y", "bool": "is_then", "int32": "mask"}
    check_forced_branch(save(tmp_path, dtypes, main, first, second), is_then=False)


def test_tied_indices_may_pass_through_the_scale_that_ends_a_saved_model(tmp_path):
    main = [
        files.feed("x"),
        files.legacy_op("top_k_v2", {"X": "x"}, {"Out": "top", "Indices": "at"}, k=3, axis=-1),
        files.unary("scale", "at", "y"),
        files.legacy_fetch("y"),
    ]
    model = save(tmp_path, {"float32": "x top", "int64": "at y"}, main)
    feeds = [{"x": np.arange(13) % 2}]
    report = paddle2onnx_py.verify(model, convert_to_file(model, tmp_path / "m.onnx"), feeds=feeds)
    assert (report.verdict, report.cause.kind) == ("passed", "tie")


def test_a_backward_slice_that_paddle_3_misreads_is_no_mismatch(tmp_path):
    bounds = {"axes": [0], "starts": [2**31 - 1], "ends": [-(2**31)], "strides": [-1], "infer_flags": [1]}
    attrs = {name: encode_attr(name, "ints", value) for name, value in bounds.items()}
    reverse = files.legacy_op("strided_slice", {"Input": "x"}, {"Out": "y"}, **attrs)
    model = save(tmp_path, {"float32": "x y"}, [files.feed("x"), reverse, files.legacy_fetch("y")])
    assert paddle2onnx_py.verify(model, convert_to_file(model, tmp_path / "m.onnx")).verdict != "mismatch"


def test_paddle_honors_the_bias_and_activation_of_a_plain_convolution(tmp_path):
    window = {name: encode_attr(name, "ints", [size] * 2) for name, size in (("strides", 1), ("paddings", 0))}
    slots, attrs = {"Input": "x", "Filter": "w", "Bias": "b"}, {"fuse_activation": "relu", "use_mkldnn": True}
    conv = files.legacy_op("conv2d", slots, {"Output": "y"}, **attrs, **window)
    tensors = [files.var(name, (1, 2, 3, 3)) for name in "xy"]
    weights = files.var("b", (2,), persistable=True), files.var("w", (2, 2, 1, 1), persistable=True)
    model = save(tmp_path, {}, [*tensors, *weights, files.feed("x"), conv, files.legacy_fetch("y")])
    model.with_suffix(".pdiparams").write_bytes(files.ones(2) + files.ones(2, 2, 1, 1))
    assert paddle2onnx_py.convert(model, tmp_path / "m.onnx", verify=True).report.passed
