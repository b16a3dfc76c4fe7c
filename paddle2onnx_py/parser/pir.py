"""The reader of PIR JSON, which Paddle 3 saves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

from paddle2onnx_py.ir.program import Block, Op, Operand, Program, Var, constant, variables
from paddle2onnx_py.parser.aliases import ALWAYS, NEVER, Id, mark_aliases
from paddle2onnx_py.parser.limits import MalformedError, damaged
from paddle2onnx_py.parser.names import Names
from paddle2onnx_py.parser.params_file import AttachWeights
from paddle2onnx_py.parser.pir_json import Json, TensorType, parse
from paddle2onnx_py.parser.pir_ops import IGNORED_ATTRS, ONEDNN, RECOMPUTED_OPERANDS, OpKind, kind_of
from paddle2onnx_py.parser.scopes import Cell, Scopes, Writes

NEWEST_VERSION = 4

_Binding: TypeAlias = Cell | list[Cell] | None

_SOURCES = ("p", "1.data", "1.feed")  # the tags of a parameter and of an input


def read(path: Path, attach_weights: AttachWeights) -> Program:
    document = parse(path.read_bytes())
    if document["base_code"]["magic"] != "pir":
        raise MalformedError("not a Paddle program: its base_code is not PIR's")
    version = document["base_code"]["version"]
    if version not in range(NEWEST_VERSION + 1):
        raise MalformedError(
            f"the program is of PIR version {version!r}, and this release reads up to {NEWEST_VERSION}"
        )
    reader = _Reader(version)
    main, names = reader.read_main(_only_block(document["program"]["regions"][0]))
    weight_paths = attach_weights(reader.weights, reader.kinds, None)
    return Program(main, names, reader.weights, "pir", version, path, weight_paths, reader.scopes.state)


def _only_block(region: Json) -> Json:
    (block,) = region["blocks"] or [{"args": [], "ops": []}]
    return block


class _Reader:
    def __init__(self, version: int) -> None:
        self.weights: list[Var] = []
        self.kinds: dict[str, OpKind] = {}  # by tag
        self._version = version
        self._names = Names()
        self.scopes = Scopes(self._names)
        # The ids of one variable share a cell.
        self._bindings: dict[Id, _Binding] = {0: None}
        for name, flag in ((ALWAYS, constant(True)), (NEVER, constant(False))):
            self._bindings[name] = Cell(flag, 0, flag)
        self._block_count = 0
        self._handlers: dict[str, Callable[[Json], None]] = {
            "0.combine": self._combine,
            "0.split": self._split,
            "0.slice": self._slice,
            "0.shadow_output": lambda _: None,
            "1.fetch": self._fetch,
            "1.pylayer": self._py_layer,
            "2.yield": self._yield,
            **dict.fromkeys(_SOURCES, self._skip_source),
        }

    def read_main(self, block: Json) -> tuple[Block, list[str]]:
        """The main block, and the names of its results."""
        sources = self._declare_sources(block["ops"])
        mark_aliases(block, self._kind)
        self._read_block(block)
        return self.scopes.main, self.scopes.close_main([sources[weight.name] for weight in self.weights])

    def _declare_sources(self, ops: list[Json]) -> dict[str, Cell]:
        """Inputs and weights come first, so that no generated name takes one of theirs."""
        cells: dict[str, Cell] = {}
        for saved in ops:
            if saved["#"] not in _SOURCES:
                continue
            if saved["#"] == "p":
                name, (value_id, declared) = _expect_string(saved["A"][3]), saved["O"]
                stored = saved["OA"][0] if "OA" in saved else not name.endswith("non_persistable")
                group = self.weights if stored else None
            else:
                name, ((value_id, declared),) = _expect_string(dict(saved["A"])["name"]), saved["O"]
                stored = any(dict(saved.get("OA", ())).get("persistable", ()))
                group = self.weights if stored else self.scopes.main.args
            if group is not None and name not in cells:
                cell = cells[name] = self._new_cell(name, declared, value_id)
                group.append(cell.declared)
            self._bind(value_id, cells.get(name))
        return cells

    def _skip_source(self, saved: Json) -> None:
        if self.scopes.depth:
            raise damaged("an input or a weight is declared inside a nested block")

    def _read_block(self, block: Json) -> None:
        number, self._block_count = self._block_count, self._block_count + 1
        handlers = self._handlers
        for index, saved in enumerate(block["ops"]):
            if saved["#"] in handlers:
                handlers[saved["#"]](saved)
            else:
                self._read_op(saved, (number, index))

    def _kind(self, tag: str) -> OpKind:
        return self.kinds.get(tag) or self.kinds.setdefault(tag, kind_of(tag, self._version))

    def _read_op(self, saved: Json, position: tuple[int, int]) -> None:
        op_type, saved_type, overwritten, implied, is_custom = self._kind(saved["#"])
        attrs = dict(saved["A"], **implied)
        layer = _expect_string(attrs.pop("struct_name", ""))
        for name in IGNORED_ATTRS.intersection(attrs):
            del attrs[name]
        name = self._names.for_op(op_type)
        op = Op(op_type, self._operands(saved), [], attrs, (), name, layer, saved_type, position)
        op.is_custom = is_custom
        for unread in RECOMPUTED_OPERANDS.get(op_type, ()):
            op.inputs[unread] = None
        if "regions" in saved or op_type in ("while", "if"):
            self._read_control_flow(op, saved)
        else:
            self._define_results(op, saved["O"])
            if overwritten is not None and op.outputs and overwritten < len(op.inputs):
                self._overwrite(saved["I"][overwritten], saved["O"][0][0])
            elif op_type == "select_input":
                op.inputs = [_expect_tensors(op.inputs[1:]), op.inputs[0]]
        if saved["#"].startswith(ONEDNN):
            self._add_restated(op)
        else:
            self.scopes.block.ops.append(op)
        for alias, flag in saved.get("aliases", ()):
            written, is_shared = next(variables(op.outputs)), self.scopes.read(self._cell(flag))
            update = self.scopes.update_alias(self._cell(alias), written, is_shared)
            update.layer, update.saved_type = layer, saved_type
            self.scopes.add(update)

    def _add_restated(self, fused: Op) -> None:
        from paddle2onnx_py.parser.pir_onednn import restate  # which loads all the legacy ops

        for op in restate(fused):
            op.layer, op.saved_type, op.saved_at = fused.layer, fused.saved_type, fused.saved_at
            op.name = op.name or (fused.name if op.type == fused.type else self._names.for_op(op.type))
            self.scopes.block.ops.append(op)
            for value in variables(op.outputs):
                value.name = value.name or self._names.for_var(f"{fused.saved_type}.part")

    def _operands(self, saved: Json) -> list[Operand]:
        operands: list[Operand] = []
        for value_id in saved["I"]:
            bound = self._lookup(value_id)
            if isinstance(bound, Cell):
                operands.append(bound.value)
            else:
                operands.append(None if bound is None else [self.scopes.read(cell) for cell in bound])
        return operands

    def _define_results(self, op: Op, results: list[Json]) -> None:
        for position, (value_id, declared) in enumerate(results):
            name = f"{op.name}.{position}" if position else op.name
            if not value_id or declared is None:
                self._bindings.setdefault(value_id, None)
                op.outputs.append(None)
            elif isinstance(declared, list):
                cells = [self._new_cell(f"{name}.{i}", item, value_id) for i, item in enumerate(declared)]
                self._bind(value_id, cells)
                op.outputs.append([cell.declared for cell in cells])
            else:
                cell = self._new_cell(name, declared, value_id)
                self._bind(value_id, cell)
                op.outputs.append(cell.declared)

    def _new_cell(self, name: str, declared: Json, value_id: Id) -> Cell:
        dtype, shape, is_list = declared if isinstance(declared, TensorType) else TensorType()
        saved_as = value_id if isinstance(value_id, int) else None
        value = Var(self._names.for_var(name), dtype, shape, is_list, None, saved_as)
        return Cell(value, self.scopes.depth, value)

    def _overwrite(self, operand_id: int, result_id: int) -> None:
        """From here on both ids mean one storage, which holds the result."""
        target, result = self._bindings[operand_id], self._bindings[result_id]
        if target is None or result is None:
            return
        for cell, source in zip(_cells(target), _cells(result), strict=True):
            self.scopes.write(cell, source.declared)
        self._bindings[result_id] = target

    def _read_control_flow(self, op: Op, saved: Json) -> None:
        branches = [self._read_nested(op.name, _only_block(region)) for region in saved["regions"]]
        self._define_results(op, saved["O"])
        if op.type == "while":
            ((body, writes),) = branches
            inputs, outputs = _expect_tensors(op.inputs), _expect_tensors(op.outputs)
            if not len(inputs) - 1 == len(body.args) == len(body.results) - 1 == len(outputs):
                raise damaged(f"{op.name} and its body disagree on the number of values")
            self.scopes.close_loop(op, body, writes)
            return
        if op.type == "if":
            inputs, outputs = _expect_tensors(op.inputs), _expect_tensors(op.outputs)
            if len(inputs) != 1 or [len(block.results) for block, _ in branches] != [len(outputs)] * 2:
                raise damaged(f"{op.name} and its branches disagree on the number of values")
        self.scopes.close_branches(op, branches)

    def _read_nested(self, owner: str, block: Json) -> tuple[Block, Writes]:
        outer_count = len(self._bindings)
        nested = self.scopes.read_nested(partial(self._fill_nested, owner, block))
        while len(self._bindings) > outer_count:  # the block's own ids go out of scope
            self._bindings.popitem()
        return nested

    def _fill_nested(self, owner: str, block: Json) -> None:
        for position, arg in enumerate(block["args"]):
            cell = self._new_cell(f"{owner}.arg{position}", arg["TT"], arg["#"])
            self._bind(arg["#"], cell)
            self.scopes.block.args.append(cell.declared)
        self._read_block(block)

    def _py_layer(self, saved: Json) -> None:
        """A function with a gradient of its own; the first region is the function."""
        body, writes = self._read_nested("pylayer", _only_block(saved["regions"][0]))
        if body.args:
            raise damaged("a pylayer's block takes arguments")
        self.scopes.inline(body, writes)
        for value, result in zip(body.results, saved["O"], strict=True):
            op = Op("assign", [value], [], saved_type="pylayer")
            self.scopes.add(op)
            self._define_results(op, [result])

    def _combine(self, saved: Json) -> None:
        self._bind(saved["O"][0][0], [self._cell(value_id) for value_id in saved["I"]])

    def _split(self, saved: Json) -> None:
        for (value_id, _), cell in zip(saved["O"], _cells(self._lookup(saved["I"][0])), strict=True):
            self._bind(value_id, cell)

    def _slice(self, saved: Json) -> None:
        cells = _cells(self._lookup(saved["I"][0]))
        self._bind(saved["O"][0][0], cells[dict(saved["A"])["index"]])

    def _yield(self, saved: Json) -> None:
        self.scopes.block.results = _expect_tensors(self._operands(saved))

    def _fetch(self, saved: Json) -> None:
        attrs, cell = dict(saved["A"]), self._cell(saved["I"][0])
        self.scopes.add_fetch(attrs["col"], _expect_string(attrs["name"]), self.scopes.read(cell))
        for value_id, _ in saved["O"]:
            self._bind(value_id, cell)

    def _bind(self, value_id: Id, binding: _Binding) -> None:
        if value_id in self._bindings:
            raise damaged(f"value {value_id} is defined twice")
        self._bindings[value_id] = binding

    def _lookup(self, value_id: Id) -> _Binding:
        try:
            return self._bindings[value_id]
        except KeyError:
            raise damaged(f"value {value_id} is used where it is not defined") from None

    def _cell(self, value_id: Id) -> Cell:
        if not isinstance(cell := self._lookup(value_id), Cell):
            raise damaged(f"value {value_id} is not a tensor")
        return cell


def _cells(binding: _Binding) -> list[Cell]:
    return [binding] if isinstance(binding, Cell) else binding or []


def _expect_tensors(operands: list[Operand]) -> list[Var]:
    tensors = [operand for operand in operands if isinstance(operand, Var)]
    if len(tensors) < len(operands):
        raise damaged("a loop or a branch has an operand or a result that is not a tensor")
    return tensors


def _expect_string(value: Json) -> str:
    if not isinstance(value, str):
        raise damaged("a name is not a string")
    return value
