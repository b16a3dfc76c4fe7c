"""A report as one self-contained HTML page."""

import math
from collections.abc import Iterable, Sequence
from html import escape

from paddle2onnx_py.verification.report import Point, Report, text

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --ink: #1c2330; --faint: #667085; --line: #d9dee7; --paper: #fff;
  --passed: #177245; --mismatch: #c0262d; --inconclusive: #9a6700; --total: #2563eb; --own: #d97706 }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --faint: #98a2b3; --line: #343b48;
  --paper: #14181f; --passed: #4cc38a; --mismatch: #ff7b7f; --inconclusive: #e3b341; --total: #6ea8fe } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin: 0; text-transform: capitalize } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
h1 + p { font-size: 1.1rem; margin-top: .2rem } p, dd, td { overflow-wrap: anywhere }
.passed { color: var(--passed) } .mismatch { color: var(--mismatch) }
.inconclusive { color: var(--inconclusive) } .total { color: var(--total) } .own { color: var(--own) }
dl { display: grid; grid-template-columns: 6rem 1fr; gap: .1rem 1rem } dd { margin: 0 }
dt, th, figcaption { color: var(--faint) } figure { margin: 0 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0;
  border-bottom: 1px solid var(--line) }
td:nth-child(2) { min-width: 9rem }
th, td:nth-child(3), td:nth-child(4), td:nth-child(5) { white-space: nowrap }
svg { width: 100%; font-size: 12px } svg text { fill: var(--faint) } svg line { stroke: var(--line) }
svg line.limit { stroke: var(--faint); stroke-dasharray: 4 4 }
svg line.cause { stroke: currentColor; stroke-dasharray: 4 4 } svg text.cause { fill: currentColor }
polyline { fill: none; stroke: var(--total); stroke-width: 1.5 } circle { fill: var(--own) }
"""
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 950, 24, 294
_LOWEST, _HIGHEST = -9, 1  # powers of ten


def render_page(report: Report) -> str:
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{report.verdict}: {escape(report.onnx)}</title>\n<style>{_STYLE}</style>",
        f'<h1 class="{report.verdict}">{report.verdict}</h1>',
        *(f"<p>{escape(line)}</p>" for line in (report.summary, *report.notes)),
        _render_facts(text.facts(report)),
    ]
    if report.cause:
        title = text.CAUSE_TITLES[report.cause.kind]
        parts += f"<h2>{title}</h2>", _render_facts(text.cause_facts(report.cause))
    if report.trace:
        parts += "<h2>Relative error along the graph</h2>", _render_chart(report)
    if rows := [_render_row("td", row) for row in text.output_rows(report)]:
        parts += "<h2>Outputs</h2>\n<table>", _render_row("th", text.HEADINGS), *rows, "</table>"
    # A file name that is not in the system's encoding has surrogates.
    return "\n".join([*parts, "</html>\n"]).encode("utf-8", "backslashreplace").decode()


def _render_facts(facts: Iterable[tuple[str, str]]) -> str:
    return f"<dl>{''.join(f'<dt>{escape(label)}</dt><dd>{escape(fact)}</dd>' for label, fact in facts)}</dl>"


def _render_row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _render_chart(report: Report) -> str:
    points = report.trace
    xs = [round(_LEFT + (_RIGHT - _LEFT) * (index + 0.5) / len(points), 1) for index in range(len(points))]
    marks: list[str] = []
    for power in range(_LOWEST, _HIGHEST + 1, 2):
        y, label = _chart_y(10.0**power), f"1e{power}" if power > _LOWEST else "0"
        marks += _render_line(_LEFT, y, _RIGHT, y), _render_text(_LEFT - 8, y + 4, label, "end")
    y = _chart_y(report.rtol)
    marks.append(_render_line(_LEFT, y, _RIGHT, y, "limit"))
    marks.append(_render_text(_LEFT + 4, y - 5, "tolerance", "start"))
    for x, point in zip(xs, points, strict=True):
        if point.is_cause and report.cause:
            anchor = "end" if x > (_LEFT + _RIGHT) / 2 else "start"
            label = f"{report.cause.op}: {text.CAUSE_TITLES[report.cause.kind].lower()}"
            marks.append(_render_line(x, _TOP - 6, x, _BOTTOM, f"cause {report.verdict}"))
            marks.append(_render_text(x, _TOP - 10, label, anchor, f"cause {report.verdict}"))
    line = " ".join(f"{x},{_chart_y(point.error)}" for x, point in zip(xs, points, strict=True))
    marks.append(f'<polyline points="{line}"/>')
    radius = 4 if len(points) < 100 else 2
    marks += (_render_dot(x, point, radius) for x, point in zip(xs, points, strict=True))
    for x, anchor, point in ((_LEFT, "start", points[0]), (_RIGHT, "end", points[-1])):
        marks.append(_render_text(x, _BOTTOM + 20, point.op.rpartition("/")[2], anchor))
    drawing = "\n".join(marks)
    return (
        f'<figure><svg viewBox="0 0 960 322" role="img" aria-label="Relative error by op">\n{drawing}\n</svg>'
        f"<figcaption>The chart shows the {len(points):,} shared tensors in execution order. "
        'The <b class="total">line</b> is the accumulated error. '
        "The <b class=\"own\">dots</b> are each op's own error, given Paddle's operands. "
        "Point at a dot to see its op. A tensor with the wrong shape is at the top. "
        "An error that only rounding or a tie causes may lie above the tolerance.</figcaption></figure>"
    )


def _render_line(x1: float, y1: float, x2: float, y2: float, style: str = "") -> str:
    return f'<line class="{style}" x1="{x1}" x2="{x2}" y1="{y1}" y2="{y2}"/>'


def _render_text(x: float, y: float, label: str, anchor: str, style: str = "") -> str:
    return f'<text class="{style}" x="{x}" y="{y}" text-anchor="{anchor}">{escape(label)}</text>'


def _render_dot(x: float, point: Point, radius: int) -> str:
    errors = f"accumulated {text.format_error(point.error)}, own {text.format_error(point.own_error)}"
    title = escape(f"{point.op} → {point.tensor}: {errors}")
    return f'<circle cx="{x}" cy="{_chart_y(point.own_error)}" r="{radius}"><title>{title}</title></circle>'


def _chart_y(error: float | None) -> float:
    power = _HIGHEST if error is None else min(math.log10(max(error, 10.0**_LOWEST)), _HIGHEST)
    return round(_BOTTOM - (_BOTTOM - _TOP) * (power - _LOWEST) / (_HIGHEST - _LOWEST), 1)
