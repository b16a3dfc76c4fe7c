"""The outcome of each model of a batch."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from paddle2onnx_py import __version__

Status: TypeAlias = Literal["converted", "unchanged", "failed"]
Reason: TypeAlias = Literal["broken", "refused", "options", "unwritable", "unverified", "timeout", "crashed"]

STATUSES: tuple[Status, ...] = ("converted", "unchanged", "failed")
REPORT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Outcome:
    model: Path
    output: Path  # after a failure, whatever was there before is still there
    status: Status
    seconds: float = 0
    warnings: list[str] = field(default_factory=list)
    # Of a model that converted:
    opset: int | None = None
    nodes: int | None = None
    nbytes: int | None = None
    data_path: Path | None = None
    verified: bool = False
    side_files: list[Path] = field(default_factory=list)  # the copies beside the output; not in the report
    # Of one that failed:
    reason: Reason | None = None
    error: str | None = None
    missing: dict[str, int] = field(default_factory=dict)  # the ops that have no mapper, with their counts

    def to_dict(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in Outcome.__slots__ if name != "side_files"}
        return {name: str(value) if isinstance(value, Path) else value for name, value in values.items()}


class Occupied(Outcome):
    """A failure because the output holds something else. Under another name, the model would convert."""


@dataclass(frozen=True)
class Batch:
    """What `convert_many` did, with the outcomes in the order in which the models were found."""

    outcomes: list[Outcome]
    seconds: float

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def counts(self) -> dict[Status, int]:
        return {status: sum(outcome.status == status for outcome in self.outcomes) for status in STATUSES}

    @property
    def missing_ops(self) -> dict[str, int]:
        """How many models each op without a mapper blocks, the most first."""
        blocked = Counter(op for outcome in self.outcomes for op in outcome.missing)
        return dict(sorted(blocked.items(), key=lambda item: (-item[1], item[0])))

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": REPORT_VERSION,
            "converter": __version__,
            "seconds": round(self.seconds, 3),
            "counts": self.counts,
            "missing_ops": self.missing_ops,
            "models": [outcome.to_dict() for outcome in self.outcomes],
        }
