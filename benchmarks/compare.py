"""Compare this converter with its peers, on Linux or macOS. From the repository's root:

python -m benchmarks.compare FOLDER              each model: time, memory, nodes, load and run time
python -m benchmarks.compare FOLDER --batch 2    our `batch` against as many p2o processes at a time
python -m benchmarks.compare --scaling           synthetic models of growing size

Only right outputs count; benchmarks/answers.py tells how they are judged.
"""

import argparse
import json
import os
import platform
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import onnxruntime

from benchmarks import summary, trials
from benchmarks.converters import OURS, P2O, RECIPES, Converter, prepare
from benchmarks.referee import Referee
from paddle2onnx_py.cli.arguments import Pairs
from paddle2onnx_py.parser import find_models

OPS = (2_000, 20_000, 200_000)
MEGABYTES = (200, 2_200)


def main() -> None:
    parser = _parser()
    args = parser.parse_args()
    if not args.folder and (args.batch or not args.scaling):
        parser.error("name a folder of models")
    if min(args.repeats, args.loads) < 1:
        parser.error("--repeats and --loads must be at least 1")
    if unknown := args.env.keys() - RECIPES.keys():
        parser.error(f"--env knows no {unknown.pop()}; choose from {', '.join(RECIPES)}")
    peers = [P2O] if args.batch else args.peer or RECIPES
    converters = prepare(dict.fromkeys([OURS, *peers]), args.env, args.home, args.time_limit)
    results = {"machine": _machine(), **run(args, converters)}
    if args.json:
        args.json.write_text(json.dumps(results, indent=1), encoding="utf-8")


def run(args: argparse.Namespace, converters: Sequence[Converter]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    with Referee(args.time_limit) as referee:
        programs = find_models(args.folder.absolute(), recursive=True) if args.folder else []
        if args.batch:
            ours, peer = converters
            batch = results["batch"] = trials.compare_batch(
                programs, ours, peer, referee, args.batch, args.repeats
            )
            print(*(f"{name}: {seconds:.2f} s" for name, seconds in batch["seconds"].items()), sep="\n")
        elif args.folder:
            repeats = trials.Repeats(args.repeats, args.loads, args.runs)
            results["models"] = _tabulate(
                (os.path.relpath(path, args.folder), trials.compare_model(path, converters, referee, repeats))
                for path in programs
            )
            results["ratios"] = summary.ratios(results["models"])
            print(summary.describe_ratios(results["ratios"]))
    if args.scaling:
        sizes = {f"{n:,} ops": (n, 0) for n in OPS} | {f"{n:,} MB": (1, n) for n in MEGABYTES}
        results["scaling"] = _tabulate(
            (title, trials.compare_size(ops, megabytes, converters, args.repeats))
            for title, (ops, megabytes) in sizes.items()
        )
    return results


def _tabulate(rows: Iterable[tuple[str, trials.Row]]) -> dict[str, trials.Row]:
    print(summary.HEADING)
    table = {}
    for title, row in rows:
        table[title] = row
        print(summary.describe(title, row), flush=True)
    return table


def _machine() -> dict[str, object]:
    return {
        "system": platform.platform(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "onnxruntime": onnxruntime.__version__,
    }


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("folder", metavar="FOLDER", type=Path, nargs="?", help="searched for saved models")
    add("--batch", metavar="JOBS", type=int, help="time the collection as a whole")
    add("--scaling", action="store_true", help="convert 2,000 to 200,000 ops, and 0.2 and 2.2 GB")
    add("--peer", choices=[name for name in RECIPES if name != OURS], action="append", help="default: all")
    add("--env", metavar="NAME=FOLDER", action=Pairs, default={}, help="use an existing environment")
    add("--home", type=Path, default=Path(".venv-benchmark"), help="where to install the others")
    add("--repeats", metavar="N", type=int, default=3, help="the best of N conversions (default: 3)")
    add("--loads", metavar="N", type=int, default=3, help="the best of N loads (default: 3)")
    add("--runs", metavar="N", type=int, default=10, help="the best of N runs (default: 10)")
    add("--time-limit", metavar="SECONDS", type=float, default=300, help="for one step (default: 300)")
    add("--json", metavar="FILE", type=Path, help="write every figure")
    return parser


if __name__ == "__main__":
    main()
