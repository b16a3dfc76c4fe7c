"""What a conversion must know of the runtime that will run its file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from paddle2onnx_py.options import DEFAULT_OPSET, OPSETS

if TYPE_CHECKING:
    from paddle2onnx_py.analysis.manager import Analyses
    from paddle2onnx_py.ir.dtypes import DType
    from paddle2onnx_py.ir.graph import Graph, Node
    from paddle2onnx_py.rewriter import Rules


@dataclass(frozen=True, kw_only=True, eq=False)
class Target:
    """A runtime at one opset. The defaults describe the ONNX standard alone.

    The fields stand in the order in which a conversion uses them.
    """

    runtime: str = "ONNX"  # its name in messages
    opset: int = DEFAULT_OPSET
    opsets: range = OPSETS  # those that it loads
    needs_static_shapes: bool = False
    # A stricter target that is used in place of this one if every input has fixed sizes.
    static_variant: Target | None = None

    # What to emit in place of a composite's own decomposition.
    composites: Mapping[Any, Callable[..., Any]] = field(default_factory=dict)
    # Passes over the graph as the mappers emitted it, for rewrites that need an analysis.
    after_mapping: Sequence[Callable[[Graph, Analyses], None]] = ()
    # Rules that make the model faster in this runtime. They run with the passes.
    fusions: Sequence[Rules] = ()
    # The activations that its 8-bit kernels take. None if it would run a quantized file in floats.
    int8_activations: Literal["unsigned", "symmetric"] | None = "unsigned"
    folds_casts: bool = True  # whether a weight may be stored in a narrower type than the op reads
    # Passes over the optimized graph, for what a rule on one node cannot see.
    before_lowering: Sequence[Callable[[Graph, Target], None]] = ()
    # Whether it cannot run an op in a dtype at an opset. Lowering then decomposes the op, casts, or refuses.
    lacks_kernel: Callable[[str, DType, int], bool] = lambda op_type, dtype, opset: False
    # Rules that are tried before the standard decompositions.
    decompositions: Sequence[Rules] = ()
    # Rules that run when nothing is left to decompose, and so see the nodes that the runtime will load.
    workarounds: Sequence[Rules] = ()
    # Passes that run once, after the workarounds. What they emit is not decomposed.
    after_lowering: Sequence[Callable[[Graph, Target], None]] = ()
    # Why the runtime would reject a lowered node or compute it wrongly. The model is then refused.
    explain_unsupported: Callable[[Node], str | None] = lambda node: None


STANDARD = Target()
