"""Readable names for the dynamic axes of a model's inputs."""

from collections.abc import Sequence

from paddle2onnx_py import dims
from paddle2onnx_py.dims import Shape
from paddle2onnx_py.program import Var

_BY_RANK = {
    2: ["batch", "length"],
    3: ["batch", "length", "features"],
    4: ["batch", "channels", "height", "width"],
    5: ["batch", "channels", "depth", "height", "width"],
}
_CHANNELS_LAST = ["batch", "height", "width", "channels"]


def input_shapes(inputs: Sequence[Var]) -> dict[Var, Shape | None]:
    """One name means one size in ONNX, and Paddle promises none, so no two axes share a name."""
    several = sum(None in (var.shape or ()) for var in inputs) > 1
    taken: set[str] = set()

    def unique(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    return {
        var: None
        if var.shape is None
        else tuple(
            unique(dims.named(f"{var.name}_{role}" if several else role)) if size is None else size
            for size, role in zip(var.shape, _roles(var.shape), strict=True)
        )
        for var in inputs
    }


def _roles(shape: Sequence[int | None]) -> list[str]:
    if len(shape) == 4 and shape[1] is None and shape[3] in (1, 3, 4):
        return _CHANNELS_LAST
    if len(shape) == 3 and shape[1] is not None:
        return ["batch", "channels", "length"]
    return _BY_RANK.get(len(shape)) or [f"dim{axis}" if axis else "batch" for axis in range(len(shape))]
