"""The text of a report, for the terminal and for the HTML page."""

from collections.abc import Iterator, Mapping

from paddle2onnx_py.errors import printable
from paddle2onnx_py.support.tables import format_table
from paddle2onnx_py.verification.report import Cause, Report

HEADINGS = ("run", "output", "type", "abs error", "rel error", "result")
CAUSE_TITLES = {
    "fault": "First op that differs",
    "rounding": "Where rounding errors exceed the tolerance",
    "tie": "Where rounding decides a near tie",
    "undefined": "Where the result is not defined",
    "version": "First op that differs",
}
_MAX_LISTED = 8


def describe(report: Report) -> str:
    """For a terminal. Control characters in a model's names are escaped."""
    lines = [f"{label:10}{text}" for label, text in facts(report)]
    if rows := list(output_rows(report)):
        lines += ["", *format_table([HEADINGS, *rows])]
    if report.cause:
        lines += ["", CAUSE_TITLES[report.cause.kind]]
        lines += [f"  {label:10}{text}" for label, text in cause_facts(report.cause)]
    lines += ["", *report.notes, f"{report.verdict}: {report.summary}"]
    return "\n".join(printable(line).replace("\n", r"\n") for line in lines)


def facts(report: Report) -> Iterator[tuple[str, str]]:
    yield "Paddle", report.model + (f" (Paddle Inference {report.paddle})" if report.paddle else "")
    yield "ONNX", f"{report.onnx} (ONNX Runtime {report.onnxruntime})"
    if report.rtol is not None:
        atol = "rtol x typical magnitude" if report.atol is None else f"{report.atol:g}"
        yield "tolerance", f"rtol {report.rtol:g}, atol {atol}"
    for number, run in enumerate(report.runs, 1):
        source = f"seed {report.seed}" if run.source == "generated" else run.source
        note = f"; {run.note}" if run.note else ""
        yield f"run {number}", f"{_format_shapes(run.inputs)} ({source}){note}"


def output_rows(report: Report) -> Iterator[tuple[str, ...]]:
    for number, run in enumerate(report.runs, 1):
        for x in run.outputs:
            result = f"differs: {x.problem}" if x.problem else "ok" + (f" ({x.note})" if x.note else "")
            errors = map(format_error, (x.abs_error, x.rel_error))
            yield str(number), x.name, f"{x.dtype}{list(x.shape)}", *errors, result


def cause_facts(cause: Cause) -> Iterator[tuple[str, str]]:
    yield "op", f"{cause.op} ({cause.type})"
    if cause.layer:
        yield "layer", cause.layer
    for place in cause.within:
        yield "inside", place
    if len(cause.covers) > 1:
        earlier = len(cause.covers) - _MAX_LISTED
        listed = ", ".join(cause.covers[-_MAX_LISTED:])
        yield "covers", listed + (f" and {earlier} earlier ops" if earlier > 0 else "")
    if cause.operands:
        yield "operands", _format_shapes(cause.operands)
    if (result := cause.result) is not None:
        yield "result", f"{result.name}: {result.dtype}{list(result.shape)}"
        if result.abs_error is not None:
            absolute, relative = format_error(result.abs_error), format_error(result.rel_error)
            yield "error", f"{absolute} absolute, {relative} relative"
    yield "problem", cause.problem


def format_error(error: float | None) -> str:
    return "-" if error is None else f"{error:.1e}" if error else "0"


def _format_shapes(shapes: Mapping[str, tuple[int, ...]]) -> str:
    listed = [f"{name}{list(shape)}" for name, shape in shapes.items()]
    more = len(listed) - _MAX_LISTED
    return (", ".join(listed[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")) or "no inputs"
