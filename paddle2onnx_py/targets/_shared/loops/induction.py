"""A loop's induction variables, and the bounds that follow from them."""

from collections.abc import Iterator

from paddle2onnx_py.helper import Helper
from paddle2onnx_py.ir.graph import Node, Value
from paddle2onnx_py.ir.op_classes import RESHAPES
from paddle2onnx_py.rewriter.matching import operands, producer, scalar_value
from paddle2onnx_py.targets._shared.loop_structure import body_of, carried_values, outer_values, read_size
from paddle2onnx_py.targets._shared.loops.affine import Affine, AffineForms, Variable, is_index

_MAX_ITERATIONS = 2**16  # a larger constant stands for no limit, and no buffer is made for it
# The operand that is the larger one if the comparison holds, and the least difference.
_COMPARISONS = {"Greater": (0, 1), "GreaterOrEqual": (0, 0), "Less": (1, 1), "LessOrEqual": (1, 0)}


class Induction:
    """Carried counters and sizes that each iteration changes by the same step.

    Its methods emit nodes that read nothing of the body, and give int64 vectors of length 1.
    """

    def __init__(self, g: Helper, loop: Node, forms: AffineForms) -> None:
        self._g, self._loop, self._forms, self._outer = g, loop, forms, outer_values(loop)
        self._variables: dict[Variable, tuple[Value, Value]] = {
            body_of(loop).inputs[0]: (g.vector([0]), g.vector([1]))
        }
        for c in carried_values(loop):
            if is_index(c.arg) and is_index(c.result):
                self._add(c.arg, g.vector(c.start), forms.of_value(c.result))
            if c.arg.shape and c.start.shape and c.result.shape and not c.arg.is_sequence:
                for axis, size in enumerate(c.arg.shape):
                    if isinstance(size, str) and size != c.start.dims[axis]:
                        self._add(size, g.dim(c.start, axis), forms.of_size(c.result.dims[axis]))
        self.max_iterations = self._bound_iterations()

    def upper_bound(self, form: Affine, *, at_exit: bool = False) -> Value | None:
        """The largest value in any iteration, or with `at_exit` also after the last one."""
        first, growth = self._first_value(form), self._g.Max(self._step(form), 0)
        if not first or scalar_value(growth) == 0:
            return first
        return self.max_iterations and first + (self.max_iterations - int(not at_exit)) * growth

    def _add(self, variable: Variable, start: Value, following: Affine) -> None:
        step = following - Affine.of(variable)
        if not any(x in self._variables for x, _ in step.terms) and (amount := self._first_value(step)):
            self._variables[variable] = start, amount

    def _step(self, form: Affine) -> Value:
        terms = (term for term in self._forms.sorted_terms(form) if term[0] in self._variables)
        return sum((self._variables[x][1] * factor for x, factor in terms), self._g.vector([0]))

    def _first_value(self, form: Affine) -> Value | None:
        total = self._g.vector([form.constant])
        for variable, factor in self._forms.sorted_terms(form):
            if not (value := self._start(variable)):
                return None
            total = total + value * factor
        return total

    def _start(self, variable: Variable) -> Value | None:
        if variable in self._variables:
            return self._variables[variable][0]
        if isinstance(variable, str):
            return read_size(self._g, variable, self._outer)
        is_inner = variable in body_of(self._loop).inputs or variable.node in body_of(self._loop).nodes
        return None if is_inner else self._g.vector(variable)

    def _bound_iterations(self) -> Value | None:
        """It is at least 1."""
        g, count = self._g, self._loop.inputs[0]
        bounds = [g.vector(count)] if count else []
        for slack in self._slacks(body_of(self._loop).outputs[0]):
            step = self._step(slack)
            if (scalar_value(step) or 0) < 0 and (first := self._first_value(slack)):
                bounds.append(first / -step + 2)
        bound = next((bound for bound in bounds if (scalar_value(bound) or 0) <= _MAX_ITERATIONS), None)
        return bound and g.Max(bound, 1)

    def _slacks(self, condition: Value) -> Iterator[Affine]:
        """Forms that are not negative while the condition holds."""
        if node := producer(condition, "And", *RESHAPES):
            for part in operands(node)[: 2 if node.op_type == "And" else 1]:
                yield from self._slacks(part)
        elif (node := producer(condition, *_COMPARISONS)) and all(map(is_index, operands(node))):
            larger, margin = _COMPARISONS[node.op_type]
            sides = list(map(self._forms.of_value, operands(node)))
            yield sides[larger] - sides[1 - larger] - Affine(margin)
