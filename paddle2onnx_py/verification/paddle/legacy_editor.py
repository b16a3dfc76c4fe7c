"""The program editor for ProgramDesc, the protobuf format of Paddle 1 and 2."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from paddle2onnx_py.ir.dtypes import BOOL, FLOAT32, INT64, Array, DType
from paddle2onnx_py.ir.program import Op, Var
from paddle2onnx_py.parser import legacy_schema as schema
from paddle2onnx_py.parser.legacy_schema import OpDesc, ProgramDesc, VarNames, decode_attr, encode_attr
from paddle2onnx_py.verification.paddle.allowlist import Site
from paddle2onnx_py.verification.paddle.editor import ProgramEditor, Statement

_IO_TYPES = {"feed": schema.encode_type(schema.FEED_LIST), "fetch": schema.encode_type(schema.FETCH_LIST)}
_STRUCTURAL = ("feed", "fetch", "pylayer")  # the parser makes no op of these
# From Paddle 2.5 on, only these ops honor what oneDNN's passes have fused into the plain ones.
_FUSED_TYPES = {
    **{name: f"fused_{name}" for name in ("conv2d", "conv3d", "elementwise_add", "elementwise_mul")},
    "depthwise_conv2d": "fused_conv2d",
    "matmul_v2": "fused_matmul",
}


class LegacyEditor(ProgramEditor):
    def __init__(self, saved: bytes, allowed: Mapping[Site, str], weights: Collection[str]) -> None:
        super().__init__()
        self._desc = ProgramDesc.FromString(saved)
        self._saved_blocks = ProgramDesc.FromString(saved).blocks
        self._main = self._desc.blocks[0]
        self._withheld: set[Site] = set()
        for number, block in enumerate(self._desc.blocks):
            for position, op in reversed(list(enumerate(block.ops))):
                if op.type not in (allowed.get((number, position)), *_STRUCTURAL):
                    self._withheld.add((number, position))
                    del block.ops[position]
                elif op.type in _FUSED_TYPES and _has_fusions(op):
                    for copy in (op, self._saved_blocks[number].ops[position]):
                        copy.type = _FUSED_TYPES[copy.type]
            for var in block.vars:  # Paddle loads each persistable one, and may take its name for a path
                var.persistable &= var.name in weights or var.type in _IO_TYPES.values()
        self._declared = {var.name for var in self._main.vars}
        self._feed_ops: list[Any] = []
        self._fetch_ops: list[Any] = []
        for name, encoded_type in _IO_TYPES.items():
            if name not in self._declared:
                self._main.vars.add(name=name, type=encoded_type, persistable=True)

    def count_ops(self, block: int) -> int:
        return len(self._saved_blocks[block].ops)

    def find_site(self, var: Var, producer: Op) -> Site | None:
        return None if var.saved_as is None else producer.saved_at

    def copy(self, site: Site) -> None:
        if site not in self._withheld and (op := self._saved_op(site)).type not in ("feed", "fetch"):
            self._append(op)

    def feed(self, var: Var, name: str, array: Array) -> None:
        self._declare(name, array.dtype, array.shape)
        column = encode_attr("col", "int", len(self._feed_ops))
        self._feed_ops.append(_make_op("feed", name, column, X="feed"))
        target = str(var.saved_as)
        assign = _make_op("assign", target, X=name)
        self._statements.append(Statement(assign, writes=[target], kills=[target]))

    def fetch(self, var: Var, name: str) -> None:
        self._declare(name, var.dtype or FLOAT32, [-1 if size is None else size for size in var.shape or ()])
        self._fetch(str(var.saved_as), name)

    def copy_loop(self, site: Site, limit: int, count_name: str | None = None) -> None:
        """The loop gets a copy of its block, which also counts and computes a new condition."""
        loop, number = OpDesc(), len(self._desc.blocks)
        loop.CopyFrom(self._saved_op(site))
        (condition,) = next(slot.vars for slot in loop.inputs if slot.name == "Condition")
        count, bound, below, running = added = [
            f"verify.loop_{number}.{part}" for part in ("count", "bound", "below", "running")
        ]
        for name, dtype in zip(added, (INT64, INT64, BOOL, BOOL), strict=True):
            self._declare(name, dtype, [1])
        tests = [
            _make_op("less_than", below, X=count, Y=bound),
            _make_op("logical_and", running, X=condition, Y=below),
        ]
        for op in (_make_constant(count, 0), _make_constant(bound, limit), *tests):
            self._append(op)

        body = self._desc.blocks.add()
        body.CopyFrom(self._desc.blocks[_sub_block(loop)])
        body.index, body.parent = number, 0
        body.ops.extend([_make_op("increment", count, encode_attr("step", "float", 1), X=count), *tests])
        loop.attrs[:] = [attr for attr in loop.attrs if decode_attr(attr)[0] != "sub_block"]
        loop.attrs.append(encode_attr("sub_block", "block", number))
        for slot in (*loop.inputs, *loop.outputs):
            if slot.name == "Condition":
                slot.vars[:] = [running]
            elif slot.name in ("X", "Out"):
                extra = [condition, *added] if slot.name == "X" else [condition, count, below, running]
                slot.vars.extend([name for name in extra if name not in slot.vars])
        self._append(loop)
        if count_name:
            self._declare(count_name, INT64, [1])
            self._fetch(count, count_name)

    def enter_block(self, site: Site, branch: int) -> int:
        number = _sub_block(self._saved_op(site))
        local_vars = self._desc.blocks[number].vars
        self._main.vars.extend([var for var in local_vars if var.name not in self._declared])
        self._declared.update(var.name for var in local_vars)
        return number

    def leave_block(self, site: Site, branch: int) -> None:
        """A block has no results: it writes the outer variables."""

    def serialize_unedited(self) -> bytes:
        return bytes(self._desc.SerializeToString())

    def _serialize(self, main_ops: list[Any]) -> bytes:
        del self._main.ops[:]
        self._main.ops.extend([*self._feed_ops, *main_ops, *self._fetch_ops])
        return bytes(self._desc.SerializeToString())

    def _saved_op(self, site: Site) -> Any:
        return self._saved_blocks[site[0]].ops[site[1]]

    def _declare(self, name: str, dtype: DType, shape: Sequence[int]) -> None:
        self._main.vars.add(name=name, type=schema.encode_tensor_type(dtype, shape))

    def _fetch(self, source: str, name: str) -> None:
        self._statements.append(Statement(_make_op("assign", name, X=source), [source], is_required=True))
        column = encode_attr("col", "int", len(self._fetch_ops))
        self._fetch_ops.append(_make_op("fetch", "fetch", column, X=name))

    def _append(self, op: Any) -> None:
        reads: set[str] = set()
        writes: set[str] = set()
        for inner, attrs in self._walk(op):
            reads.update(name for slot in inner.inputs for name in slot.vars)
            reads.update(name for x in attrs.values() if isinstance(x, VarNames) for name in x.names)
            writes.update(name for slot in inner.outputs for name in slot.vars)
        self._statements.append(Statement(op, reads, writes))

    def _walk(self, op: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The op and those nested in it, each with its attributes."""
        yield op, (attrs := dict(map(decode_attr, op.attrs)))
        if number := attrs.get("sub_block"):
            for nested in self._desc.blocks[number].ops:
                yield from self._walk(nested)


def _has_fusions(op: Any) -> bool:
    attrs = dict(map(decode_attr, (attr for attr in op.attrs if b"fuse" in attr or b"use_mkldnn" in attr)))
    has_bias = any(slot.name == "Bias" and slot.vars for slot in op.inputs)
    switches = (attrs[name] for name in attrs if name.startswith(("fuse_activation", "fused_transpose")))
    return bool(attrs.get("use_mkldnn")) and (has_bias or any(switches))


def _sub_block(op: Any) -> int:
    return int(dict(map(decode_attr, op.attrs))["sub_block"])


def _make_op(op_type: str, output: str, *attrs: bytes, **inputs: str) -> Any:
    slots = [{"name": slot, "vars": [name]} for slot, name in inputs.items()]
    return OpDesc(type=op_type, inputs=slots, outputs=[{"name": "Out", "vars": [output]}], attrs=attrs)


def _make_constant(name: str, number: int) -> Any:
    attrs = (
        encode_attr("shape", "longs", [1]),
        encode_attr("dtype", "int", schema.DTYPE_CODES[INT64]),
        encode_attr("value", "float", number),
        encode_attr("str_value", "string", str(number).encode()),
    )
    return _make_op("fill_constant", name, *attrs)
