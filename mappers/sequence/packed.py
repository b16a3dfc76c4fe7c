"""Between the rows of packed sequences and a padded batch."""

from paddle2onnx_py import Helper, UnsupportedError, Value
from paddle2onnx_py.helper.lod import find_lod, row_starts
from paddle2onnx_py.helper.selection import flatten_leading, where_true
from paddle2onnx_py.helper.sizes import align_to_axis


class Packed:
    """The layout of a batch of sequences. Its tables have the shape [sequence, step]."""

    def __init__(self, g: Helper, lengths: Value | None, x: Value | None = None) -> None:
        """A detector's op may have recorded the lengths with `x`."""
        if not (lengths := lengths or (x and find_lod(g, x))):
            raise UnsupportedError("no LoD says which rows of its operand belong to which sequence")
        self._g, self.lengths = g, lengths
        self.steps = g.arange(g.Max(g.ReduceMax(lengths, keepdims=1), 1))
        self.is_real = g.Less(self.steps, g.Unsqueeze(lengths, [1]))
        self.starts = row_starts(g, lengths)
        self._cells = where_true(g, self.is_real)

    @property
    def owners(self) -> Value:
        """The sequence of each row."""
        return self._cells / self._g.dim(self.steps, 0)

    @property
    def positions(self) -> Value:
        """The step of each row in its sequence."""
        return self._g.Mod(self._cells, self._g.dim(self.steps, 0))

    def pad(self, x: Value, fill: Value | float = 0, steps: Value | None = None) -> Value:
        """[sequence, step, ...]. `steps` chooses others than those of the longest sequence."""
        g, steps = self._g, steps or self.steps
        is_real = g.Less(steps, g.Unsqueeze(self.lengths, [1]))
        return self._read(x, g.Where(is_real, g.Unsqueeze(self.starts, [1]) + steps, -1), fill)

    def unpad(self, padded: Value) -> Value:
        return self._g.Gather(flatten_leading(self._g, padded, padded.rank - 2), self._cells)

    def reverse(self, x: Value) -> Value:
        g, owners = self._g, self.owners
        return g.Gather(x, g.Gather(self.starts + self.lengths - 1, owners) - self.positions)

    def neighbors(self, x: Value, offsets: range, fill: float = 0) -> Value:
        """[row, offset, ...]: the rows near each one, with `fill` beyond the ends of its sequence."""
        g, owners = self._g, self.owners
        steps = g.Unsqueeze(self.positions, [1]) + g.vector(list(offsets))
        length, start = (g.Unsqueeze(g.Gather(part, owners), [1]) for part in (self.lengths, self.starts))
        return self._read(
            x, g.Where(g.And(g.Less(-1, steps), g.Less(steps, length)), start + steps, -1), fill
        )

    def per_sequence(self, vector: Value, like: Value) -> Value:
        return align_to_axis(self._g, vector, 0, like.rank)

    def _read(self, x: Value, rows: Value, fill: Value | float) -> Value:
        """The row -1 holds the fill."""
        g = self._g
        filler = g.Expand(fill if isinstance(fill, Value) else g.constant(fill, x.dtype), [1, g.dims(x, 1)])
        return g.Gather(g.Concat(x, filler, axis=0), rows)
