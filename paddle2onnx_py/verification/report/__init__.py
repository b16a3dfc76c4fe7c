"""The result of a verification. Its field names are those of the JSON report."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from paddle2onnx_py.errors import VerificationError, printable

Status: TypeAlias = Literal["passed", "mismatch", "inconclusive"]
CauseKind: TypeAlias = Literal["fault", "rounding", "tie", "version", "undefined"]


@dataclass(frozen=True)
class Comparison:
    """One tensor from both runtimes. `dtype` and `shape` are Paddle's."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    abs_error: float | None = None  # the largest among finite values; None if the shapes differ
    rel_error: float | None = None  # likewise, over the value's magnitude plus the tensor's typical one
    problem: str | None = None  # None if they agree
    note: str | None = None


@dataclass
class Run:
    """One set of inputs, given to both runtimes."""

    source: str
    inputs: dict[str, tuple[int, ...]]
    outputs: list[Comparison] = field(default_factory=list)
    problem: str | None = None  # why the outputs could not be compared
    note: str | None = None

    @property
    def agrees(self) -> bool:
        return self.problem is None and all(output.problem is None for output in self.outputs)


@dataclass(frozen=True)
class Cause:
    """The first Paddle op at which the two models differ.

    - `fault`: it gives another result from the same operands.
    - `rounding`: every op agrees on the same operands, but the accumulated error exceeds the tolerance here.
    - `tie`: likewise, but this op makes a discrete choice, which a rounding error changed.
    - `version`: this Paddle computes the op differently from the one that saved the model.
    - `undefined`: the op has no defined result for these operands.
    """

    kind: CauseKind
    op: str
    type: str
    layer: str
    problem: str
    within: tuple[str, ...] = ()  # the loops and branches around it, from the outermost
    covers: tuple[str, ...] = ()  # all the ops since the last tensors that both runtimes have
    operands: dict[str, tuple[int, ...]] = field(default_factory=dict)  # those tensors' shapes
    result: Comparison | None = None


@dataclass(frozen=True)
class Point:
    """The relative error of one tensor along the graph; None if its shapes differ."""

    op: str
    tensor: str
    error: float | None  # accumulated from the inputs on
    own_error: float | None  # with the op given Paddle's operands
    is_cause: bool = False  # whether the fault is in this op, or in a loop or a branch that gives it


@dataclass
class Report:
    model: str
    onnx: str
    seed: int
    rtol: float | None = None
    atol: float | None = None  # None: rtol times each tensor's typical magnitude
    verdict: Status = "inconclusive"
    summary: str = ""
    paddle: str = ""  # its version
    onnxruntime: str = ""
    runs: list[Run] = field(default_factory=list)
    cause: Cause | None = None
    trace: list[Point] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    runtime: str = ""  # the target's own runtime, if the file was given to it too

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """Plain values, all of which JSON can hold."""
        return dataclasses.asdict(self)


class NotPassedError(VerificationError):
    """A conversion that was verified and did not pass."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return printable(f"{self.report.model}: {self.report.verdict}: {self.report.summary}")
