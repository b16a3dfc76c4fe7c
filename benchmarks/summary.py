"""Figures as text, and their ratios."""

from collections.abc import Iterable, Mapping
from statistics import geometric_mean

from benchmarks.converters import OURS
from benchmarks.trials import Figures, Row

BEST_PEER = "best peer"

# A figure's heading, and the factor to the heading's unit.
_COLUMNS = {
    "seconds": ("convert ms", 1e3),
    "api_seconds": ("API ms", 1e3),
    "megabytes": ("peak MB", 1),
    "nodes": ("nodes", 1),
    "load_seconds": ("load ms", 1e3),
    "run_seconds": ("run ms", 1e3),
}
HEADING = f"{'':22}" + "".join(f"{heading:>12}" for heading, _ in _COLUMNS.values())


def describe(title: str, row: Row) -> str:
    lines = [title]
    for name, figures in row.items():
        cells = (
            f"{figures[key] * factor:12.1f}" if key in figures else " " * 12
            for key, (_, factor) in _COLUMNS.items()
        )
        lines.append(f"  {name:20}{figures.get('fault') or ''.join(cells)}")
    return "\n".join(lines)


def ratios(rows: Mapping[str, Row]) -> dict[str, dict[str, Figures]]:
    """For each peer and figure, the peer's over ours on the models that both get right. Above 1, we win."""
    found: dict[str, dict[str, dict[str, float]]] = {}
    for model, row in rows.items():
        peers = {name: figures for name, figures in row.items() if name != OURS and "fault" not in figures}
        for name, figures in {**peers, BEST_PEER: _best(peers.values())}.items():
            if "api_seconds" in row.get(OURS, ()) and "seconds" in figures:
                figures = {**figures, "api_seconds": figures["seconds"]}
            for key in _COLUMNS:
                if figures.get(key) and row.get(OURS, {}).get(key):
                    found.setdefault(name, {}).setdefault(key, {})[model] = figures[key] / row[OURS][key]
    return {name: {key: _spread(each) for key, each in by_key.items()} for name, by_key in found.items()}


def describe_ratios(found: Mapping[str, Mapping[str, Figures]]) -> str:
    lines = ["The peer's figure over ours, where both are right. Our warm API stands against its command."]
    for name, by_key in found.items():
        lines.append(name)
        lines += (
            f"  {_COLUMNS[key][0].rsplit(maxsplit=1)[0]:8}{x['geometric_mean']:7.2f}x over {x['models']} "
            f"models; the lowest is {x['lowest']:.2f}x, on {x['lowest_on']}"
            for key, x in by_key.items()
        )
    return "\n".join(lines)


def _best(peers: Iterable[Figures]) -> Figures:
    best: Figures = {}
    for figures in peers:
        best |= {key: min(value, best.get(key, value)) for key, value in figures.items()}
    return best


def _spread(by_model: Mapping[str, float]) -> Figures:
    worst = min(by_model, key=by_model.__getitem__)
    mean = geometric_mean(by_model.values())
    return {"geometric_mean": mean, "models": len(by_model), "lowest": by_model[worst], "lowest_on": worst}
