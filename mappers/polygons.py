"""Rotated boxes and other simple polygons, each a row of x, y, x, y and so on."""

from paddle2onnx_py.graph import Value
from paddle2onnx_py.helper import Helper

_NOISE = 1e-6  # what rounding can leave of the overlap of polygons that are apart


def is_polygon(boxes: Value) -> bool:
    return boxes.dims[-1] in (8, 16, 24, 32)


def bounds(g: Helper, polygons: Value) -> list[Value]:
    """Left, top, right and bottom, each without the last axis."""
    axes = [g.slice(polygons, -1, first, step=2) for first in (0, 1)]
    last = [polygons.rank - 1]
    return [extreme(values, last, keepdims=0) for extreme in (g.ReduceMin, g.ReduceMax) for values in axes]


def polygon_overlap(g: Helper, a: Value, b: Value) -> Value:
    """Intersection over union of each row of `a` with the same row of `b`.

    A polygon is the signed sum of the strips under its edges. Summed over all pairs of edges, the strips'
    intersections come to half the signed sum of the areas between the two edges. So nothing is clipped,
    and edges that touch or coincide need no special care.
    """
    first, second = _Edges(g, g.Unsqueeze(a, [2]), axis=1), _Edges(g, g.Unsqueeze(b, [1]), axis=2)
    left, right = g.Max(first.left, second.left), g.Min(first.right, second.right)
    gap, other_gap = (first.height(x) - second.height(x) for x in (left, right))
    total = g.Abs(gap) + g.Abs(other_gap)
    # Edges that cross enclose two triangles, which are smaller than the trapezium.
    twice_mean = total - 2 * g.Relu(-gap * other_gap) / g.Where(g.Greater(total, 0), total, 1)
    shared = _size(g, g.Sign(first.run) * g.Sign(second.run) * g.Relu(right - left) * twice_mean) / 4
    ratio = shared / (first.area() + second.area() - shared)
    return g.Where(g.Greater(ratio, _NOISE), ratio, 0)


class _Edges:
    def __init__(self, g: Helper, polygons: Value, axis: int) -> None:
        self.g = g
        count = int(polygons.dims[axis])
        self.x, self.y, end_x, end_y = (
            g.Gather(polygons, [(i + shift) % count for i in range(0, count, 2)], axis=axis)
            for shift in range(4)
        )
        self.left, self.right = g.Min(self.x, end_x), g.Max(self.x, end_x)
        self.run, self.rise = end_x - self.x, end_y - self.y

    def height(self, x: Value) -> Value:
        """Of each edge at `x`, or at its nearer end."""
        g = self.g
        share = (x - self.x) / g.Where(g.Equal(self.run, 0), 1, self.run)
        return self.y + g.Clip(share, 0, 1) * self.rise

    def area(self) -> Value:
        return _size(self.g, self.run * (self.y + self.rise * 0.5))


def _size(g: Helper, signed_parts: Value) -> Value:
    return g.Abs(g.ReduceSum(signed_parts, [1, 2], keepdims=0))
