"""Find the op that keeps an axis, saved as static, from taking other sizes.

Paddle writes a static size into the program as a plain number, wherever the model's code asked for it. So
the program is mapped twice: as saved, and with the axes dynamic. An axis that is static only the first time
is called relaxed here. Each op must propagate a relaxed axis to its result, or be known to take any size.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

from paddle2onnx_py.errors import UnsupportedError, UnsupportedOpsError
from paddle2onnx_py.helper.complex import Complex
from paddle2onnx_py.ir.dims import Dim, Shape
from paddle2onnx_py.ir.graph import Value
from paddle2onnx_py.ir.program import Op, Operand, Program, Var, variables
from paddle2onnx_py.ir.traits import Trait
from paddle2onnx_py.registry import traits_of
from paddle2onnx_py.translate import translate

_Interval: TypeAlias = tuple[float, float]

_PRIME_SIZE = 1009  # used in place of a size that was saved as dynamic
_EPSILON = 1e-9


class _Tensor(NamedTuple):
    saved: Shape
    relaxed: Shape
    value: Value

    @property
    def relaxed_axes(self) -> list[int]:
        pairs = enumerate(zip(self.saved, self.relaxed, strict=False))
        return [axis for axis, (old, new) in pairs if isinstance(old, int) and isinstance(new, str)]

    @property
    def dynamic_count(self) -> int:
        return sum(isinstance(size, str) for size in self.relaxed)

    def describe(self, axis: int) -> str:
        return f"the saved size of axis {axis % len(self.saved)} of its operand {self}"

    def __str__(self) -> str:
        return f"[{', '.join('?' if isinstance(size, str) else str(size) for size in self.saved)}]"


def check_dynamic_axes(
    program: Program, saved: Mapping[Var, Shape | None], relaxed: Mapping[Var, Shape | None]
) -> None:
    before: dict[Var, Any] = {}
    after: dict[Var, Any] = {}
    translate(program, saved, before)
    try:
        translate(program, relaxed, after)
    except UnsupportedError as error:
        # The cause may be an earlier op, which tells the user more than the one that failed.
        _Checker(before, after).check(program)
        raise UnsupportedOpsError(f"the saved input shapes cannot be changed: {error}") from error
    _Checker(before, after).check(program)


class _Checker:
    """Each `_check` method says how an op depends on a saved size, or returns None if it does not."""

    def __init__(self, before: Mapping[Var, Any], after: Mapping[Var, Any]) -> None:
        self._before, self._after = before, after
        self._producers: dict[Var, Op] = {}
        self._term_counts: dict[Var, int] = {}  # of each sum over relaxed axes, as saved
        self._factors: dict[Dim, set[int]] = {}  # the saved sizes of the axes merged into a dynamic one
        self._checks: dict[str | Trait, Callable[[Op, _Tensor, _Tensor], str | None]] = {
            Trait.ANY_SIZE: lambda op, x, result: None,
            Trait.GATHERS: self._check_gather,
            Trait.POOLS: self._check_pool,
            Trait.CHANNEL_WEIGHTS: _check_channel_weights,
            Trait.TRAILING_WEIGHTS: _check_trailing_weights,
            # These checks read the operands and attributes of particular ops.
            **dict.fromkeys(["matmul", "bmm"], self._check_matmul),
            **dict.fromkeys(["slice", "strided_slice"], self._check_slice),
            **dict.fromkeys(["set_value", "set_value_with_tensor"], self._check_slice),
            **dict.fromkeys(["roll", "topk"], self._check_count),
            "reshape": _check_reshape,
            "sum": self._record_sum,
        }

    def check(self, program: Program) -> None:
        for op in program.main.walk():
            self._producers.update(dict.fromkeys(variables(op.outputs), op))
            if problem := self._check_op(op):
                raise UnsupportedOpsError(
                    f"the saved input shapes cannot be changed: {op.saved_type or op.type} at {op.location} "
                    f"{problem}. Save the model again with None as the size of that input axis"
                )

    def _check_op(self, op: Op) -> str | None:
        operands, results = list(self._tensors(*op.inputs)), list(self._tensors(*op.outputs))
        if op.blocks or not operands or not results:
            return None
        if op.type in ("scale", "divide", "multiply") and (problem := self._check_scaling(op, operands)):
            return problem
        if op.type in ("reshape", "flatten") and (problem := self._check_merged(operands[0], results[0])):
            return problem
        if not any(x.relaxed_axes for x in operands):
            return None
        keys: list[str | Trait] = [op.type, *(trait for trait in Trait if trait in traits_of(op))]
        check = next(filter(None, map(self._checks.get, keys)), self._check_propagation)
        return check(op, operands[0], results[0])

    def _tensors(self, *operands: Operand) -> Iterator[_Tensor]:
        for var in variables(operands):
            old, new = (_as_tensor(values.get(var)) for values in (self._before, self._after))
            if old and new and old.shape is not None and new.shape is not None:
                yield _Tensor(old.shape, new.shape, new)

    def _elements(self, operand: Operand) -> list[Dim | None]:
        return [number for part in self._tensors(operand) for number in part.value.shape_values or [None]]

    def _check_propagation(self, op: Op, first: _Tensor, result: _Tensor) -> str | None:
        kept = max(y.dynamic_count for y in self._tensors(*op.outputs))
        lost = next((x for x in self._tensors(*op.inputs) if x.relaxed_axes and x.dynamic_count > kept), None)
        return lost and f"gives a result of shape {result} even if its operand {lost} has another shape"

    def _check_gather(self, op: Op, x: _Tensor, result: _Tensor) -> str | None:
        has_constant_index = any(index.value.is_constant for index in self._tensors(op.inputs[1]))
        return self._check_propagation(op, x, result) if has_constant_index else None

    def _check_matmul(self, op: Op, x: _Tensor, result: _Tensor) -> str | None:
        *_, y = self._tensors(*op.inputs)
        left = -2 if op.attrs.get("transpose_x") and len(x.relaxed) > 1 else -1
        right = -1 if op.attrs.get("transpose_y") or len(y.relaxed) == 1 else -2
        must_match = [(x, left, y.relaxed[right]), (y, right, x.relaxed[left])]
        if min(len(x.relaxed), len(y.relaxed)) > 1:
            must_match += [(z, i, result.relaxed[i]) for z in (x, y) for i in range(-len(z.relaxed), -2)]
        for z, axis, other in must_match:
            if len(z.relaxed) + axis in z.relaxed_axes and isinstance(other, int):
                return f"multiplies {x} by {y}, which works only with {z.describe(axis)}"
        return None

    def _check_slice(self, op: Op, x: _Tensor, result: _Tensor) -> str | None:
        position = 2 if op.type == "set_value_with_tensor" else 1
        starts, ends = map(self._elements, op.inputs[position : position + 2])
        for axis, start, end in zip(op.attrs.get("axes", ()), starts, ends, strict=False):
            if axis % len(x.saved) in x.relaxed_axes and end == x.saved[axis]:
                return f"ends at {end}, which is {x.describe(axis)}"
            if problem := _check_number(start, x, axis) or _check_number(end, x, axis):
                return problem
        return None

    def _check_count(self, op: Op, x: _Tensor, result: _Tensor) -> str | None:
        axes = op.attrs.get("axis", -1)
        pairs = zip(axes if isinstance(axes, list) else [axes], self._elements(op.inputs[1]), strict=False)
        return next(filter(None, (_check_number(number, x, axis) for axis, number in pairs)), None)

    def _check_pool(self, op: Op, x: _Tensor, result: _Tensor) -> str | None:
        """Many models write global pooling as a window as large as the input."""
        if op.attrs.get("adaptive") or op.attrs.get("global_pooling"):
            return None
        kernel = op.attrs.get("kernel_size") or self._elements(op.inputs[1])
        first = 1 if op.attrs.get("data_format", "").endswith("C") else 2
        for axis, window in enumerate(kernel, first):
            if axis in x.relaxed_axes and window == x.saved[axis] != 1 and result.saved[axis] == 1:
                return f"has a window of {window}, which is {x.describe(axis)}"
        return None

    def _record_sum(self, op: Op, x: _Tensor, result: _Tensor) -> None:
        if x.dynamic_count > result.dynamic_count:
            before, after = (math.prod(n for n in z.saved if isinstance(n, int)) for z in (x, result))
            self._term_counts[next(variables(op.outputs))] = before // max(after, 1)

    def _check_scaling(self, op: Op, operands: list[_Tensor]) -> str | None:
        """A factor that is a power of a saved size was most likely computed from it."""
        x, constant = operands[0], operands[-1].value
        if constant.data is None or constant.data.size != 1:
            return None
        source, factor = next(variables(op.inputs)), abs(constant.array().item())
        count = self._term_counts.get(source, 1)
        # A variance divides by one fewer.
        if any(terms > 1 and _is_power(factor, terms) for terms in (count, count - 1)):
            return (
                f"scales a sum by {factor:.4g}, which seems to come from its saved number of terms, {count}"
            )
        # Attention scales by the size of its heads, which may happen to equal a relaxed size.
        nearby = self._tensors(source, *(self._producers[source].inputs if source in self._producers else ()))
        static = {size for tensor in nearby for size in tensor.relaxed}
        for axis in x.relaxed_axes:
            size = int(x.saved[axis])
            if size not in static and size > 2 and factor not in (0.5, 2) and _is_power(factor, size):
                return f"scales by {factor:.4g}, which seems to come from {x.describe(axis)}"
        return None

    def _check_merged(self, x: _Tensor, result: _Tensor) -> str | None:
        """Track relaxed axes that are merged into a dynamic one. They must not become static axes again."""
        factors = [(size, n) for size in x.relaxed for n in self._factors.get(size, ())]
        merged = {n for size, n in factors if n == 1 or size not in result.relaxed}
        old, new = ([size for size in z.relaxed if isinstance(size, int)] for z in (x, result))
        for n in sorted(merged):
            if new.count(1) > old.count(1) if n == 1 else math.prod(new) % (n * math.prod(old) or 1) == 0:
                return f"reshapes to {result}, which works only with the saved size {n}"
        merged.update(int(x.saved[axis]) for axis in x.relaxed_axes if x.relaxed[axis] not in result.relaxed)
        for saved, size in zip(result.saved, result.relaxed, strict=False):
            if isinstance(saved, str) and size not in x.relaxed:
                self._factors[size] = merged
        return None


def _check_channel_weights(op: Op, x: _Tensor, result: _Tensor) -> str | None:
    is_last = op.attrs.get("data_format", op.attrs.get("data_layout", "")).endswith("HWC")
    return _check_weights(op, x, range(len(x.saved))[-1:] if is_last else range(1, 2))


def _check_trailing_weights(op: Op, x: _Tensor, result: _Tensor) -> str | None:
    first = -len(op.attrs.get("normalized_shape", ())) or op.attrs.get("begin_norm_axis", 1)
    return _check_weights(op, x, range(len(x.saved))[first:])


def _check_weights(op: Op, x: _Tensor, axes: range) -> str | None:
    fixed = [axis for axis in x.relaxed_axes if axis in axes]
    return f"has weights that fit only {x.describe(fixed[0])}" if fixed and any(op.inputs[1:]) else None


def _check_number(number: Dim | None, x: _Tensor, axis: int) -> str | None:
    """Refuse a number that is the saved size of a relaxed axis, one less, or a simple fraction of it."""
    if not isinstance(number, int) or abs(number) < 2 or axis % len(x.saved) not in x.relaxed_axes:
        return None
    size = int(x.saved[axis])
    parts = {(size * share + up) // whole for whole in (2, 3, 4) for share in range(whole) for up in (0, 1)}
    if abs(number) in {size, size - 1, *parts}:
        return f"uses the number {number}, which seems to come from {x.describe(axis)}"
    return None


def _check_reshape(op: Op, x: _Tensor, result: _Tensor) -> str | None:
    """The elements of each relaxed axis must go to a dynamic axis of the result."""
    sources = _log_intervals(x.saved)
    targets = _log_intervals(result.saved, total=sources[-1][1] if sources else 0)
    for axis in x.relaxed_axes:
        if not any(isinstance(result.relaxed[i], str) for i in _target_axes(axis, sources, targets)):
            return f"reshapes to {result}, which works only with {x.describe(axis)}"
    return None


def _log_intervals(shape: Shape, total: float | None = None) -> list[_Interval]:
    """Consecutive intervals, each as long as the logarithm of a size. A reshape keeps their total length."""
    static = sum(math.log(size or 1) for size in shape if isinstance(size, int))
    dynamic = sum(isinstance(size, str) for size in shape)
    share = math.log(_PRIME_SIZE) if total is None or not dynamic else (total - static) / dynamic
    lengths = (math.log(size or 1) if isinstance(size, int) else share for size in shape)
    return list(pairwise(accumulate(lengths, initial=0.0)))


def _target_axes(axis: int, sources: list[_Interval], targets: list[_Interval]) -> list[int]:
    """The axes of a reshape's result that hold the elements of an axis of its operand."""
    low, high = sources[axis]
    if high - low > _EPSILON:
        return [i for i, (a, b) in enumerate(targets) if min(b, high) - max(a, low) > _EPSILON]

    def is_one(interval: _Interval) -> bool:
        return abs(interval[0] - low) + abs(interval[1] - low) < _EPSILON

    # An axis of size 1 has an empty interval. It becomes a 1 at the same point, or joins a neighbor.
    ones, before = [i for i, target in enumerate(targets) if is_one(target)], sum(map(is_one, sources[:axis]))
    if before < len(ones):
        return ones[: before + 1]
    return [i for i, (a, b) in enumerate(targets) if a - _EPSILON <= low <= b + _EPSILON]


def _is_power(factor: float, size: int) -> bool:
    return any(math.isclose(factor, size**power, rel_tol=1e-5) for power in (-1, -0.5, 0.5, 1))


def _as_tensor(value: Any) -> Value | None:
    value = value.real if isinstance(value, Complex) else value
    return value if isinstance(value, Value) and not value.is_sequence else None
