"""The ops of click-through models."""

from paddle2onnx_py import Helper, Value, mapper
from paddle2onnx_py.helper.idioms import LAST

_NO_SHOWS = 1e-7


@mapper("partial_concat", "partial_sum")
def partial(g: Helper, xs: list[Value], *, start_index: int = 0, length: int = -1) -> Value:
    end = LAST if length < 0 or start_index < 0 == start_index + length else start_index + length
    parts = [g.slice(x, 1, start_index, end) for x in xs]
    return g.Concat(*parts, axis=1) if g.op.type == "partial_concat" else sum(parts[1:], parts[0])


@mapper("cvm")
def cvm(g: Helper, x: Value, unused: Value | None, *, use_cvm: bool = True) -> Value:
    """The first two columns count the shows and the clicks."""
    shows, clicks = (g.Log(g.slice(x, 1, column, column + 1) + 1) for column in range(2))
    return g.Concat(shows, clicks - shows, g.slice(x, 1, 2), axis=1) if use_cvm else g.slice(x, 1, 2)


@mapper("data_norm", ignore=["data_layout", "epsilon", "summary_decay_rate", "sync_stats"])
def data_norm(
    g: Helper,
    gain: Value | None,
    bias: Value | None,
    x: Value,
    count: Value,
    total: Value,
    squares: Value,
    *,
    slot_dim: int = -1,
    enable_scale_and_shift: bool = False,
) -> tuple[Value, Value, Value]:
    means, scales = total / count, g.Sqrt(count / squares)
    y = (x - means) * scales
    if enable_scale_and_shift:
        y = y * gain + bias
        if slot_dim > 0:  # a slot that was never shown stays zero
            shows = g.Gather(x, g.arange(g.dim(x, 1)) / slot_dim * slot_dim, axis=1)
            y = g.Where(g.Less(g.Abs(shows), _NO_SHOWS), 0, y)
    return y, means, scales
