"""What `preprocess` asks for: which input is the image, and the steps that prepare it."""

from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.ir.dtypes import FLOAT32
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.options import Options
from paddle2onnx_py.preprocessing.preparation import Preparation
from paddle2onnx_py.preprocessing.side_file import find_steps
from paddle2onnx_py.preprocessing.steps import Normalize, Step, to_bgr


def find_preparation(program: Program, options: Options) -> Preparation:
    images = [x for x in program.main.args if x.dtype == FLOAT32 and len(x.shape or ()) == 4]
    layouts = [(x.name, axis) for x in images if (axis := _find_channel_axis(x.shape or ()))]
    if len(layouts) != 1:
        raise UsageError(
            f"--preprocess needs one float32 input that is an image of 3 channels, not {len(layouts)}"
        )
    steps = find_steps(program.path.parent)
    if options.mean or options.std:
        steps = _replace_normalization(steps or [], options)
    elif steps is None:
        raise UsageError(
            f"no side file in {program.path.parent} says how to prepare an image; give --mean and --std"
        )
    if options.bgr and to_bgr not in steps:
        steps = [to_bgr, *steps]
    return Preparation(*layouts[0], steps)


def _find_channel_axis(shape: tuple[int | None, ...]) -> int | None:
    return next(
        (axis for size in (3, None) for axis in (1, 3) if shape[axis] == size and (size or axis == 1)), None
    )


def _replace_normalization(steps: list[Step], options: Options) -> list[Step]:
    """Numbers above 1 are meant for pixels from 0 to 255, and others for pixels from 0 to 1."""
    scale = 1 if max([*options.mean, *options.std]) > 1 else 1 / 255
    others = [step for step in steps if not isinstance(step, Normalize)]
    place = next((i for i, step in enumerate(steps) if isinstance(step, Normalize)), len(steps))
    return [*others[:place], Normalize(scale, options.mean or [0], options.std or [1]), *others[place:]]
