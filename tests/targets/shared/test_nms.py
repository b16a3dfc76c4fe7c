"""Non-maximum suppression on fixed shapes, against the standard decompositions."""

import numpy as np
import onnx
import pytest

from paddle2onnx_py.composites.greedy_nms import GreedyNms, greedy_nms
from paddle2onnx_py.composites.nms import matrix_nms, multiclass_nms
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.graph import Graph, Model, Value
from paddle2onnx_py.lowering import lower
from paddle2onnx_py.onnx_io import writer
from paddle2onnx_py.rewriter import remove_dead_code
from paddle2onnx_py.targets._shared.loop_structure import explain_varying_shape
from paddle2onnx_py.targets._shared.nms import COMPOSITES
from paddle2onnx_py.targets._shared.nms.candidates import BLOCK
from tests.harness import assert_same, run_onnx
from tests.harness.targets import default_target
from tests.lowering.test_opsets import feed

AVOIDED = {"Compress", "If", "NonMaxSuppression", "NonZero", "SequenceEmpty", "Unique"}
CLASSES = 3


def build(function, inputs, opset=17):
    """The model of `function(g, *inputs)`, for pairs of a dtype and a shape."""
    values = [Value(np.dtype(dtype), shape, name=f"x{i}") for i, (dtype, shape) in enumerate(inputs)]
    with Helper() as g:
        results = function(g, *values)
    graph = Graph(values, g.nodes, list(results) if isinstance(results, tuple) else [results])
    lower(graph, default_target(opset))
    remove_dead_code(graph)
    model = writer.to_proto(Model(graph, [f"y{i}" for i in range(len(graph.outputs))], opset))
    return model, list(graph.walk())


def check(composite, call, inputs, samples, opset=17):
    """`call(emit, g, *inputs)` gives the same with both forms. A NaN score counts as the lowest."""
    ours, nodes = build(lambda g, *xs: call(COMPOSITES[composite], g, *xs), inputs, opset)
    theirs, _ = build(lambda g, *xs: call(composite.decomposition, g, *xs), inputs)
    assert not {node.op_type for node in nodes} & AVOIDED
    assert not any(explain_varying_shape(node) for node in nodes if node.op_type == "Loop")
    without_nan = [[b, np.where(np.isnan(s), -np.inf, s), *rest] for b, s, *rest in samples]
    results = zip(run_onnx(ours, *map(feed, samples)), run_onnx(theirs, *map(feed, without_nan)), strict=True)
    for sample, (got, wanted) in enumerate(results):
        for output, pair in enumerate(zip(got, wanted, strict=True)):
            assert_same(*pair, 1e-6, f"sample {sample}, output {output}")
    return ours


def draw_boxes(random, *shape, reach=40, low=2, high=12):
    corners = random.uniform(0, reach, (*shape, 2))
    return np.concatenate([corners, corners + random.uniform(low, high, (*shape, 2))], -1).astype("float32")


def chain(count):
    """Each box overlaps only its neighbours, and is better than the next: every sweep settles just one."""
    boxes = np.arange(count, dtype="float32")[:, None] * [3, 0, 3, 0] + [0, 0, 8, 8]
    scores = np.zeros((1, CLASSES, count), "float32")
    scores[0, 1] = np.linspace(1, 0.5, count)
    return [boxes[None].astype("float32"), scores]


def shared_samples(seed=0):
    random = np.random.default_rng(seed)

    def sample(images, count, **sizes):
        scores = random.random((images, CLASSES, count), "float32")
        return [draw_boxes(random, images, count, **sizes), scores]

    ties, with_nan, one_empty = sample(2, 150), sample(2, 60), sample(3, 50)
    degenerate = sample(2, 90, reach=5, low=-2, high=4)
    ties[1], degenerate[0] = (ties[1] * 4).round() / 4, degenerate[0].round()
    with_nan[1][random.random(with_nan[1].shape) < 0.2] = np.nan
    one_empty[1][1] = 0
    nothing = [one_empty[0], one_empty[1] * 0]
    crowded = sample(2, 3 * BLOCK, reach=6)
    return [sample(1, 1), sample(2, 0), crowded, ties, degenerate, with_nan, one_empty, nothing, chain(200)]


def region_samples():
    random = np.random.default_rng(1)
    return [
        [
            draw_boxes(random, sum(counts), CLASSES, reach=20, low=-1),
            random.random((sum(counts), CLASSES), "float32"),
            np.array(counts),
        ]
        for counts in ([7], [150, 0, 40], [0, 0])
    ]


SHARED = [("float32", ("n", "m", 4)), ("float32", ("n", CLASSES, "m"))]
REGIONS = [("float32", ("r", CLASSES, 4)), ("float32", ("r", CLASSES)), ("int64", ("n",))]
SETTINGS = {
    "no_limits": {},
    "keep_top_k": {"limit": 40},
    "large_keep_top_k": {"limit": 5000},
    "keep_none": {"limit": 0},
    "nms_top_k": {"top_k": 20},
    "both_limits": {"top_k": BLOCK + 9, "limit": 70, "background": 1},
    "no_candidates": {"top_k": 0, "limit": 5},
    "inclusive": {"inclusive": True, "limit": 200, "background": 0},
    "adaptive": {"iou_threshold": 0.9, "eta": 0.95, "limit": 150},
    "no_overlap": {"iou_threshold": 0.0, "limit": 30},
}


def multiclass(top_k=-1, background=-1, **changes):
    greedy = GreedyNms(**{"iou_threshold": 0.3, "score_threshold": 0.2} | changes)
    return lambda emit, g, boxes, scores, counts=None: emit(
        g, boxes, scores, counts, greedy, nms_top_k=top_k, background_label=background
    )


def matrix(**changes):
    attrs = {"score_threshold": 0.2, "post_threshold": 0.15, "nms_top_k": -1, "keep_top_k": -1}
    attrs |= {"gaussian_sigma": None, "background_label": -1, "inclusive": False} | changes
    return lambda emit, g, boxes, scores: emit(g, boxes, scores, **attrs)


@pytest.mark.parametrize("name", SETTINGS)
def test_multiclass_nms(name):
    check(multiclass_nms, multiclass(**SETTINGS[name]), SHARED, shared_samples())


@pytest.mark.parametrize("name", ["no_limits", "keep_top_k", "nms_top_k", "both_limits", "adaptive"])
def test_multiclass_nms_with_a_box_for_each_class(name):
    check(multiclass_nms, multiclass(**SETTINGS[name]), REGIONS, region_samples())


@pytest.mark.parametrize(("corners", "limit"), [(4, -1), (4, 30), (8, 9)])
def test_multiclass_nms_of_polygons(corners, limit):
    """The corners are in any order, so many edges cross."""
    random = np.random.default_rng(3)

    def sample(images, count):
        points = random.uniform(0, 20, (images, count, 1, 2)) + random.uniform(
            0, 9, (images, count, corners, 2)
        )
        scores = random.random((images, CLASSES, count), "float32")
        return [points.reshape(images, count, 2 * corners).astype("float32"), scores]

    inputs = [("float32", ("n", "m", 2 * corners)), SHARED[1]]
    samples = [sample(2, 60 if corners == 4 else 9), sample(1, 0)]
    check(multiclass_nms, multiclass(iou_threshold=0.1, limit=limit), inputs, samples)


@pytest.mark.parametrize(
    "settings", [{}, {"limit": 9}, {"iou_threshold": 0.8, "eta": 0.9, "inclusive": True}]
)
def test_greedy_nms(settings):
    nms = GreedyNms(**{"iou_threshold": 0.3} | settings)
    check(greedy_nms, lambda emit, g, boxes, scores: emit(g, boxes, scores, nms), SHARED, shared_samples())


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"keep_top_k": 0},
        {"keep_top_k": 5000},
        {"keep_top_k": 25, "post_threshold": 0.4},
        {"keep_top_k": 60, "nms_top_k": BLOCK + 9, "background_label": 1},
        {"keep_top_k": 300, "nms_top_k": 7, "gaussian_sigma": 2.0, "inclusive": True},
    ],
)
def test_matrix_nms(settings):
    check(matrix_nms, matrix(**settings), SHARED, shared_samples())


def test_matrix_nms_visits_every_negative_score():
    samples = [[boxes, scores - 1] for boxes, scores in shared_samples()]
    check(matrix_nms, matrix(score_threshold=-2.0, post_threshold=-0.5, keep_top_k=9), SHARED, samples)


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("count", [0, 5, 200])
@pytest.mark.parametrize(
    ("composite", "call"), [(multiclass_nms, multiclass(50, limit=20)), (matrix_nms, matrix(keep_top_k=20))]
)
def test_static_inputs_leave_only_the_results_dynamic(composite, call, count, opset):
    random = np.random.default_rng(2)
    sample = [draw_boxes(random, 2, count), random.random((2, CLASSES, count), "float32")]
    model = check(composite, call, [(x.dtype, x.shape) for x in sample], [sample], opset)
    graph = onnx.shape_inference.infer_shapes(model).graph
    (loop,) = (node for node in graph.node if node.op_type == "Loop")
    body = loop.attribute[0].g
    for value in [*body.input, *body.output]:
        assert all(size.HasField("dim_value") for size in value.type.tensor_type.shape.dim)
    last = {output: node.op_type for node in graph.node for output in node.output}
    assert (last["y0"], last["y1"]) == ("Slice", "Slice")
