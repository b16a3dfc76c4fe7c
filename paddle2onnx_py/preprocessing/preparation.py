"""A model's preparation, divided between the graph and its caller."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from paddle2onnx_py.ir.dtypes import FLOAT32, UINT8, Array
from paddle2onnx_py.preprocessing.steps import CenterCrop, Normalize, Pad, Resize, SizeRule, Step, to_bgr


@dataclass(frozen=True)
class Preparation:
    """The graph takes RGB pixels, and does the steps that keep the size."""

    input_name: str
    channel_axis: int  # of Paddle's input
    steps: Sequence[Step]

    @property
    def is_bgr(self) -> bool:
        return to_bgr in self.steps

    def affine(self) -> tuple[Array, Array]:
        """The scale and the shift of each channel, in the network's order."""
        return _compose(self.steps)

    def to_input(self, pixels: Array) -> Array:
        """What Paddle's model takes for these pixels."""
        for step in self.steps:
            pixels = step(pixels) if step is to_bgr or isinstance(step, Normalize) else pixels
        return np.ascontiguousarray(np.moveaxis(pixels, -1, self.channel_axis), FLOAT32)

    def to_pixels(self, x: Array) -> Array:
        """The pixels that come nearest to an input of Paddle's model."""
        scale, shift = self.affine()
        pixels = np.rint((np.moveaxis(x, self.channel_axis, -1) - shift) / scale).clip(0, 255)
        return np.ascontiguousarray(to_bgr(pixels) if self.is_bgr else pixels, UINT8)

    def __str__(self) -> str:
        scale, shift = self.affine()
        formula = f"(pixel - {_format(-shift / scale)}) / {_format(1 / scale)}"
        duties = ", then ".join(self._describe_duties()) or "give it the size that the network expects"
        swap = ", turns them into BGR," if self.is_bgr else ""
        return (
            f"preprocess: the model takes RGB pixels{swap} and computes {formula}\n"
            f"preprocess: you must still decode the image and {duties}"
        )

    def _describe_duties(self) -> Iterator[str]:
        for position, step in enumerate(self.steps):
            if isinstance(step, Resize):
                yield f"resize it {_describe_size(step.size)} with {step.method} interpolation"
            elif isinstance(step, CenterCrop):
                yield f"crop {step.size[1]}x{step.size[0]} pixels from its center"
            elif isinstance(step, Pad):
                scale, shift = _compose(self.steps[:position])
                color = np.rint((np.array(step.fill) - shift) / scale)[:: -1 if self.is_bgr else 1]
                size = _describe_size(step.size)
                yield f"pad it on the right and below {size} with the color {_format(color)}"


def _compose(steps: Sequence[Step]) -> tuple[Array, Array]:
    scale, shift = np.ones(3), np.zeros(3)
    for step in steps:
        if isinstance(step, Normalize):
            scale, shift = scale * step.scale / step.std, (shift * step.scale - step.mean) / step.std
    return scale, shift


def _describe_size(rule: SizeRule) -> str:
    height, width = rule(480, 640)
    if rule(1000, 300) == rule(50, 2000) == (height, width):
        return f"to a width of {width} and a height of {height}"
    return f"by the rule in the side file (640x480 becomes {width}x{height})"


def _format(numbers: Array) -> str:
    return f"[{', '.join(f'{number + 0:.6g}' for number in numbers)}]"
