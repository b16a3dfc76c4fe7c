"""Use a loop's induction variables to find its trip count, and the list writes that are appends."""

from collections import defaultdict

from paddle2onnx_py.canonicalize.offsets import Offset, OffsetAnalysis
from paddle2onnx_py.ir.dtypes import INT64
from paddle2onnx_py.ir.program import Block, Carried, Op, Operand, Var, constant, variables

_INDEX = Var("", INT64, (1,))  # the type of a length or a count


def simplify_induction_variables(main: Block) -> None:
    _Pass().visit(main)


class _Pass:
    def __init__(self) -> None:
        self.offsets = OffsetAnalysis()
        self.producers: dict[Var, Op] = {}
        self.list_users: dict[Var, list[Op]] = defaultdict(list)

    def visit(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        for op in ops:
            for nested in op.blocks:
                self.visit(nested)
            operands = list(variables(op.inputs))
            if op.type == "array_write" and self.offsets[operands[2]] == self.offsets[operands[0]]:
                _replace_with_append(op)
            elif op.type == "while":
                _Loop(op, block, self).rewrite()
            for var in (*operands, *(result for nested in op.blocks for result in nested.results)):
                if var.is_list:
                    self.list_users[var].append(op)
            self.offsets.visit(op)
            self.producers.update(dict.fromkeys(variables(op.outputs), op))
            block.ops.append(op)


class _Loop:
    def __init__(self, op: Op, outer: Block, state: _Pass) -> None:
        self._op, self._outer, self._body = op, outer, op.blocks[0]
        self._offsets, self._producers, self._list_users = state.offsets, state.producers, state.list_users
        self._induction_starts = {  # the first value of each induction variable with a step of one
            c.arg: self._offsets[c.start] for c in op.carried() if self._offsets[c.result] == (c.arg, 1)
        }

    def rewrite(self) -> None:
        self._mark_single_writes()
        self._set_trip_count()
        for carried in self._op.carried():
            if (append := self._rewrite_as_append(carried)) is not None:
                self._replace_list_reads(carried, append)

    def _first_value(self, var: Var) -> Offset | None:
        """The value in the first iteration, if `var` grows by one in each."""
        base, amount = self._offsets[var]
        return self._induction_starts[base].plus(amount) if base in self._induction_starts else None

    def _mark_single_writes(self) -> None:
        """Set `max_index` on `x[..., i] = value`, if the loop keeps i between 0 and a constant."""
        for op in self._body.ops:
            if op.type == "set_value_with_tensor" and len(op.attrs["axes"]) == 1:
                start, *others = (self._offsets[var] for var in variables(op.inputs[2:]))
                bounds = self._find_bounds(start)
                if others == [start.plus(1), (None, 1)] and bounds and bounds[0] >= 0:
                    op.attrs["max_index"] = bounds[1]

    def _find_bounds(self, index: Offset) -> tuple[int, int] | None:
        """The first value of an induction variable, and the largest that the loop's condition allows."""
        first = self._induction_starts.get(index.base) if index.base else None
        if first is None or first.base is not None:
            return None
        conditions = [self._body.results[0]]
        while conditions:
            test = self._producers.get(conditions.pop())
            if test and test.type == "logical_and":
                conditions += variables(test.inputs)
            elif test and test.type == "less_than":
                counter, limit = (self._offsets[var] for var in variables(test.inputs))
                if counter.base is index.base and limit.base is None:
                    last = max(first.amount, limit.amount - counter.amount)
                    return first.amount + index.amount, last + index.amount
        return None

    def _set_trip_count(self) -> None:
        """`while i < n` runs n - i times, if i is an induction variable and n is loop-invariant."""
        before = self._producers.get(next(variables(self._op.inputs)))
        after = self._producers.get(self._body.results[0])
        if not (before and after and before.type == after.type == "less_than"):
            return
        (first, limit), (following, next_limit) = variables(before.inputs), variables(after.inputs)
        is_integer = limit.dtype is not None and limit.dtype.kind == "i"
        is_invariant = self._offsets[next_limit] == self._offsets[limit]
        if is_integer and is_invariant and self._first_value(following) == self._offsets[first].plus(1):
            self._op.inputs[0] = self._emit(self._outer, "trip_count", [first, limit], _INDEX)
            self._op.attrs["counted"] = True
            self._body.results[0] = constant(True)

    def _rewrite_as_append(self, carried: Carried) -> Op | None:
        """Find the op that makes a carried list one item longer in each iteration, and make it an append."""
        write = self._producers.get(carried.result)
        if not (write and write.type in ("array_write", "array_append") and write.inputs[0] is carried.arg):
            return None
        length = self._offsets[carried.start]
        if write.type == "array_write" and self._first_value(list(variables(write.inputs))[2]) != length:
            return None
        self._induction_starts[carried.arg] = length
        _replace_with_append(write)
        return write

    def _replace_list_reads(self, carried: Carried, append: Op) -> None:
        """Carry a list's length and last item as values, if the append is then its only use in the body."""
        start, arg, result, _ = carried
        users = [op for op in self._list_users[arg] + self._list_users[result] if op is not append]
        length_reads = [op for op in users if op.type == "array_length"]
        last_reads = [op for op in users if self._is_read_of_last_item(op, carried)]
        if len(length_reads) + len(last_reads) < len(users):
            return
        if length_reads:
            length = _new_var_like(_INDEX, f"{arg.name}.length")
            longer = self._emit(self._body, "increment", [length], _INDEX, first=True)
            self._carry(self._emit(self._outer, "array_length", [start], _INDEX), length, longer)
            _replace_with_copies(length_reads, {arg: length, result: longer})
        if last_reads:
            item = list(variables(append.inputs))[1]
            last = _new_var_like(item, f"{arg.name}.last")
            self._carry(self._emit(self._outer, "slice_array_dense", [start, constant(-1)], item), last, item)
            _replace_with_copies(last_reads, {arg: last, result: item})

    def _is_read_of_last_item(self, op: Op, carried: Carried) -> bool:
        length = self._offsets[carried.start]
        # The read moves ahead of the loop, so the length must be a constant that tells if there is an item.
        if op.type not in ("array_read", "slice_array_dense") or length.base is not None:
            return False
        source, index = variables(op.inputs)
        last = length.plus(-1 if source is carried.arg else 0)
        return self._offsets[index] == (None, -1) or self._first_value(index) == last

    def _carry(self, start: Var, arg: Var, result: Var) -> None:
        self._op.inputs.append(start)
        self._body.args.append(arg)
        self._body.results.append(result)
        self._op.outputs.append(_new_var_like(arg, f"{arg.name}.final"))

    def _emit(self, block: Block, op_type: str, inputs: list[Operand], like: Var, first: bool = False) -> Var:
        """Add an op that counts as part of the loop, in names and in messages."""
        loop = self._op
        result = _new_var_like(like, f"{loop.name}.{op_type}_{len(loop.outputs)}")
        op = Op(op_type, inputs, [result], name=loop.name, layer=loop.layer, saved_type=loop.saved_type)
        block.ops.insert(0 if first else len(block.ops), op)
        return result


def _new_var_like(var: Var, name: str) -> Var:
    return Var(name, var.dtype, var.shape)


def _replace_with_append(write: Op) -> None:
    write.type, write.inputs = "array_append", write.inputs[:2]


def _replace_with_copies(reads: list[Op], values_by_list: dict[Operand, Var]) -> None:
    for op in reads:
        op.type, op.inputs, op.attrs = "assign", [values_by_list[op.inputs[0]]], {}
