"""Choose the layers to quantize, by their harm against the time and the bytes that they save."""

import functools
import heapq
from collections.abc import Callable, Iterator
from dataclasses import replace

from paddle2onnx_py.calibration.costs import CostModel
from paddle2onnx_py.ir.graph import Value
from paddle2onnx_py.precision.int8.plan import Plan
from paddle2onnx_py.support.progress import track

_BYTES_PRICE = 0.5  # 2% more bytes count as 1% more time
_MIN_PRICE = 0.001
_EXCHANGE_RATE = 2  # a layer is demoted if each 1% of time takes away this many percent of the harm
_SMALL_HARM = 0.06**2  # at which about 97% of a classifier's choices stay the same
_STEP = 0.8  # each further plan has at most this share of the harm of the one before
_SHORTLIST = 6


def propose_plans(fastest: Plan, costs: CostModel, measure_harm: Callable[[Plan], float]) -> Iterator[Plan]:
    """Plans with less and less harm. The last still saves half of the bytes that `fastest` saves."""

    @functools.cache
    def measure_alone(integer: frozenset[Value], stored: frozenset[Value]) -> float:
        return measure_harm(replace(fastest, integer=integer, stored=stored)) if integer or stored else 0

    def harm(plan: Plan, layer: Value) -> float:
        return measure_alone(plan.integer & {layer}, plan.stored & {layer})

    def rate(plan: Plan, layer: Value) -> float:
        """The harm that demoting the layer takes away, for each share of time or size that it adds."""
        other = costs.demote(plan, {layer})
        delay = max(costs.estimate_time(other) / costs.estimate_time(plan) - 1, _MIN_PRICE)
        growth = costs.estimate_size(other) / costs.estimate_size(plan) - 1
        return (harm(plan, layer) - harm(other, layer)) / (delay + _BYTES_PRICE * growth)

    def quantized_layers(plan: Plan) -> list[Value]:
        return [x for x in costs.weights if x in plan.integer or x in plan.stored]

    for layer in track(quantized_layers(fastest), "Measuring the harm of each layer"):
        harm(fastest, layer)
    plan, limit, max_size = fastest, None, (costs.estimate_size(fastest) + costs.estimate_size(Plan())) / 2
    while layers := quantized_layers(plan):
        total = sum(harm(plan, x) for x in layers)
        shortlist = heapq.nlargest(_SHORTLIST, layers, key=functools.partial(harm, plan))
        best = max(shortlist, key=functools.partial(rate, plan))
        if costs.estimate_size(following := costs.demote(plan, {best})) > max_size:
            break
        is_balanced = total < _SMALL_HARM or rate(plan, best) < _EXCHANGE_RATE * total
        if is_balanced if limit is None else total <= limit:
            yield costs.prune(plan)
            limit = _STEP * total
        plan = following
    yield costs.prune(plan)
