"""The reader of ProgramDesc, the protobuf format of Paddle 1 and 2."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf.message import DecodeError

from paddle2onnx_py.ir.program import Block, Op, Operand, Program, Var, constant, variables
from paddle2onnx_py.parser import legacy_ops
from paddle2onnx_py.parser.legacy_schema import ProgramDesc, VarNames, VarType, decode_attr, decode_type
from paddle2onnx_py.parser.limits import MalformedError, check_op_count, damaged, no_outputs
from paddle2onnx_py.parser.lod import make_lod_explicit
from paddle2onnx_py.parser.names import Names
from paddle2onnx_py.parser.params_file import AttachWeights, Scales
from paddle2onnx_py.parser.scopes import Cell, Scopes

_Message: TypeAlias = Any
_Attrs: TypeAlias = dict[str, Any]

_NO_VARIABLE = ("@EMPTY@", "")  # unless a variable of that name is declared
_UNDEFINED_FILLER = 1.77113e27  # what dynamic-to-static assigns to a variable that has no value yet
_CALL_STACK = b"\n\x0cop_callstack"  # most of a file's bytes, and different for every op
_COMPRESSED_LAYERS = ("conv2d", "mul", "matmul_v2", "conv2d_transpose", "lookup_table", "lookup_table_v2")
_LAYER_ATTRS = ("struct_name", "op_namescope")

# Outputs that name one of the op's own weights, and change it only in training.
_STATE_SLOTS = frozenset(
    {"MeanOut", "VarianceOut", "OutScale", "OutScales", "OutState", "OutAccum", "DropoutState", "W_Out"}
)


def read(path: Path, attach_weights: AttachWeights) -> Program:
    try:
        desc = ProgramDesc.FromString(path.read_bytes())
        check_op_count(sum(len(block.ops) for block in desc.blocks))
        op_types = {op.type for block in desc.blocks for op in block.ops}
        if "fetch" not in op_types:
            raise no_outputs()
        reader = _Reader(desc)
        # First, since an op's meaning may depend on them.
        weight_paths = attach_weights(reader.weights, op_types, _find_weight_scales(desc))
        main, names = reader.read_main()
        lengths = make_lod_explicit(main, {var: reader.lod_levels.get(var.name, 0) for var in main.args})
    except DecodeError as error:
        raise MalformedError("the file is cut short or damaged: its protobuf does not parse") from error
    version, state = desc.version.number, reader.scopes.state
    return Program(main, names, reader.weights, "legacy", version, path, weight_paths, state, lengths)


def _find_weight_scales(desc: _Message) -> dict[str, Scales]:
    """Paddle's `WeightQuantization` leaves each weight's scales on the op that reads it."""
    found: dict[str, Scales] = {}
    for op in (op for block in desc.blocks for op in block.ops if op.type.endswith(_COMPRESSED_LAYERS)):
        marked = (data for data in op.attrs[:] if legacy_ops.SCALE_SUFFIX.encode() in data)
        for name, values in map(decode_attr, marked):
            if (weight := name.removesuffix(legacy_ops.SCALE_SUFFIX)) != name:
                # A second op quantizes the integers again, to no effect.
                found.setdefault(weight, Scales(values, 0 if "conv" in op.type else -1))
    return found


class _Reader:
    def __init__(self, desc: _Message) -> None:
        self._blocks = desc.blocks
        self._version = desc.version.number
        self._names = Names()
        self.scopes = Scopes(self._names)
        self._types: dict[bytes, VarType] = {}
        self._decoded_attrs: dict[bytes, tuple[str, Any]] = {}
        self._entered: set[int] = set()
        self._feeds: list[tuple[int, Var]] = []
        self._weight_cells: dict[str, Cell] = {}
        self._aliases: dict[Cell, tuple[Cell, ...]] = {}  # groups of variables that `detach` made aliases
        self._shape_sources: dict[Var, Var] = {}  # the tensor whose shape each XShape records
        self.lod_levels: dict[str, int] = {}
        self._locals = [self._declare(block) for block in desc.blocks]
        self._absent = set(_NO_VARIABLE).difference(
            self._weight_cells, *([v.name for v in own] for own in self._locals)
        )
        self._cells = dict(self._weight_cells)  # what each name means in the block being read
        self.weights = [cell.declared for cell in self._weight_cells.values()]
        self._handlers: dict[str, Callable[[_Message, _Attrs], list[Op]]] = {
            "feed": self._feed,
            "fetch": self._fetch,
            "while": self._while,
            "recurrent": self._recurrent,
            "conditional_block": self._conditional_block,
            "conditional_block_infer": self._conditional_block,
            "pylayer": self._py_layer,
            "select_input": self._select_input,
            "select_output": self._select_output,
            "write_to_array": self._write_to_array,
            "read_from_array": self._read_from_array,
            "lod_array_length": self._array_length,
            "tensor_array_to_tensor": self._array_to_tensor,
            "assign_value": self._assign_value,
        }

    def read_main(self) -> tuple[Block, list[str]]:
        """The main block, and the names of its results."""
        self._read_block(0)
        main = self.scopes.main
        main.args = [value for _, value in sorted(self._feeds, key=lambda feed: feed[0])]
        return main, self.scopes.close_main(self._weight_cells.values())

    def _declare(self, block: _Message) -> list[Var]:
        """Record the block's weights, which are global, and return its other variables."""
        own = []
        for saved in block.vars:
            name, data = saved.name, saved.type
            kind = self._types.get(data) or self._types.setdefault(data, decode_type(data))
            declared = Var(name, kind.dtype, kind.shape, kind.is_list, None, name)
            if kind.lod_level:
                self.lod_levels[name] = kind.lod_level
            if not (saved.persistable and kind.storable):
                own.append(declared)
            elif name not in self._weight_cells:
                self._names.for_var(name)
                self._weight_cells[name] = Cell(declared, 0, declared)
        return own

    def _read_block(self, number: int) -> None:
        with self._block_scope(number):
            self._read_ops(number)

    @contextlib.contextmanager
    def _block_scope(self, number: int) -> Iterator[dict[str, Cell]]:
        if number in self._entered or not 0 <= number < len(self._blocks):
            raise damaged(f"block {number} is missing, or is used twice")
        self._entered.add(number)
        cells, scopes = self._cells, self.scopes
        own = {declared.name: Cell(declared, scopes.depth) for declared in self._locals[number]}
        aliases = self._aliases
        shadowed = {name: cells[name] for name in own if name in cells}
        cells.update(own)
        yield own
        for name in own:
            del cells[name]
        cells.update(shadowed)
        self._aliases = aliases

    def _read_ops(self, number: int) -> None:
        for index, saved in enumerate(self._blocks[number].ops):
            saved_type = saved.type
            attrs, layer = self._decode_attrs(saved)
            ops = self._handlers.get(saved_type, self._translate)(saved, attrs)
            for op in ops:
                op.saved_type, op.saved_at = saved_type, (number, index)
                op.layer = layer = layer or self._layer_from_names(ops)
                self.scopes.add(op)

    def _decode_attrs(self, saved: _Message) -> tuple[_Attrs, str]:
        """An op's attributes, and its layer if an attribute names it."""
        attrs, layer, known = {}, "", self._decoded_attrs
        for data in saved.attrs[:]:
            if (decoded := known.get(data)) is None:
                if data.startswith(_CALL_STACK):
                    continue
                decoded = known[data] = decode_attr(data)
            name, value = decoded
            if name in _LAYER_ATTRS:
                layer = layer or (value if value.strip("/") else "")
            elif name in legacy_ops.IGNORED_ATTRS:
                continue
            elif type(value) is VarNames:
                values = [self._use(name) for name in value.names]
                attrs[name] = values if value.is_list else values[0]
            else:
                attrs[name] = value.copy() if type(value) is list else value
        return attrs, layer

    def _layer_from_names(self, ops: list[Op]) -> str:
        """Paddle names a layer's weights and results after it: conv2d_3.w_0, conv2d_3.tmp_0."""
        names = [value.name for value in variables(ops[0].inputs) if value.name in self._weight_cells]
        name = names[0] if names else next((value.name for value in variables(ops[-1].outputs)), "")
        return name.rpartition(".")[0] or name

    def _cell(self, name: str) -> Cell:
        try:
            return self._cells[name]
        except KeyError:
            raise damaged(f"the variable {name!r} is not declared") from None

    def _use(self, name: str) -> Var:
        cell = self._cell(name)
        if cell.value is not None:
            return cell.value
        if cell.depth == self.scopes.depth and not cell.declared.is_list:
            raise damaged(f"the variable {name!r} is read before anything writes it")
        return self.scopes.read(cell)

    def _define(self, name: str) -> Var:
        cell = self._cell(name)
        value = self.scopes.new_value(cell)
        self.scopes.write(cell, value)
        return value

    def _translate(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        # A repeated field is sliced first because protobuf iterates one several times slower than a list.
        saved_type = saved.type
        inputs: dict[str, list[Var]] = {}
        outputs: dict[str, list[Var]] = {}
        targets = []
        for slot in saved.inputs[:]:
            if slot.name == "XShape" and any(self._cell(name).value is None for name in slot.vars):
                continue  # the saver has removed it from the forward op
            if values := [self._use(name) for name in slot.vars[:] if name not in self._absent]:
                inputs[slot.name] = values
        for slot in saved.outputs[:]:
            slot_name = slot.name
            for name in slot.vars[:]:
                if name not in self._absent:
                    cell = self._cell(name)
                    value = self.scopes.new_value(cell)
                    outputs.setdefault(slot_name, []).append(value)
                    if not (slot_name in _STATE_SLOTS and name in self._weight_cells):
                        targets.append((cell, value))
        if "XShape" in outputs and "X" in inputs:
            self._shape_sources[outputs["XShape"][0]] = inputs["X"][0]
        elif "XShape" in inputs:  # of a gradient
            inputs["XShape"] = [self._shape_sources.get(var, var) for var in inputs["XShape"]]
        ops = legacy_ops.translate(legacy_ops.LegacyOp(saved_type, inputs, outputs, attrs, self._version))
        defined = set()
        for op in ops:
            for value in variables(op.outputs):
                value.name = value.name or self._names.for_var(f"{saved_type}.part")
                defined.add(value)
        for cell, value in targets:
            # An output that nothing computes, such as XShape, must not make a loop carry it.
            if value in defined or value.data is not None or cell.depth == self.scopes.depth:
                self.scopes.write(cell, value)
        if saved_type == "share_data":
            self._add_alias(self._cell(_slot_var(saved, saved.inputs, "X")), targets[0][0])
        elif self._aliases:
            ops += [
                op for cell, value in targets if value in defined for op in self._update_aliases(cell, value)
            ]
        return ops

    def _add_alias(self, source: Cell, alias: Cell) -> None:
        group = self._aliases.get(source, (source,))
        self._aliases = self._aliases | dict.fromkeys((*group, alias), (*group, alias))

    def _update_aliases(self, written: Cell, value: Var) -> list[Op]:
        others = (cell for cell in self._aliases.get(written, ()) if cell is not written)
        return [self.scopes.update_alias(cell, value, constant(True)) for cell in others]

    def _input(self, saved: _Message, slot: str) -> Var:
        return self._use(_slot_var(saved, saved.inputs, slot))

    def _output(self, saved: _Message, slot: str = "Out") -> Var:
        return self._define(_slot_var(saved, saved.outputs, slot))

    def _feed(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        if self.scopes.depth:
            raise damaged("an input is declared inside a nested block")
        self._feeds.append((attrs["col"], self._output(saved)))
        return []

    def _fetch(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        name = _slot_var(saved, saved.inputs, "X")
        self.scopes.add_fetch(attrs["col"], name, self._use(name))
        return []

    def _while(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        condition = _slot_var(saved, saved.inputs, "Condition")
        op = Op("while", [self._use(condition)], [])

        def fill() -> None:
            self._read_block(attrs["sub_block"])
            self.scopes.block.results.append(self._use(condition))

        self.scopes.close_loop(op, *self.scopes.read_nested(fill))
        # Paddle declares an input that a loop overwrites with the sizes that it has after an iteration.
        for _, model_input in self._feeds:
            if model_input.shape and model_input in op.inputs[1:]:
                model_input.shape = (None,) * len(model_input.shape)
        return [op]

    def _recurrent(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        """The block has variables of its own, under the same names, for one step of each input and output."""
        inputs, outputs = _slot_vars(saved.inputs, "inputs"), _slot_vars(saved.outputs, "outputs")
        starts = _slot_vars(saved.inputs, "initial_states")

        def fill() -> None:
            block = self.scopes.block
            with self._block_scope(attrs["sub_block"]) as own:
                for name in inputs + attrs["ex_states"]:
                    block.args.append(self._define(name) if name in own else Var(self._names.for_var(name)))
                self._read_ops(attrs["sub_block"])
                block.results = [self._use(name) for name in attrs["states"] + outputs]

        operands: list[Operand] = [[self._use(name) for name in names] for names in (inputs, starts)]
        body, writes = self.scopes.read_nested(fill)
        results = [self._define(name) for name in outputs]
        op = Op("recurrent", operands, [results], {"reverse": bool(attrs.get("reverse"))}, (body,))
        op.unparsed = tuple(f"its write to {cell.declared.name}" for cell in writes)
        return [op]

    def _conditional_block(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        op = Op("if", [self._input(saved, "Cond")], [])
        if not attrs.get("is_scalar_condition"):
            op.unparsed = ("is_scalar_condition=False",)
        taken = self.scopes.read_nested(partial(self._read_block, attrs["sub_block"]))
        self.scopes.close_branches(op, [taken, (Block(), {})])
        return [op]

    def _py_layer(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        """A function with a gradient of its own; the first block is the function."""
        self.scopes.inline(*self.scopes.read_nested(partial(self._read_block, attrs["blocks"][0])))
        return []

    def _select_input(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        # The block that would write a choice may have been pruned, so a choice can be undefined.
        choices = [self.scopes.read(self._cell(name)) for name in _slot_vars(saved.inputs, "X")]
        return [Op("select_input", [choices, self._input(saved, "Mask")], [self._output(saved)])]

    def _select_output(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        """The outputs that the mask does not select are undefined, so all outputs can take the value."""
        value, names = self._input(saved, "X"), _slot_vars(saved.outputs, "Out")
        unparsed = tuple(f"the earlier value of {name}" for name in names if self._cell(name).value)
        return [Op("assign", [value], [self._define(name)], unparsed=unparsed) for name in names]

    def _write_to_array(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        operands: list[Operand] = [self._use(_slot_var(saved, saved.outputs, "Out"))]
        operands += [self._input(saved, "X"), self._input(saved, "I")]
        return [Op("array_write", operands, [self._output(saved)])]

    def _read_from_array(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        return [Op("array_read", [self._input(saved, "X"), self._input(saved, "I")], [self._output(saved)])]

    def _array_length(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        return [Op("array_length", [self._input(saved, "X")], [self._output(saved)])]

    def _array_to_tensor(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        array, indices = self._input(saved, "X"), _slot_vars(saved.outputs, "OutIndex")
        outputs: list[Operand] = [self._output(saved), *map(self._define, indices)]
        attrs = {"axis": attrs.get("axis", 0), "use_stack": bool(attrs.get("use_stack"))}
        return [Op("array_to_tensor", [array], outputs, attrs)]

    def _assign_value(self, saved: _Message, attrs: _Attrs) -> list[Op]:
        values = attrs.get("values") or attrs.get("fp32_values") or []
        if len(values) == 1 and math.isclose(abs(values[0]), _UNDEFINED_FILLER, rel_tol=1e-7):
            return [Op("undefined", [], [self._output(saved)])]
        return self._translate(saved, attrs)


def _slot_vars(slots: _Message, wanted: str) -> list[str]:
    return [name for slot in slots if slot.name == wanted for name in slot.vars]


def _slot_var(saved: _Message, slots: _Message, wanted: str) -> str:
    names = _slot_vars(slots, wanted)
    if len(names) != 1:
        raise damaged(f"a {saved.type} op has {len(names)} variables as its {wanted}, not one")
    return names[0]
