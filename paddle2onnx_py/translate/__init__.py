"""From a program to a graph: each op in turn goes to its mapper."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from paddle2onnx_py import registry
from paddle2onnx_py.errors import ModelFileError, UnsupportedError, UnsupportedOpsError
from paddle2onnx_py.helper import Helper
from paddle2onnx_py.helper.complex import Complex
from paddle2onnx_py.helper.shape_values import MAX_LENGTH
from paddle2onnx_py.ir import dims
from paddle2onnx_py.ir.dims import Shape
from paddle2onnx_py.ir.dtypes import is_integer
from paddle2onnx_py.ir.graph import Graph, Value
from paddle2onnx_py.ir.program import Block, Op, Operand, Program, Var, variables
from paddle2onnx_py.ir.weights import contents
from paddle2onnx_py.target import STANDARD, Target
from paddle2onnx_py.translate.rank_cases import RankCases, operands_of_varying_rank
from paddle2onnx_py.translate.rank_demands import RankDemands


def translate(
    program: Program,
    input_shapes: Mapping[Var, Shape | None],
    mapped: dict[Var, Any] | None = None,
    target: Target = STANDARD,
) -> Graph:
    """`mapped` is filled with what each variable maps to, as far as the mapping gets."""
    check_ops(program)
    graph = _translate_main(program.main, input_shapes, {} if mapped is None else mapped, target)
    for name, output in zip(program.output_names, graph.outputs, strict=True):
        if not isinstance(output, Value):
            raise UnsupportedError(
                f"output {name} is a {type(output).__name__}, not a tensor of real numbers"
            )
    return graph


def _translate_main(
    main: Block, input_shapes: Mapping[Var, Shape | None], values: dict[Var, Any], target: Target
) -> Graph:
    """Where the data decide a rank but later ops can take only one, begin again with that rank assumed."""
    assumed: set[Var] = set()
    while True:
        values.clear()
        inputs, demands = [_input(var, input_shapes[var]) for var in main.args], RankDemands(values)
        with Helper(target) as g, g.subgraph(inputs) as graph:
            g.assumed_ranks = assumed
            try:
                graph.outputs = _Translator(g, values, demands).run(main, *inputs)
            except UnsupportedOpsError:
                if demands.needed <= assumed:  # the cause may be the sizes of such a tensor, as a list
                    demands.needed.update(demands.producers)
                if demands.needed <= assumed:
                    raise
        if demands.needed <= assumed:
            graph.inputs += g.optional_inputs
            return graph
        assumed |= demands.needed


def check_ops(program: Program) -> None:
    """Refuse once, with all that stands in the way."""
    found: dict[tuple[str, str], list[Op]] = defaultdict(list)
    for op in program.main.walk():
        for reason in registry.unsupported_reasons(op):
            found[op.saved_type or op.type, reason].append(op)
    if found:
        lines = [
            f"  {op_type} ({len(ops)}x, first at {ops[0].location}): {reason}"
            for (op_type, reason), ops in sorted(found.items())
        ]
        missing = {op_type: len(ops) for (op_type, why), ops in found.items() if why == registry.NO_MAPPER}
        raise UnsupportedOpsError("\n".join(["these ops cannot be converted:", *lines]), missing)


def _input(var: Var, shape: Shape | None) -> Value:
    if var.dtype is None or var.dtype.kind == "c" or var.is_list:
        raise UnsupportedError(f"input {var.name} is not a tensor of real numbers")
    return Value(var.dtype, shape, name=var.name)


class _Translator:
    def __init__(self, g: Helper, values: dict[Var, Any], demands: RankDemands) -> None:
        self.g = g
        self.values = values
        self.demands = demands

    def run(self, block: Block, *args: Any) -> list[Any]:
        outer = self.g.origin
        for var, arg in zip(block.args, args, strict=True):
            self._assign(var, arg)
        for op in block.ops:
            self.g.origin = op
            try:
                self._map(op, block)
            except (UnsupportedOpsError, ModelFileError, MemoryError):
                raise
            except Exception as error:  # a damaged op can trip a mapper in any way
                self.demands.record_refusal(op)
                cause = error if isinstance(error, UnsupportedError) else f"{type(error).__name__}: {error}"
                message = f"{op.saved_type or op.type} at {op.location} cannot be converted: {cause}"
                raise UnsupportedOpsError(message) from error
        self.g.origin = outer
        return [self._read(var) for var in block.results]

    def _map(self, op: Op, block: Block) -> None:
        operands = list(map(self._read, op.inputs))
        if self.demands.producers and not op.blocks and operands_of_varying_rank(operands):
            cases = RankCases(self.g, functools.partial(self._call, op), operands)
            self.demands.record_cases(op, block, cases)
            results = cases.emit()
        else:
            results = self._call(op, operands)
        for output, result in zip(op.outputs, results, strict=False):
            self._bind(output, result)

    def _call(self, op: Op, operands: list[Any]) -> Sequence[Any]:
        attrs = op.attrs
        if op.blocks:
            attrs = {**attrs, "blocks": [functools.partial(self.run, block) for block in op.blocks]}
        results = registry.call(self.g, op.type, operands, attrs)
        # A list is one output of several tensors, unless the op has no such output.
        if type(results) is not tuple and (type(results) is not list or isinstance(op.outputs[0], list)):
            return (results,)
        return results

    def _assign(self, var: Var, value: Any) -> None:
        self.values[var] = value
        if (type(value) is not Value or value.shape is None) and self.g.origin:
            self.demands.producers[var] = self.g.origin

    def _read(self, operand: Operand) -> Any:
        if operand is None:
            return None
        if isinstance(operand, list):
            return [self._read(var) for var in operand]
        if (value := self.values.get(operand)) is None:
            value = self.values[operand] = self._constant(operand)
        return value

    def _constant(self, var: Var) -> Value | Complex:
        if var.data is None:
            raise UnsupportedError(f"it reads {var.name}, a side result that the conversion does not compute")
        if var.data.dtype.kind == "c":
            return Complex.constant(self.g, var.data)
        # Short integer vectors may be axes or shapes, whose contents type inference needs.
        is_short = var.data.size <= MAX_LENGTH and is_integer(var.data.dtype)
        value = self.g.constant(contents(var.data) if is_short else var.data)
        value.name = value.name or var.name
        return value

    def _bind(self, output: Operand, result: Any) -> None:
        if output is None or result is None:
            return
        if isinstance(output, list):
            for var, part in zip(output, result, strict=True):
                self._bind(var, part)
            return
        if type(result) is Value and result.node is not None:
            result.name = result.name or output.name
            is_unknown = result.shape is None and not result.possible_shapes
            if is_unknown and output.shape is not None and self._has_one_rank(self.g.op):
                result.shape = dims.unknown_shape(len(output.shape))
        self._assign(output, result)

    def _has_one_rank(self, op: Op) -> bool:
        """Where paths of different ranks have met, a declared rank holds on one of them only."""
        if op.blocks or op.type in ("reshape", "squeeze"):  # Paddle guesses where the data decide the rank
            return False
        operands = map(self.values.get, variables(op.inputs))
        return all(isinstance(x, Value) and x.shape is not None for x in operands)
