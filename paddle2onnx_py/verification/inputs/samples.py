"""Find inputs that Paddle accepts, and record its outputs for them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from paddle2onnx_py.ir.dtypes import BOOL, INT64, Array
from paddle2onnx_py.ir.program import Var, variables
from paddle2onnx_py.preprocessing.preparation import Preparation
from paddle2onnx_py.verification import op_traits
from paddle2onnx_py.verification.errors import CrashError, RunError, RunTimeoutError
from paddle2onnx_py.verification.inputs.feeds import PROFILES, Feed, FeedGenerator, Profile, Transform
from paddle2onnx_py.verification.inputs.propagation import Propagation
from paddle2onnx_py.verification.inputs.user_feeds import read_feeds
from paddle2onnx_py.verification.interface import Input, Interface, are_compatible, declared_input
from paddle2onnx_py.verification.paddle.instrument import Probe
from paddle2onnx_py.verification.paddle.reference import Reference
from paddle2onnx_py.verification.settings import VerifySettings

GENERATED = "generated"
_MIN_SECONDS = 5
_MAX_CRASHES = 2
_ROWS_OF_THREE_SEQUENCES = 4
_OFFSETS_FOR_OTHER_BRANCHES = (1, -1, 10, -10)


@dataclass(frozen=True)
class Sample:
    source: str
    feed: Feed
    outputs: list[Array]
    time_limit: float | None = None  # that Paddle had for it, if that is not the usual one

    def count_non_finite(self) -> int:
        return sum(int(np.count_nonzero(~np.isfinite(output))) for output in self.outputs)


def collect_samples(
    reference: Reference,
    interface: Interface,
    settings: VerifySettings,
    is_half: bool = False,
    preparation: Preparation | None = None,
) -> list[Sample]:
    """Raises `RunError` if Paddle fails on one of the user's feeds, or on all the generated ones."""
    if settings.feeds:
        feeds = list(
            read_feeds(settings.feeds, interface.inputs, reference.index.program.path.parent, preparation)
        )
        return [Sample(label, feed, reference.run(feed, interface.results)) for label, feed in feeds]
    profiles = [profile._replace(magnitude=1) for profile in PROFILES] if is_half else PROFILES
    try:
        return _Sampler(reference, interface, interface.inputs, settings).collect(profiles)
    except RunError as error:
        inner = [x.var for x in interface.inputs if x.var in reference.index.producers]
        if isinstance(error, RunTimeoutError) or not inner or not all(map(reference.can_compute, inner)):
            raise
    # The tensors at a cut may have to fit each other, as they do when the ops before the cut compute them.
    sources = [declared_input(var) for var in reference.index.program.main.args]
    return _Sampler(reference, interface, sources, settings).collect(profiles)


def can_run_as_declared(reference: Reference, interface: Interface, settings: VerifySettings) -> bool:
    declared = replace(interface, inputs=[declared_input(x.var) for x in interface.inputs])
    with suppress(RunError):
        return bool(collect_samples(reference, declared, settings))
    return False


def _between_0_and_1(noise: Array) -> Array:
    return np.asarray(0.5 + 0.45 * np.tanh(noise))


def _rising(noise: Array) -> Array:
    """Above 1. All the inputs are then sorted too, as the corners of a box are."""
    return np.asarray(1.05 + 4 * np.abs(noise))


def _special_values(noise: Array) -> Array:
    return np.asarray(
        np.take([0, 1, np.inf, -1, 0, np.nan, 1, -np.inf], (np.abs(noise) * 64).astype(int) % 8)
    )


def _positive_definite(noise: Array) -> Array:
    if noise.ndim < 2 or noise.shape[-1] != noise.shape[-2]:
        return noise
    return np.asarray(noise @ noise.swapaxes(-1, -2) / noise.shape[-1] + np.eye(noise.shape[-1]))


class _Sampler:
    """Generates values for `sources`. Paddle computes the interface's other inputs from them."""

    def __init__(
        self, reference: Reference, interface: Interface, sources: list[Input], settings: VerifySettings
    ) -> None:
        self._generator = FeedGenerator(reference.index.program, sources, interface.results, settings.seed)
        self._timeout = settings.timeout
        self._interface, self._reference = interface, reference
        index = reference.index
        searched = {
            var for op in index.ops.values() if op_traits.needs_sorted(op) for var in variables(op.inputs)
        }
        self._sorted = [x.var for x in sources if searched and searched & index.find_dependents([x.var])]
        self._errors: list[RunError] = []
        self._accepted: list[Propagation] = []
        # For the ops that are not defined on all numbers. The one that works moves to the front.
        self._fallbacks: list[Transform] = [_between_0_and_1, _rising, _positive_definite]

    def collect(self, profiles: list[Profile]) -> list[Sample]:
        samples = [sample for profile in profiles if (sample := self._sample(profile))]
        if not samples:
            raise self._errors[0]
        finite = [sample for sample in samples if not sample.count_non_finite()] or samples
        more = (self._sample_several_sequences, self._sample_other_branches, self._sample_special_values)
        return [*finite, *(sample for find in more for sample in find(finite))]

    def _sample(self, profile: Profile) -> Sample | None:
        """On the first sizes that Paddle takes, the sample with the fewest NaNs and infinities."""
        candidates = self._generator.find_sizes(profile)
        for sized in [next(candidates), self._accepted[0]] if self._accepted else candidates:
            if sum(isinstance(error, CrashError) for error in self._errors) >= _MAX_CRASHES:
                break
            found = []
            for transform in [lambda noise: noise * profile.magnitude, *self._fallbacks]:
                try:
                    found.append(self._run(self._make_feed(sized, profile, transform), sized))
                except RunError as error:
                    self._errors.append(error)
                    if isinstance(error, CrashError):
                        break
                    continue
                if not found[-1].count_non_finite():
                    self._fallbacks.sort(key=lambda other: other is not transform)
                    break
            if found:
                self._accepted.append(sized)
                return min(found, key=Sample.count_non_finite)
        return None

    def _make_feed(self, sized: Propagation, profile: Profile, transform: Transform) -> Feed:
        feed, inputs = self._generator.generate(sized, profile, transform), self._interface.inputs
        rising = feed if transform is _rising else self._sorted
        feed |= {var: np.sort(feed[var]) for var in rising if feed[var].ndim}
        if inner := [x.var for x in inputs if x.var not in feed]:
            feed.update(zip(inner, self._reference.run(feed, inner), strict=True))
            if not all(are_compatible(feed[x.var].shape, x.shape) for x in inputs):
                raise RunError("no inputs were found that give the tensors at the cut their fixed shapes")
        return {x.var: feed[x.var] for x in inputs}

    def _run(self, feed: Feed, sized: Propagation) -> Sample:
        """A generated value may make a loop endless, so the default time limit is short."""
        index = self._reference.index
        weights = sum(var.data.size for var in index.program.weights if var.data is not None)
        estimate = _MIN_SECONDS + len(index.ops) // 100 + (weights + sized.count_elements()) // 1_000_000
        reference = replace(self._reference, timeout=self._timeout or estimate)
        return Sample(GENERATED, feed, reference.run(feed, self._interface.results), reference.timeout)

    def _sample_several_sequences(self, samples: list[Sample]) -> Iterator[Sample]:
        """Divide the rows of each input with a LoD. Paddle rejects that if another input has a batch."""
        for sample in samples:
            rows = {x.lengths: len(sample.feed[x.var]) for x in self._interface.inputs if x.lengths}
            if min(rows.values(), default=0) >= _ROWS_OF_THREE_SEQUENCES:
                lengths = {var: np.diff([0, n // 4, n - 1, n]).astype(INT64) for var, n in rows.items()}
                with suppress(RunError):
                    yield self._run(
                        sample.feed | lengths, max(self._accepted, key=Propagation.count_elements)
                    )

    def _sample_special_values(self, samples: list[Sample]) -> Iterator[Sample]:
        """A test for equality, or for NaN, gives one answer for all noise."""
        if all(x.dtype == BOOL and x.all() == x.any() for sample in samples for x in sample.outputs):
            with suppress(RunError):
                sized = max(self._accepted, key=Propagation.count_elements)
                yield self._run(self._make_feed(sized, PROFILES[0], _special_values), sized)

    def _sample_other_branches(self, samples: list[Sample]) -> Iterator[Sample]:
        """Try to flip each outermost condition that the inputs' values, and not only their shapes, decide."""
        index = self._reference.index
        dependents = index.find_dependents(
            [x.var for x in self._interface.inputs], op_traits.reads_only_shapes
        )
        conditionals = (op for op in index.program.main.ops if op.type == "if")
        conditions = {var: None for op in conditionals for var in variables(op.inputs) if var in dependents}

        def find_taken(feed: Feed) -> set[tuple[Var, bool]]:
            fetched = self._reference.fetch(Probe(feed, conditions))
            return {(var, bool(x.any())) for var, (x,) in fetched.items() if x is not None}

        with suppress(RunError):
            taken = {branch for sample in samples if conditions for branch in find_taken(sample.feed)}
            for offset in _OFFSETS_FOR_OTHER_BRANCHES:
                if len(taken) == 2 * len(conditions):
                    return
                feed = self._make_feed(self._accepted[0], PROFILES[0], partial(_one_sided, offset))
                if (new := find_taken(feed) - taken) and not (
                    sample := self._run(feed, self._accepted[0])
                ).count_non_finite():
                    taken |= new
                    yield sample


def _one_sided(limit: float, noise: Array) -> Array:
    return _between_0_and_1(noise) * limit
