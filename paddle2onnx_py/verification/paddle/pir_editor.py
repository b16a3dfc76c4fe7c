"""The program editor for PIR JSON. Each appended op gets new ids, so a block can be copied many times."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from paddle2onnx_py.ir.dtypes import BOOL, INT64, Array, DType
from paddle2onnx_py.ir.program import Op, Var
from paddle2onnx_py.parser.element_types import BY_PIR_TAG
from paddle2onnx_py.parser.pir_json import Json
from paddle2onnx_py.parser.pir_ops import kind_of
from paddle2onnx_py.verification.paddle.allowlist import Site
from paddle2onnx_py.verification.paddle.editor import ProgramEditor, Statement

_TAGS = {dtype: tag for tag, dtype in BY_PIR_TAG.items()}
_INTERFACE = ("p", "1.data", "1.feed", "1.fetch", "0.shadow_output", "2.yield")
_STRUCTURAL = (*_INTERFACE, "0.combine", "0.split", "0.slice", "1.pylayer")  # the parser makes no op of these
_WITHHELD = "withheld"  # the tag of a disallowed op, of which only the results are kept
_CPU = "1.a_place", [1, 0, ""]


class PirEditor(ProgramEditor):
    def __init__(self, saved: bytes, allowed: Mapping[Site, str]) -> None:
        super().__init__()
        document = json.loads(saved)
        self._base_code, self._region = document["base_code"], document["program"]["regions"][0]
        self._version, self._allowed = self._base_code["version"], allowed
        self._blocks: list[Json] = []
        self._nested: dict[Site, list[int]] = {}
        self._index_region(self._region)
        self._counter = itertools.count(1)
        self._ids = {0: 0}  # saved id -> its current new id
        self._types: dict[int, Json] = {}
        self._storage: dict[int, int] = {}  # the result of an in-place op -> the value that it overwrote
        self._elements: dict[Var, int] = {}  # a part of a list of results -> the id that unpacks it
        self._columns = itertools.count()
        # The weights file has no names, so every weight must stay.
        weights = (op for op in self._blocks[0]["ops"] if op["#"] == "p")
        self._weights = [{**op, "O": self._define(op["O"], "%")} for op in weights]

    def _index_region(self, region: Json) -> int:
        """Number the blocks in the parser's order, and withhold the ops that are not allowed."""
        del region["blocks"][1:]
        number, block = len(self._blocks), (region["blocks"] or [{"args": [], "ops": []}])[0]
        self._blocks.append(block)
        for index, op in enumerate(block["ops"]):
            site, tag, regions = (number, index), op["#"], op.get("regions", [])
            if tag == "1.pylayer":
                for gradient in regions[1:]:
                    gradient["blocks"] = []
                regions = regions[:1]
            if regions:
                self._nested[site] = list(map(self._index_region, regions))
            if tag not in _STRUCTURAL and tag.partition(".")[2] != self._allowed.get(site):
                block["ops"][index] = {"#": _WITHHELD, "O": op["O"]}
        return number

    def serialize_unedited(self) -> bytes:
        return self._serialize(self._copy_ops(op for op in self._blocks[0]["ops"] if op["#"] != "p"))

    def count_ops(self, block: int) -> int:
        return len(self._blocks[block]["ops"])

    def find_site(self, var: Var, producer: Op) -> Site | None:
        parts = next((x for x in producer.outputs if isinstance(x, list) and var in x), None)
        if producer.saved_at is None or parts is None:
            return producer.saved_at
        block, start = producer.saved_at
        for index, later in enumerate(self._blocks[block]["ops"][start:], start):
            if later["#"] == "0.split" and later["I"][0]["%"] == var.saved_as:
                self._elements[var] = later["O"][parts.index(var)]["%"]
                return block, index
        return None

    def copy(self, site: Site) -> None:
        if (op := self._saved_op(site))["#"] not in _INTERFACE:
            for new in self._copy_ops([op]):
                self._append(new)

    def feed(self, var: Var, name: str, array: Array) -> None:
        shape = [-1] * array.ndim if var.shape is None or len(var.shape) != array.ndim else var.shape
        sizes = [size if size == actual else -1 for size, actual in zip(shape, array.shape, strict=True)]
        attrs = _source_attrs(array.dtype, sizes) | {"name": ("0.a_str", name)}
        op = self._make_op("1.data", [], _tensor_type(array.dtype, sizes), attrs)
        self._ids[self._saved_id(var)] = self._append(op)

    def fetch(self, var: Var, name: str) -> None:
        self._fetch(self._ids[self._saved_id(var)], name)

    def copy_loop(self, site: Site, limit: int, count_name: str | None = None) -> None:
        """The loop carries a counter too, which both of its conditions test."""
        saved = self._saved_op(site)
        if not limit and not count_name:  # the loop's results would be aliases, which Paddle then overwrites
            pairs = zip(saved["O"], saved["I"][1:], strict=True)
            self._ids.update({result["%"]: self._ids.get(start["%"], 0) for result, start in pairs})
            return
        op = self._renumber(saved)
        body, counter_type = op["regions"][0]["blocks"][0], _tensor_type(INT64, [])
        zero, one, bound = (self._append(self._make_constant(number)) for number in (0, 1, limit))

        def make_tests(condition: int, count: int) -> list[Json]:
            below = self._make_op("1.less_than", [count, bound], _tensor_type(BOOL, []))
            both = self._make_op("1.logical_and", [condition, _result_id(below)], self._types[condition])
            return [below, both]

        *_, running = map(self._append, make_tests(op["I"][0]["%"], zero))
        op["I"] = [{"%": running}, *op["I"][1:], {"%": zero}]
        body["args"].append({"#": -next(self._counter), "TT": counter_type})
        count = self._make_op("1.add", [body["args"][-1]["#"], one], counter_type)
        terminator = body["ops"].pop()
        tests = make_tests(terminator["I"][0]["%"], _result_id(count))
        terminator["I"] = [{"%": _result_id(tests[-1])}, *terminator["I"][1:], {"%": _result_id(count)}]
        body["ops"] += [count, *tests, terminator]
        op["O"].append(self._define({"%": None, "TT": counter_type}, "%"))
        op["OA"] = _result_attrs(len(op["O"]))
        self._append(op)
        if count_name:
            self._fetch(op["O"][-1]["%"], count_name)

    def enter_block(self, site: Site, branch: int) -> int:
        """Between the iterations of a loop, its results stand for the carried values."""
        number = self._nested[site][branch]
        for arg, result in zip(self._blocks[number]["args"], self._saved_op(site)["O"], strict=False):
            self._ids[arg["#"]] = self._ids[result["%"]]
        return number

    def leave_block(self, site: Site, branch: int) -> None:
        results, ops = self._saved_op(site)["O"], self._blocks[self._nested[site][branch]]["ops"]
        if results:
            values = [self._ids[operand["%"]] for operand in ops[-1]["I"][-len(results) :]]
            self._ids.update((result["%"], value) for result, value in zip(results, values, strict=True))

    def _serialize(self, main_ops: list[Any]) -> bytes:
        self._blocks[0]["ops"] = [*self._weights, *main_ops]
        return json.dumps({"base_code": self._base_code, "program": {"regions": [self._region]}}).encode()

    def _saved_op(self, site: Site) -> Json:
        return self._blocks[site[0]]["ops"][site[1]]

    def _saved_id(self, var: Var) -> Any:
        return self._elements.get(var, var.saved_as)

    def _define(self, value: Json, key: str) -> Json:
        """A copy of a result or of a block's argument, under a new id. Those of arguments are negative."""
        if value[key] == 0:
            return value
        self._ids[value[key]] = new = next(self._counter) * (1 if key == "%" else -1)
        self._types[new] = value["TT"]
        return {**value, key: new}

    def _copy_ops(self, saved: Iterable[Json]) -> list[Json]:
        """A withheld op's results get placeholders: no output needs them, but a block may yield them."""
        ops: list[Json] = []
        for op in saved:
            if op["#"] != _WITHHELD:
                ops.append(self._renumber(op))
                continue
            for result in op["O"]:
                if result["%"]:
                    self._ids[result["%"]] = self._add_placeholder(result["TT"], ops)
        return ops

    def _add_placeholder(self, declared: Json, ops: list[Json]) -> int:
        if declared["#"] == "0.t_vec":
            elements = [self._add_placeholder(element, ops) for element in declared["D"]]
            ops.append(self._make_op("0.combine", elements, declared))
        elif declared["#"] == "0.t_dtensor" and (dtype := BY_PIR_TAG.get(declared["D"][0]["#"])) is not None:
            ops.append(self._make_full(0, dtype, [1] * len(declared["D"][1]), declared))
        else:
            ops.append(self._make_constant(0))
        return _result_id(ops[-1])

    def _renumber(self, op: Json) -> Json:
        # An input that is not fed gets the null id 0. The ops that read it are dead code.
        new = {**op, "I": [{"%": self._ids.get(operand["%"], 0)} for operand in op["I"]]}
        if "regions" in op:
            new["regions"] = [{**x, "blocks": [*map(self._copy_block, x["blocks"])]} for x in op["regions"]]
        new["O"] = [self._define(result, "%") for result in op["O"]]
        return new

    def _copy_block(self, block: Json) -> Json:
        args = [self._define(arg, "#") for arg in block["args"]]
        return {**block, "args": args, "ops": self._copy_ops(block["ops"])}

    def _make_op(self, tag: str, operands: list[int], result_type: Json, attrs: Json = None) -> Json:
        return {
            "#": tag,
            "A": [{"N": name, "AT": {"#": kind, "D": data}} for name, (kind, data) in (attrs or {}).items()],
            "I": [{"%": operand} for operand in operands],
            "O": [self._define({"%": None, "TT": result_type}, "%")],
            "OA": _result_attrs(1),
        }

    def _make_constant(self, number: int) -> Json:
        return self._make_full(number, INT64, [], _tensor_type(INT64, []))

    def _make_full(self, number: int, dtype: DType, shape: list[int], declared: Json) -> Json:
        attrs = _source_attrs(dtype, shape) | {"value": ("0.a_f64", float(number))}
        return self._make_op("1.full", [], declared, attrs)

    def _fetch(self, value: int, name: str) -> None:
        copy = self._append(self._make_op("1.assign", [value], self._types[value]))
        attrs = {"name": ("0.a_str", name), "col": ("0.a_i32", next(self._columns))}
        op = self._make_op("1.fetch", [copy], self._types[value], attrs)
        op["OA"] += _result_attrs(1, "persistable")
        self._statements.append(Statement(op, [copy], is_required=True))

    def _append(self, op: Json) -> int:
        """Return the id of the op's first result."""
        storage = self._storage
        reads: set[int] = set()
        writes: set[int] = set()
        for inner in _walk(op):
            operands = [storage.get(operand["%"], operand["%"]) for operand in inner["I"]]
            target = kind_of(inner["#"], self._version).overwritten
            if target is not None and inner["O"] and target < len(operands):
                storage[_result_id(inner)] = operands[target]
            reads.update(operands)
            writes.update(storage.get(result["%"], result["%"]) for result in inner["O"])
        self._statements.append(Statement(op, reads, writes - {0}))
        return _result_id(op) if op["O"] else 0


def _walk(op: Json) -> Iterator[Json]:
    yield op
    for region in op.get("regions", ()):
        for block in region["blocks"]:
            for nested in block["ops"]:
                yield from _walk(nested)


def _result_id(op: Json) -> int:
    return int(op["O"][0]["%"])


def _result_attrs(count: int, name: str = "stop_gradient") -> list[Json]:
    return [{"N": name, "AT": {"#": "0.a_array", "D": [{"#": "0.a_bool", "D": True}] * count}}]


def _source_attrs(dtype: DType, shape: Sequence[int | None]) -> dict[str, tuple[str, Json]]:
    return {"shape": ("1.a_intarray", shape), "dtype": ("1.a_dtype", dtype.name), "place": _CPU}


def _tensor_type(dtype: DType, shape: Sequence[int | None]) -> Json:
    return {"#": "0.t_dtensor", "D": [{"#": _TAGS[dtype]}, shape, "NCHW", [], 0]}
