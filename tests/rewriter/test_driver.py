"""What the simplifier does around the rules: it shares nodes, counts uses, and passes on names and types."""

import numpy as np
import pytest

from paddle2onnx_py import passes
from paddle2onnx_py.ir.dtypes import FLOAT32
from paddle2onnx_py.ir.graph import Value
from paddle2onnx_py.ir.weights import ComputedWeight
from paddle2onnx_py.rewriter import Rules, rewrite, simplify
from paddle2onnx_py.rewriter.rules import since
from paddle2onnx_py.rewriter.use_counts import UseCounts
from tests.harness.targets import default_target
from tests.passes.graphs import assert_unchanged, build, op_counts, optimized_ops, weights
from tests.passes.patterns import (
    IMAGE,
    ROWS,
    conv,
    custom,
    declared,
    late,
    runtime,
    typed,
    unread,
)


def apart(array, name=""):
    """A constant that the helper has not seen, as the weights of a program are."""
    return Value(array.dtype, array.shape, array, name=name)


def named(x, name):
    x.name = name
    return x


@pytest.mark.parametrize("names", [("a", ""), ("", "a")])
def test_equal_small_constants_become_one_and_keep_a_name(names):
    graph = build(lambda g, x: [g.Max(x, apart(weights(4), name)) for name in names], ROWS)
    assert graph.outputs[0] is graph.outputs[1]
    assert graph.nodes[0].inputs[1].name == "a"


def test_a_weight_of_one_element_is_read_and_a_longer_one_is_not():
    one = ComputedWeight(FLOAT32, (), lambda: np.ones(()))
    assert op_counts(build(lambda g, x: g.Max(x * g.constant(one), unread(g, 4)), ROWS)) == {"Max": 1}


def test_custom_nodes_stay_apart():
    assert_unchanged(lambda g, x: [custom(g, "Neg", x), custom(g, "Neg", x)], ROWS)


NAMES = {
    "own_name_stays": (lambda g, x: named(-x, "first") * 1, "first"),
    "unnamed_result": (lambda g, x: -x * 1, "last"),
    "large_constant": (lambda g, x: -unread(g, 5000), "last"),
    "small_constant_is_shared": (lambda g, x: late(g, 1.0), ""),
    "unnamed_input": (lambda g, x: named(x, "") * 1, ""),
}


@pytest.mark.parametrize(("function", "name"), NAMES.values(), ids=NAMES)
def test_the_name_of_a_replacement(function, name):
    assert build(lambda g, x: named(function(g, x), "last"), ROWS).outputs[0].name == name


def rename(g, x, shape):
    """A node that the passes replace by `x`, and whose result has another shape declared."""
    return typed(g, "Mul", [x, g.constant(1, x.dtype)], shape)


def partly_known(g):
    return typed(g, "Concat", [rename(g, runtime(g, [1]), None), g.constant([7])], (2,), ("a", 7), axis=0)


SHAPES = {
    "number_for_symbol": (lambda g, x: typed(g, "Tile", [x, late(g, [1, 2])], ("n", "w")), ("n", 8)),
    "rank_for_none": (lambda g, x: -rename(g, x, None), ROWS),
    "symbols_are_kept": (lambda g, x: typed(g, "Neg", [rename(g, x, None)], ("a", "b")), ("a", 4)),
    "numbers_are_kept": (lambda g, x: typed(g, "Neg", [rename(g, x, None)], (2, 5)), (2, 5)),
    "other_rank_is_kept": (lambda g, x: typed(g, "Neg", [rename(g, x, None)], ("a",)), ("a",)),
    "older_value_keeps_its_shape": (lambda g, x: rename(g, x, (3, 4)), ROWS),
    "older_value_gains_a_rank": (lambda g, x: rename(g, declared(g, x), (3, 4)), (3, 4)),
    "new_value_gains_sizes": (lambda g, x: typed(g, "Add", [x * -1, g.constant(1.0)], (3, 4)), (3, 4)),
    "sizes_from_floats": (
        lambda g, x: typed(g, "Resize", [x, None, late(g, [1.0, 2.0])], ("n", "w")),
        ("n", 8),
    ),
    "sizes_from_a_shape": (
        lambda g, x: typed(g, "Expand", [g.constant(1.0), rename(g, g.Shape(x), (2,))], ("a", "b")),
        ("a", 4),
    ),
    "list_keeps_its_item_shape": (
        lambda g, x: g.append(
            "SequenceConstruct", [rename(g, x, None)], [Value(FLOAT32, ("a", "b"), is_sequence=True)]
        )[0],
        ("a", "b"),
    ),
    "nothing_follows_from_the_same_entries": (lambda g, x: typed(g, "Neg", [partly_known(g)], None), None),
    "nothing_is_inferred_unasked": (lambda g, x: g.Abs(declared(g, declared(g, x, ROWS) * 1)), None),
    "nothing_follows_from_the_same_shape": (
        lambda g, x: declared(g, typed(g, "Add", [x, late(g, 2.0)], ROWS)),
        None,
    ),
}


@pytest.mark.parametrize(("function", "shape"), SHAPES.values(), ids=SHAPES)
def test_the_shape_after_a_replacement(function, shape):
    assert build(function, ROWS).outputs[0].shape == shape


def test_a_node_that_turns_out_to_be_needless_is_dropped():
    assert optimized_ops(lambda g, x: -g.Pad(x, late(g, [0] * 4)), ROWS) == {"Neg": 1}


def test_sizes_that_turn_out_to_be_known_are_constants():
    def function(g, x):
        shape = g.Shape(rename(g, x, ("a", "b")))
        return [g.Gather(shape, 1), g.Gather(shape, [1]), g.Gather(shape, [0])]

    graph = build(function, ROWS)
    assert [(x.is_constant, x.shape) for x in graph.outputs] == [(True, ()), (True, (1,)), (False, (1,))]


def test_unknown_entries_of_a_vector_are_filled_in():
    def function(g, x):
        vector = g.Concat(runtime(g, [1]), late(g, [7]), g.constant([1]), axis=0)
        return g.Expand(x, rename(g, vector, (3,)))

    assert build(function, (1,)).outputs[0].shape[1:] == (7, 1)


def test_floats_hold_no_sizes():
    graph = build(lambda g, x: g.cast(rename(g, g.Shape(x), None), FLOAT32), ROWS)
    assert graph.outputs[0].shape_values is None


def test_a_rule_may_return_the_node_itself():
    rules, is_sole = Rules(), []
    rules.on("Neg")(lambda g, node, x: node.outputs)
    rules.on("Abs")(lambda g, node, x: is_sole.append(g.has_one_use(x)))
    simplify(build(lambda g, x: [y := -x, g.Abs(y)], ROWS, optimize=False), rules)
    assert is_sole == [False]


def test_each_output_of_a_node_is_typed_anew():
    graph = build(lambda g, x: g.emit_many("Split", 2, x, late(g, [1, 3]), axis=1), ROWS)
    assert [x.shape[1] for x in graph.outputs] == [1, 3]


def test_rules_that_undo_each_other_come_to_an_end():
    rules = Rules()
    rules.on("Neg")(lambda g, node, x: g.append("Neg", [x], [Value(x.dtype, x.shape)]))
    graph = build(lambda g, x: -x, ROWS, optimize=False)
    simplify(graph, rules)
    assert op_counts(graph) == {"Neg": 1}


def test_uses_are_counted_only_for_nodes_that_are_still_needed():
    def function(g, x):
        return [*g.emit_many("Split", 2, g.Clip(y := g.Abs(x), None, 1), [1, 3], axis=1), y]

    graph = build(function, ROWS, optimize=False)
    readers, (first, second, shared), (x,) = UseCounts(graph), graph.outputs, graph.inputs
    readers.move(first, x)
    assert (readers.counts[shared], readers.counts[x]) == (2, 2)
    readers.move(second, x)
    readers.move(first, shared)  # which has no uses left to move
    assert (readers.counts[shared], readers.counts[x]) == (1, 3)


def test_a_value_that_a_branch_gives_is_in_use():
    def function(g, x):
        y = conv(g, x)
        return [y * 2, *g.branch(runtime(g, True), lambda: [y], lambda: [x])]

    assert_unchanged(function, IMAGE)


def test_a_graph_without_sizes_or_equal_weights_is_walked_once(monkeypatch):
    walks = []
    monkeypatch.setattr(passes, "simplify", lambda graph, rules, target: walks.append(rules))
    build(lambda g, x: g.Max(x, weights(5000, 1, 4)), ROWS)
    assert len(walks) == 1


@pytest.mark.parametrize(("opset", "left"), [(12, "Abs"), (13, "Neg")])
def test_a_rule_applies_from_its_opset(opset, left):
    rules, graph = Rules(), build(lambda g, x: g.Abs(x), ROWS, optimize=False)
    rules.replaces("Abs", when=since(13))(lambda g, x: g.Neg(x))
    assert rewrite(graph, rules, default_target(opset)) == (left == "Neg")
    assert op_counts(graph) == {left: 1}
