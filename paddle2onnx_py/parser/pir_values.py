"""The types and attributes of PIR JSON."""

from functools import lru_cache
from typing import Any, TypeAlias

from paddle2onnx_py.parser.element_types import BY_NAME, BY_PIR_TAG
from paddle2onnx_py.program import Var

Json: TypeAlias = Any

_PLAIN_TAGS = frozenset(
    {"0.a_bool", "0.a_i32", "0.a_i64", "0.a_index", "0.a_f32", "0.a_f64", "0.a_str", "1.a_intarray"}
)
_BOOKKEEPING = frozenset(
    {
        "place",
        "stop_gradient",
        "persistable",
        "op_callstack",
        "op_namescope",
        "op_role",
        "op_device",
        "op_dist_attr",
        "chunk_id",
        "origin_id",
    }
)


def declare(name: str, result: Json, value_id: int) -> Var:
    """A variable of the type that `result` gives."""
    tag = result["#"]
    if tag != "0.t_dtensor" and tag != "1.t_dense_tensor_array":
        return Var(name, saved_as=value_id)
    details = result["D"]
    return Var(
        name, BY_PIR_TAG.get(details[0]["#"]), _shape(*details[1]), tag != "0.t_dtensor", None, value_id
    )


@lru_cache(maxsize=4096)
def _shape(*dims: int) -> tuple[int | None, ...]:
    return tuple(None if dim < 0 else int(dim) for dim in dims)


def attributes(entries: list[Json]) -> dict[str, Any]:
    attrs = {}
    for entry in entries:
        name = entry["N"]
        if name not in _BOOKKEEPING:
            tagged = entry["AT"]
            attrs[name] = tagged["D"] if tagged["#"] in _PLAIN_TAGS and "D" in tagged else _decode(tagged)
    return attrs


def _decode(tagged: Json) -> Any:
    if "VD" in tagged:  # "INF", "-INF" or "NaN", which JSON has no numbers for
        return float(tagged["VD"])
    tag, data = tagged["#"], tagged.get("D")
    if tag == "0.a_array":
        return [_decode(item) for item in data]
    if tag == "1.a_dtype":
        return None if data.startswith("Undefined") else BY_NAME.get(data, data)
    if tag == "1.a_scalar":
        return complex(*data[1:]) if data[0].startswith("complex") else data[1]
    if tag in ("0.a_c64", "0.a_c128"):
        return complex(*data)
    if tag == "0.a_type":
        return BY_PIR_TAG.get(data["#"], data["#"])
    return data
