"""Look-up tables for the ops and variables of a Paddle program."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import onnx

from paddle2onnx_py.ir.program import Block, Op, Program, Var, variables
from paddle2onnx_py.onnx_io.naming import paddle_op_name


class ProgramIndex:
    """The program must be as it was parsed: canonicalizing loses the positions of its ops in the file."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.ops: dict[str, Op] = {}
        self.vars = {var.name: var for var in (*program.main.args, *program.weights)}
        self.producers: dict[Var, Op] = {}
        self.uses: dict[Var, list[Op]] = defaultdict(list)
        self.ancestors: dict[Op, tuple[tuple[Op, int], ...]] = {}  # (op, block number), outermost first
        self.order: dict[Op, int] = {}
        self._successors: dict[Var, list[Var]] = defaultdict(list)
        self._add_block(program.main, ())

    def _add_block(self, block: Block, ancestors: tuple[tuple[Op, int], ...]) -> None:
        for op in block.ops:
            outputs = list(variables(op.outputs))
            self.ops[op.name], self.ancestors[op] = op, ancestors
            for var in variables(op.inputs):
                self.uses[var].append(op)
                self._successors[var] += outputs
            for branch, nested in enumerate(op.blocks):
                self._add_block(nested, (*ancestors, (op, branch)))
                self._successors[entry := Var("")] += [*outputs, *nested.args]
                for var in (*variables(op.inputs), *nested.results):
                    self._successors[var].append(entry)
            self.order[op] = len(self.order)
            for var in outputs:
                self.vars[var.name], self.producers[var] = var, op

    def source_op(self, node: onnx.NodeProto) -> Op | None:
        """The op that a converted node is named after."""
        return self.ops.get(paddle_op_name(node.name) or "")

    def find_dependents(
        self, sources: Iterable[Var], stop: Callable[[Op], bool] = lambda op: False
    ) -> set[Var]:
        """The variables that may depend on the sources, other than through the ops that `stop` accepts."""
        reached: set[Var] = set()
        pending = list(sources)
        while pending:
            op = self.producers.get(var := pending.pop())
            if var not in reached and not (op and stop(op)):
                reached.add(var)
                pending += self._successors.get(var, ())
        return reached
