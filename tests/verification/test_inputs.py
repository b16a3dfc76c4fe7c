"""The inputs that are generated for a model come from its ops."""

import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.nn import functional as F

import paddle2onnx_py
from paddle2onnx_py.parser import read_program
from paddle2onnx_py.verification.inputs.feeds import PROFILES, FeedGenerator
from paddle2onnx_py.verification.interface import declared_input
from tests.harness import H, M, N, PirFile, W, floats, ints
from tests.verification.planting import MODELS, convert_to_file, saved


def feeds(path, seed=0):
    """One list of arrays for each profile."""
    program = read_program(path)
    inputs = list(map(declared_input, program.main.args))
    generator = FeedGenerator(program, inputs, program.main.results, seed)
    made = (generator.generate(next(generator.find_sizes(each)), each, lambda x: x) for each in PROFILES)
    return [list(feed.values()) for feed in made]


def shapes(path):
    return [[array.shape for array in feed] for feed in feeds(path)]


def passes_at_once(path):
    """Paddle takes the first sizes of every profile."""
    report = paddle2onnx_py.convert(path, verify=True).report
    assert [list(run.inputs.values()) for run in report.runs] == shapes(path)
    return shapes(path)


def test_the_runs_vary_the_batch_and_the_parity(tmp_path):
    first, second, third = (x for (x,) in shapes(saved(tmp_path, paddle.tanh, floats(N, 3, H, W))))
    assert first[0] == 1 < second[0] < third[0]
    assert first[2] % 2 == first[3] % 2 == 1 and second[2] % 2 == second[3] % 2 == 0


def test_the_seed_decides(tmp_path):
    path = saved(tmp_path, paddle.tanh, floats(N, 3))
    assert np.array_equal(feeds(path, 1)[0][0], feeds(path, 1)[0][0])
    assert not np.array_equal(feeds(path, 1)[0][0], feeds(path, 2)[0][0])


@pytest.mark.parametrize(("layer", "axes"), [(nn.Conv1D, [W]), (nn.Conv3D, [M, H, W])])
def test_a_stack_without_padding_gets_enough_length(layer, axes, tmp_path):
    def stack():
        return nn.Sequential(*(layer(1, 1, 3, stride=2, dilation=2) for _ in range(3)))

    path = saved(tmp_path, stack, floats(N, 1, *axes))
    assert all(min(x[2:]) >= 37 for (x,) in passes_at_once(path))


def test_a_pyramid_gets_sizes_that_halve_evenly(tmp_path):
    def pyramid(x):
        return x + F.interpolate(F.avg_pool2d(x, 16), scale_factor=16)

    assert all(
        x[2] % 16 == x[3] % 16 == 0 for (x,) in passes_at_once(saved(tmp_path, pyramid, floats(N, 3, H, W)))
    )


def test_inputs_whose_sizes_are_related(tmp_path):
    def vocoder(noise, frames):
        return noise * paddle.repeat_interleave(frames[:, :, 2:-2], 12, 2)

    for noise, frames in passes_at_once(saved(tmp_path, vocoder, floats(N, 1, H), floats(M, 1, W))):
        assert noise == (frames[0], 1, 12 * (frames[2] - 4))


def test_an_image_and_its_mask_have_one_size(tmp_path):
    path = saved(
        tmp_path, lambda x, mask: paddle.concat([x, mask], 1), floats(N, 3, H, W), floats(M, 1, W, H)
    )
    assert all(x[2:] == mask[2:] for x, mask in passes_at_once(path))


def test_a_mask_covers_the_cache_and_the_new_tokens(tmp_path):
    def step(new, cache, mask):
        return paddle.concat([cache, new], 1).sum(2) + (1 - mask) * -1e4

    path = saved(tmp_path, step, floats(N, H, 4), floats(N, W, 4), floats(N, M))
    for new, cache, mask in feeds(path):
        assert mask.shape == (len(new), new.shape[1] + cache.shape[1]) and set(mask.flat) == {0, 1}


def test_integers_that_are_sizes_fit_the_other_inputs(tmp_path):
    def patches(x, grid):
        return x.reshape([grid[0], grid[1] // 2, 2, 5])

    for x, grid in feeds(saved(tmp_path, patches, floats(N, 5), ints(2))):
        assert len(x) == grid[0] * (grid[1] // 2) * 2 > 0


def test_token_ids_span_their_table_and_include_padding(tmp_path):
    def lookup():
        words, positions = nn.Embedding(30, 2), nn.Embedding(20, 2)
        return lambda ids: words(ids + 2) + positions(paddle.arange(paddle.shape(ids)[1]))

    path = saved(tmp_path, lookup, ints(N, W))
    assert max(length for ((_, length),) in passes_at_once(path)) == 20
    (_, (padded,), _) = feeds(path)
    assert padded.max() == 27 and not padded[-1, -3:].any()


def test_the_edges_of_a_graph_lie_within_its_nodes(tmp_path):
    def aggregate(x, edges):
        return paddle.geometric.send_u_recv(x, edges[:, 0], edges[:, 1])

    for x, edges in feeds(saved(tmp_path, aggregate, floats(N, 4), ints(M, 2))):
        assert 0 <= edges.min() <= edges.max() == len(x) - 1


def test_a_recurrent_layer_gets_lengths_and_a_state_that_fit(tmp_path):
    def recurrent():
        gru = nn.GRU(3, 5, num_layers=3)
        return lambda x, state, lengths: gru(x, state, lengths)[0]

    for x, state, lengths in feeds(saved(tmp_path, recurrent, floats(N, H, 3), floats(W, N, M), ints(N)))[:2]:
        assert state.shape == (3, len(x), 5) and 1 <= lengths.min() <= lengths.max() <= x.shape[1]


def test_lengths_fit_after_they_are_subsampled(tmp_path):
    def subsampled():
        gru = nn.GRU(3, 5)
        return lambda x, lengths: gru(x[:, 3::4], None, ((lengths - 1) // 2 - 1) // 2)[0]

    for x, lengths in feeds(saved(tmp_path, subsampled, floats(N, H, 3), ints(N))):
        steps = ((lengths - 1) // 2 - 1) // 2
        assert 1 <= steps.min() <= steps.max() <= x.shape[1] // 4


def test_weights_fix_the_axes_that_they_meet(tmp_path):
    def distant():
        conv, linear = nn.Conv2D(5, 2, 1), nn.Linear(37, 2)
        return lambda x: linear(paddle.cumsum(conv(x), 3)) + paddle.ones([48, 1])

    assert {x[1:] for (x,) in passes_at_once(saved(tmp_path, distant, floats(N, M, H, W)))} == {(5, 48, 37)}


def test_a_detector_gets_the_size_of_its_image(tmp_path):
    pir, pair = PirFile(), ((-1, 2), "float32")
    inputs = (
        pir.input("im_shape", *pair),
        pir.input("image", (-1, 3, -1, -1)),
        pir.input("scale_factor", *pair),
    )
    for im_shape, image, scale_factor in feeds(pir.save(tmp_path / "model.json", *inputs)):
        assert im_shape.tolist() == [list(image.shape[2:])] * len(image) and scale_factor.min() > 0.5


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (lambda x: paddle.log(x).sum(1), [floats(N, 40)]),
        (paddle.acosh, [floats(N, 40)]),
        (paddle.linalg.cholesky, [floats(N, 4, 4)]),
        (paddle.searchsorted, [floats(9), floats(N)]),
        (lambda x, y: x // y, [ints(N, 9), ints(N, 9)]),
        (paddle.equal, [floats(N, 9), floats(N, 9)]),
    ],
)
def test_values_lie_where_the_ops_are_defined(function, inputs, tmp_path):
    summary = paddle2onnx_py.convert(saved(tmp_path, function, *inputs), verify=True).report.summary
    assert summary.startswith("the outputs match")


def test_sizes_that_the_onnx_file_fixes_are_kept(tmp_path):
    model = MODELS / "pir" / "classifier"
    file = convert_to_file(model, tmp_path / "m.onnx", input_shapes={"image": "1,3,10,12"})
    assert [run.inputs for run in paddle2onnx_py.verify(model, file).runs] == [{"image": (1, 3, 10, 12)}] * 3
    with pytest.raises(
        paddle2onnx_py.UsageError, match=r"has the shape \[1, 3, 10, 12\], not \[1, 3, 8, 8\]"
    ):
        paddle2onnx_py.verify(model, file, input_shapes={"image": "1,3,8,8"})


def test_tensors_at_a_cut_fit_each_other(tmp_path):
    def pyramid(x):
        fine, coarse = paddle.tanh(x), paddle.sin(x[:, :, ::2, ::2])
        return fine + F.interpolate(coarse, scale_factor=2)

    model = saved(tmp_path, pyramid, floats(N, 3, H, W))
    report = paddle2onnx_py.convert(model, inputs=["tanh_0", "sin_0"], verify=True).report
    assert all(run.inputs["tanh_0"][2] == 2 * run.inputs["sin_0"][2] for run in report.runs)
