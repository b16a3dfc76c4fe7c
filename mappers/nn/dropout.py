"""Dropout. In training mode it stays random, as it does in Paddle Inference."""

from paddle2onnx_py import Helper, Trait, Value, mapper
from paddle2onnx_py.ir.dtypes import FLOAT32, UINT8
from paddle2onnx_py.ir.program import Op


def _dropout_traits(op: Op) -> Trait:
    return Trait.NONE if op.attrs.get("is_test") else Trait.RANDOM


@mapper("dropout", traits=_dropout_traits)
def dropout(
    g: Helper,
    x: Value,
    seed_tensor: Value | None,
    rate: Value | None,
    *,
    p: float = 0.5,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
) -> tuple[Value, Value | None]:
    upscales = mode == "upscale_in_train"
    if is_test and upscales:
        return x, None
    rate = g.cast(g.scalar(rate or g.constant(p)), FLOAT32)
    keep_rate = g.cast(1 - rate, x.dtype)
    if is_test:
        return x * keep_rate, None
    draws = g.RandomUniformLike(x, dtype=FLOAT32, seed=seed if fix_seed and seed else None)
    is_kept = g.GreaterOrEqual(draws, rate)
    return g.Where(is_kept, x / keep_rate if upscales else x, 0), g.cast(is_kept, UINT8)


def inverted_dropout(g: Helper, x: Value, rate: float, is_test: bool) -> Value:
    """The dropout inside a fused layer."""
    return dropout(g, x, None, None, p=rate, is_test=is_test or not rate, mode="upscale_in_train")[0]


@mapper("fused_dropout_add", ignore=["seed", "fix_seed"], traits=_dropout_traits)
def dropout_add(
    g: Helper, x: Value, y: Value, seed_tensor: Value | None, *, p: float, is_test: bool, mode: str
) -> Value:
    return dropout(g, x, None, None, p=p, is_test=is_test, mode=mode)[0] + y
