"""Models whose outputs are first and second derivatives."""

import paddle
import paddle.nn.functional as F
from paddle import geometric

from tests.harness import N, array, case, floats, ints, table


def derivatives(function, order):
    """The result is squared, so that each gradient depends on the inputs."""

    def model(*inputs):
        variables = [x for x in inputs if x.is_floating_point()]
        for x in variables:
            x.stop_gradient = False
        results = [function(*inputs)]
        for _ in range(order):
            results = paddle.static.gradients([sum((y * y).sum() for y in results)], variables)
        return results

    return model


def first(name, function, *inputs, legacy=True, **options):
    return case(name, derivatives(function, 1), *inputs, legacy=legacy, tolerance=1e-4, **options)


def second(name, function, *inputs, legacy=True, **options):
    return case(f"{name}_twice", derivatives(function, 2), *inputs, legacy=legacy, tolerance=1e-4, **options)


def unary(name):
    return lambda x: (getattr(F, name, None) or getattr(paddle, name))(x)


X, ROW, POSITIVE, SMALL = floats(N, 4), floats(4), floats(N, 4, low=0.3), floats(N, 4, low=-0.8, high=0.8)
TIES = array([[1.0, 3, 3], [2, 2, 0]])
EDGES = ints(6, high=2), ints(6, high=2)
ANYWHERE = """abs asinh atan celu cos cosh elu erf exp expm1 gelu hardsigmoid hardswish hardtanh leaky_relu
    log_sigmoid log_softmax mish relu relu6 selu sigmoid silu sin sinh softmax softplus softsign square swish
    tanh tanhshrink"""
SMOOTH = "abs celu cos elu leaky_relu relu sigmoid sin softplus square tanh"
BINARY = {name: getattr(paddle, name) for name in ("add", "subtract", "multiply", "divide")}

CASES = [
    *(first(name, unary(name), floats(N, 4, low=-4, high=4)) for name in ANYWHERE.split()),
    *(first(name, unary(name), SMALL) for name in ("acos", "asin", "atanh", "log1p", "tan")),
    *(first(name, unary(name), POSITIVE) for name in ("log", "log10", "log2", "reciprocal", "rsqrt", "sqrt")),
    *(second(name, unary(name), X) for name in SMOOTH.split()),
    *(second(name, unary(name), POSITIVE) for name in ("log", "rsqrt", "sqrt")),
    *(first(name, function, X, floats(4, low=0.5)) for name, function in BINARY.items()),
    *(second(name, function, floats(N, 1), floats(4, low=0.5)) for name, function in BINARY.items()),
    first("acosh", paddle.acosh, floats(N, low=1.2, high=3)),
    first("gelu_tanh", lambda x: F.gelu(x, approximate=True), X),
    first("softplus_beta", lambda x: F.softplus(x, 2, 1), X),
    first("clip", lambda x: x.clip(-1, 0.5), X),
    first("pow", lambda x: paddle.pow(x, 3), X),
    second("pow", lambda x: paddle.pow(x, 3), X),
    first("pow_of_tensors", paddle.pow, POSITIVE, ROW),
    first("atan2", paddle.atan2, X, X),
    first("maximum", paddle.maximum, TIES, array([1.0, 4, 0])),
    first("minimum", paddle.minimum, TIES, array([1.0, 4, 0])),
    first("where", lambda x, y: paddle.where(x > 0, x, y), X, X),
    first("matmul", paddle.matmul, floats(N, 2, 4), floats(4, 3)),
    first("matmul_transposed", lambda x, y: paddle.matmul(x, y, True, True), floats(4, 2), floats(N, 3, 4)),
    first("matmul_vectors", lambda x, y, z: paddle.matmul(x, y) @ z, ROW, floats(N, 4, 3), floats(3)),
    second("matmul", lambda x, y: paddle.matmul(x, y, transpose_y=True), X, floats(3, 4)),
    first("bmm", paddle.bmm, floats(N, 2, 4), floats(N, 4, 3)),
    first("dot", paddle.dot, X, X),
    first("sum", lambda x: x.sum(1) + x.sum(), X),
    second("sum", lambda x: x.tanh().sum(-1, keepdim=True), X),
    first("mean", lambda x: x.mean(0) + x.mean(), X),
    *(first(name, lambda x, name=name: getattr(paddle, name)(x, 1), TIES) for name in ("max", "min", "amax")),
    first("prod", lambda x: x.prod(1), X),
    first("logsumexp", lambda x: x.logsumexp(0), X),
    first("norm", lambda x: x.norm(2, 1) + x.norm(3, -1), X),
    first("cumsum", lambda x: x.cumsum(1), X),
    first("layer_norm", lambda x, scale, bias: F.layer_norm(x, 4, scale, bias), X, ROW, ROW),
    first(
        "reshape",
        lambda x: x.reshape([3, 2, 2]).unsqueeze(1).transpose([3, 0, 1, 2]).squeeze(2).flatten(1),
        floats(3, 4),
        clip_extra=False,
    ),
    second("reshape", lambda x: x.reshape([-1, 2, 2]).transpose([2, 0, 1]).sin(), X),
    first("concat", lambda x, y: paddle.concat([x, y.sin(), x], 1), X, floats(N, 2)),
    second("concat", lambda x, y: paddle.concat([x, y], 1)[:, 1:5].sin(), X, floats(N, 2)),
    first("split", lambda x: paddle.multiply(*x.split(2, 1)), X),
    first("stack", lambda x, y: paddle.stack([x, y], 1).cumsum(1), X, X),
    first("unstack", lambda x: paddle.multiply(*x.unstack(1)), floats(N, 2)),
    first("slice", lambda x: x[1:, 1:3] * x[0, 2], X),
    first("strided_slice", lambda x: x[:, ::2], X),
    first("expand", lambda x: x.expand([3, 4]).cumsum(0), ROW),
    first("tile", lambda x: x.tile([2, 2]).cumsum(1), X),
    first("roll", lambda x: x.roll(1, 1).cumsum(1), X),
    first("flip", lambda x: x.flip(1).cumsum(1), X),
    first("pad", lambda x: F.pad(x, [1, 0, 2, 1]).cumsum(1), X),
    first("cast", lambda x: x.astype("float64").sin(), X),
    first("gather", lambda x, i: x.gather(i, 1), X, ints(6, high=4), legacy=False),  # 2.6 is wrong
    first("gather_rows", paddle.gather, X, ints(6, high=2)),
    first("gather_nd", paddle.gather_nd, X, ints(5, 2, high=2)),
    first("index_select", paddle.index_select, X, ints(5, high=2)),
    first("take_along_axis", lambda x, i: x.take_along_axis(i, 1), floats(2, 4), ints(2, 5, high=4)),
    first("embedding", lambda w, i: F.embedding(i, w, padding_idx=1), floats(4, 3), ints(N, 3, high=4)),
    first("scatter", lambda x, i, y: paddle.scatter(x, i, y), X, array([1]), floats(1, 4)),
    first("scatter_nd_add", paddle.scatter_nd_add, X, ints(5, 1, high=2), floats(5, 4)),
    first("index_add", lambda x, i, y: paddle.index_add(x, i, 0, y), X, ints(5, high=2), floats(5, 4)),
    *(
        first(name, lambda x, i, name=name: getattr(geometric, name)(x, i), floats(4, 3), array([0, 0, 1, 1]))
        for name in ("segment_sum", "segment_mean", "segment_max")
    ),
    first("send_u_recv", lambda x, i, j: geometric.send_u_recv(x, i, j, "mean"), X, *EDGES),
    first(
        "send_ue_recv", lambda x, e, i, j: geometric.send_ue_recv(x, e, i, j, "mul"), X, floats(6, 1), *EDGES
    ),
    first("send_uv", lambda x, y, i, j: geometric.send_uv(x, y, i, j, "mul"), X, X, *EDGES),
]
test_cases = table(CASES)
