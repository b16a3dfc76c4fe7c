"""Instrument a saved program, so that any of its tensors can be fed or fetched.

The ops are copied from the file, so that a mistake in the converter's parser cannot affect both sides.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from paddle2onnx_py.ir.dtypes import Array
from paddle2onnx_py.ir.program import Op, Program, Var, variables
from paddle2onnx_py.verification.paddle.allowlist import Site
from paddle2onnx_py.verification.paddle.editor import ProgramEditor
from paddle2onnx_py.verification.paddle.legacy_conditionals import find_implied_conditions
from paddle2onnx_py.verification.paddle.program_index import ProgramIndex

TRIP_COUNT = "verify.iterations"  # the name of the output for `Probe.counted_loop`
NO_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Probe:
    feed: Mapping[Var, Array]
    fetches: Collection[Var] = ()  # the branches around these are taken, whatever their conditions
    iterations: Mapping[Op, range] = field(default_factory=dict)  # when to fetch, for each loop around them
    counted_loop: Op | None = None
    count_limit: int = NO_LIMIT


def name_input(name: str, var: Var, feed: Mapping[Var, Array], program: Program) -> dict[str, Array]:
    """An input's array, and its LoD if it has one. Without lengths in the feed, it is one sequence."""
    if var not in program.lengths:
        return {name: feed[var]}
    return {name: feed[var], f"{name}@lod": np.cumsum([0, *feed.get(program.lengths[var], [len(feed[var])])])}


class InstrumentedProgram:
    """The branches and iterations that hold a probed tensor are inlined into the main block."""

    def __init__(self, index: ProgramIndex, editor: ProgramEditor, probe: Probe) -> None:
        self.feed: dict[str, Array] = {}
        self.fetch_names: dict[Var, list[str]] = defaultdict(list)  # one for each iteration
        self._editor, self._probe, self._program = editor, probe, index.program
        self._feeds_after: dict[Site | None, list[Var]] = defaultdict(list)  # None: before the first op
        self._fetches_after: dict[Site | None, list[Var]] = defaultdict(list)
        self._fetch_count = 0
        enclosing: list[tuple[Op, int]] = []
        for by_site, probed in ((self._feeds_after, probe.feed), (self._fetches_after, probe.fetches)):
            for var in probed:
                if (op := index.producers.get(var)) is None:
                    by_site[None].append(var)
                elif site := editor.find_site(var, op):
                    by_site[site].append(var)
                    enclosing += index.ancestors[op]
        if probe.counted_loop:
            enclosing += index.ancestors[probe.counted_loop]
        self._inlined = {op.saved_at: (op, branch) for op, branch in enclosing}
        self._conditions = {
            op.saved_at: (op, condition)
            for entered, _ in self._inlined.values()
            for op, condition in find_implied_conditions(index, entered, probe.fetches).items()
        }
        self._add_feeds_and_fetches(None)
        self._copy_block(0)
        self.serialized = editor.serialize()

    def _copy_block(self, block: int) -> None:
        editor, counted = self._editor, self._probe.counted_loop
        for position in range(editor.count_ops(block)):
            site = block, position
            if site in self._inlined:
                op, branch = self._inlined[site]
                iterations = range(1)
                if op.type == "while":
                    iterations = self._probe.iterations[op]
                    editor.copy_loop(site, iterations.start)
                for _ in iterations:
                    self._copy_block(editor.enter_block(site, branch))
                    editor.leave_block(site, branch)
            elif counted and site == counted.saved_at:
                editor.copy_loop(site, self._probe.count_limit, TRIP_COUNT)
            elif site in self._conditions:
                self._force(site, *self._conditions[site])
            else:
                editor.copy(site)
            self._add_feeds_and_fetches(site)

    def _force(self, site: Site, op: Op, condition: bool) -> None:
        """Add a legacy if or `select_input` as if its condition had this value."""
        if op.type == "select_input":
            *_, mask = variables(op.inputs)
            self._add_feed(mask, {mask: np.array([condition], np.int32)})
            self._editor.copy(site)
        elif condition:
            self._copy_block(self._editor.enter_block(site, 0))

    def _add_feed(self, var: Var, feed: Mapping[Var, Array]) -> None:
        name = f"verify.input_{len(self.feed)}"
        self.feed |= name_input(name, var, feed, self._program)
        self._editor.feed(var, name, feed[var])

    def _add_feeds_and_fetches(self, site: Site | None) -> None:
        for var in self._feeds_after.get(site, ()):
            self._add_feed(var, self._probe.feed)
        for var in self._fetches_after.get(site, ()):
            self._fetch_count += 1
            name = f"verify.output_{self._fetch_count}"
            self.fetch_names[var].append(name)
            self._editor.fetch(var, name)
