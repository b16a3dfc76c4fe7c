"""The op that sets a LoD."""

from paddle2onnx_py import Helper, Value, mapper
from paddle2onnx_py.helper.lod import find_lod, with_row_count
from paddle2onnx_py.ir import dims


@mapper("lod_reset", ignore=["target_lod"], only={"append": False})
def lod_reset(g: Helper, x: Value, y: Value | None) -> Value:
    """A LoD that is given as numbers becomes unknown, so that an op which needs it is refused."""
    rows = y.dims[0] if y is not None and find_lod(g, y) else dims.fresh()
    return x if rows == x.dims[0] else with_row_count(g, x, rows)
