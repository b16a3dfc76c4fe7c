"""A verdict, and the ones that follow directly from a cause."""

from dataclasses import dataclass, field

from paddle2onnx_py.verification.report import Cause, Point, Status


@dataclass(frozen=True)
class Verdict:
    status: Status
    summary: str = ""
    cause: Cause | None = None
    trace: list[Point] = field(default_factory=list)  # of the run that shows the cause
    agreement: float = 1  # the share of choices that rounding has left the same

    def severity(self) -> tuple[int, float, bool]:
        """Of the verdicts on several runs, the most severe one counts."""
        return ["passed", "inconclusive", "mismatch"].index(self.status), -self.agreement, bool(self.summary)


def blame(cause: Cause, trace: list[Point]) -> Verdict:
    where = "".join(f", in {place}" for place in reversed(cause.within))
    return Verdict("mismatch", f"the first op that differs is {cause.op} ({cause.type}){where}", cause, trace)
