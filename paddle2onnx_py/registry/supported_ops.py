"""What the registry supports, for listings."""

from paddle2onnx_py import registry
from paddle2onnx_py.ir.traits import Trait
from paddle2onnx_py.parser.legacy_ops import RULES
from paddle2onnx_py.parser.legacy_ops.rows import Row

# The modules of mappers in each family. A folder stands for its modules that are not named.
_FAMILIES = {
    "activation": "nn.activation nn.softmax",
    "attention": "nn.attention nn.fused",
    "complex numbers": "tensor.complex",
    "control flow": "control_flow",
    "convolution": "nn.conv nn.deformable",
    "creation": "tensor.creation",
    "derivatives": "gradients",
    "detection": "detection",
    "graph learning": "math.segments",
    "indexing": "tensor.gather tensor.scatter tensor.slicing",
    "linear algebra": "linalg",
    "logic": "math.bitwise math.logic",
    "loss": "nn.losses nn.sequence_losses",
    "manipulation": "tensor",
    "math": "math",
    "normalization": "nn.normalization",
    "pooling": "nn.pool",
    "quantization": "quantize",
    "random": "nn.dropout random",
    "recommendation": "nn.recommendation",
    "reduction": "math.cumulative math.reduce",
    "search and sort": "tensor.sorting tensor.unique",
    "sequence": "nn.decoding nn.rnn sequence",
    "signal": "math.fourier",
    "tensor array": "control_flow.list_ops",
    "vision": "nn.grid nn.interpolate nn.pixels",
}
_FAMILY_OF = {module: family for family, modules in _FAMILIES.items() for module in modules.split()}


def supported_ops() -> dict[str, dict[str, list[str]]]:
    """By family, Paddle's ops that have a mapper, each with the other names that legacy programs give it.

    A legacy op that becomes different ops from case to case is listed in the family "legacy".
    """
    families: dict[str, dict[str, list[str]]] = {}
    aliases: dict[str, list[str]] = {}
    for op_type in sorted(registry.mappers()):
        if (mapper := registry.default_mapper(op_type)).traits is not Trait.INTERNAL:
            families.setdefault(_family(mapper), {})[op_type] = aliases[op_type] = []
    for name, rule in sorted(RULES.items()):
        if name in aliases:
            continue
        if not isinstance(rule, Row):
            families.setdefault("legacy", {})[name] = []
        elif rule.type in aliases:
            aliases[rule.type].append(name)
    return dict(sorted(families.items()))


def _family(mapper: registry.Mapper) -> str:
    module = mapper.function.__module__.removeprefix(f"{registry.PACKAGE}.")
    return _FAMILY_OF.get(module) or _FAMILY_OF.get(module.partition(".")[0], "other")
