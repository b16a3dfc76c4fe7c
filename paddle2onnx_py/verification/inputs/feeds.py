"""Generate a model's inputs, with sizes and indices that its ops accept."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from paddle2onnx_py.canonicalize import canonicalize
from paddle2onnx_py.edits.axis_names import name_dynamic_axes
from paddle2onnx_py.errors import UnsupportedError, UsageError, without_warnings
from paddle2onnx_py.ir.dtypes import BOOL, Array, is_float
from paddle2onnx_py.ir.graph import Graph, Value
from paddle2onnx_py.ir.program import Program, Var, substitute
from paddle2onnx_py.rewriter import remove_dead_code
from paddle2onnx_py.translate import translate
from paddle2onnx_py.verification.inputs.domains import BINARY, Domain, infer_domains
from paddle2onnx_py.verification.inputs.propagation import Propagation
from paddle2onnx_py.verification.inputs.sizes import Assignment, SizeSolver, Variable
from paddle2onnx_py.verification.interface import Input

Feed: TypeAlias = dict[Var, Array]
Transform: TypeAlias = Callable[[Array], Array]

_MAX_VALUES = 1 << 28  # of one input
_MAX_ELEMENTS = 1 << 26  # of all tensors, above which a run gets smaller sizes if it can
_SMALL_INTEGERS = 4  # the largest value, where nothing limits it


class Profile(NamedTuple):
    """What one run asks for. `sizes` are for inputs with one, two or more dynamic axes after the first."""

    batch: int
    sizes: tuple[tuple[int], tuple[int, int], tuple[int, int, int]]
    integer: int  # for an integer input that decides a shape
    magnitude: float
    least_batch: int = 1  # for a large model
    has_padding: bool = False  # rows end in zeros, or in the lowest index
    rows: int = 0  # replaces the batch if all inputs are tables, such as the nodes and edges of a graph

    def scaled(self, factor: float) -> "Profile":
        sizes = tuple(tuple(max(round(size * factor), 1) for size in row) for row in self.sizes)
        return self._replace(sizes=sizes)  # type: ignore[arg-type]


# After halving, 65 stays odd if sizes round up, and 95 stays odd if they round down.
PROFILES = [
    Profile(1, ((13,), (65, 95), (9, 17, 15)), integer=2, magnitude=1),
    Profile(2, ((24,), (96, 64), (8, 16, 24)), integer=4, magnitude=25, least_batch=2, has_padding=True),
    Profile(5, ((150,), (38, 50), (6, 10, 14)), integer=3, magnitude=0.02, rows=37),
]


class FeedGenerator:
    def __init__(self, program: Program, inputs: Sequence[Input], results: list[Var], seed: int) -> None:
        self._inputs, self._random = inputs, np.random.default_rng(seed)
        self._solver = SizeSolver(_translate_between(program, inputs, results))

    def find_sizes(self, profile: Profile) -> Iterator[Propagation]:
        """The best sizes first. The others are for the constraints that only Paddle knows."""
        wanted, variables = self._want(profile), self._solver.variables
        yield (first := self._solve_within_budget(profile))
        seen = {self._key(first)}
        same = dict.fromkeys(wanted, profile.integer + 2) | {
            name: 1 for name in wanted if variables[name].axis is None
        }
        single = self._want(profile._replace(batch=1, integer=1))
        rounded = [
            {name: -(-size // step) * step if size > 4 else size for name, size in single.items()}
            for step in (32, 224)
        ]
        for sizes in (single, same, *rounded):
            if (key := self._key(found := self._solver.solve(sizes))) not in seen:
                seen.add(key)
                yield found

    def generate(self, sized: Propagation, profile: Profile, transform: Transform) -> Feed:
        """Each call gives new values. `transform` makes the floats from normal noise."""
        domains = infer_domains(sized.nodes)
        shapes = [tuple(map(int, value.dims)) for value in sized.inputs]
        frame = next((shape[2:] for shape in shapes if len(shape) == 4), None)
        feed = {}
        for x, value, shape in zip(self._inputs, sized.inputs, shapes, strict=True):
            if math.prod(shape) > _MAX_VALUES:
                raise UsageError(f"the input {x.var.name}{list(shape)} is too large to generate; use --feed")
            if value.is_constant:
                array = value.array()
            elif frame and (geometry := self._describe_image(x.var.name, shape, frame)) is not None:
                array = geometry
            elif is_float(x.dtype) and value not in domains:
                array = transform(self._noise(shape, profile))
            else:
                widest = Domain(0, 255) if x.dtype.kind == "u" else Domain()
                array = self._integers(
                    shape, BINARY if x.dtype == BOOL else domains.get(value, widest), profile
                )
            feed[x.var] = np.asarray(array).astype(x.dtype)
        return feed

    def _want(self, profile: Profile) -> Assignment:
        def choose(variable: Variable) -> int:
            if not variable.axis:
                return (
                    profile.integer + variable.order % 2 * (profile.integer // 2)
                    if variable.axis is None
                    else profile.batch
                )
            row = profile.sizes[min(variable.inner_axes, 3) - 1]
            return row[variable.order % len(row)]

        return {name: choose(variable) for name, variable in self._solver.variables.items()}

    def _solve_within_budget(self, profile: Profile) -> Propagation:
        fewer = profile._replace(batch=profile.least_batch)
        choices = [profile, fewer, fewer.scaled(0.5), fewer.scaled(0.25)]
        if profile.rows and all(map(_is_table, self._inputs)):
            choices.insert(0, profile._replace(batch=profile.rows))
        best = self._solver.solve(self._want(choices[0]))
        for smaller in choices[1:]:
            if best.count_elements() > _MAX_ELEMENTS:
                best = min(best, self._solver.solve(self._want(smaller)), key=Propagation.count_elements)
        return best

    @staticmethod
    def _key(sized: Propagation) -> tuple[object, ...]:
        return tuple((x.shape, x.is_constant and x.array().tobytes()) for x in sized.inputs)

    def _describe_image(self, name: str, shape: tuple[int, ...], frame: tuple[int, ...]) -> Array | None:
        """PaddleDetection gives its models the size of the image under these names."""
        if name == "scale_factor":
            return self._random.uniform(0.7, 1.5, shape)
        if name in ("im_shape", "im_size", "im_info") and shape[-1:] in ((2,), (3,)):
            return np.broadcast_to([*frame, 1][: shape[-1]], shape)
        return None

    def _noise(self, shape: tuple[int, ...], profile: Profile) -> Array:
        """An image also gets patches, since a network's first layers average fine noise away."""
        noise = self._random.standard_normal(shape, np.float32)
        if len(shape) == 4 and min(shape[2:]) >= 16:
            patches = self._random.standard_normal(
                (shape[0], 1, shape[2] // 6 + 1, shape[3] // 6 + 1), np.float32
            )
            noise = (noise + patches.repeat(6, 2).repeat(6, 3)[..., : shape[2], : shape[3]]) * 0.7
        return _pad(noise, 0) if profile.has_padding else noise

    def _integers(self, shape: tuple[int, ...], domain: Domain, profile: Profile) -> Array:
        """The first element is the highest. So a mask keeps its first position, and one sequence is full."""
        low, high = domain if domain.is_bounded else (domain.low, domain.low + _SMALL_INTEGERS)
        array = np.asarray(self._random.integers(low, high + 1, shape))
        if domain == BINARY and len(shape) > 1:
            array |= self._random.integers(0, 2, shape)
            array[..., :1] = 1
        elif array.size > 1 or not domain.is_bounded:
            array.flat[:1] = high if array.size > 1 else low + profile.integer - 1
        return _pad(array, low) if profile.has_padding else array


def _is_table(x: Input) -> bool:
    return len(x.shape) <= 2 and all(isinstance(size, int) for size in x.shape[1:])


def _pad(array: Array, fill: int) -> Array:
    if array.ndim and array.shape[-1] > 3:
        last = array[-1] if array.ndim > 1 else array
        last[..., -(array.shape[-1] // 4) :] = fill
    return array


def _translate_between(program: Program, inputs: Sequence[Input], results: list[Var]) -> Graph:
    """The converter's own graph of the model, which does not depend on the file under test."""
    args = {x.var: replace(x.var, data=None, dtype=x.dtype) for x in inputs}
    shapes = name_dynamic_axes(list(args.values()), {args[x.var]: x.shape for x in inputs})
    part = program.copy()
    part.main.results, part.output_names = list(results), [var.name for var in results]
    substitute(part.main, args)
    part.main.args = list(args.values())
    try:
        with without_warnings():
            canonicalize(part.main)
            graph = translate(part, shapes)
    except UnsupportedError:  # another tool made the file
        return Graph([Value(x.dtype, shapes[args[x.var]]) for x in inputs])
    for optional in graph.inputs[len(inputs) :]:
        optional.data = optional.default
    del graph.inputs[len(inputs) :]
    remove_dead_code(graph)
    return graph
