"""Plan the quantization of a model from sample inputs, and check it on inputs that were held out."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from paddle2onnx_py import edits
from paddle2onnx_py.calibration.costs import CostModel
from paddle2onnx_py.calibration.harm import HarmMeter
from paddle2onnx_py.calibration.selection import propose_plans
from paddle2onnx_py.calibration.statistics import observe
from paddle2onnx_py.calibration.trials import Feed, load_trial
from paddle2onnx_py.errors import UnsupportedError, UsageError
from paddle2onnx_py.ir.graph import Graph
from paddle2onnx_py.ir.program import Program
from paddle2onnx_py.options import Options
from paddle2onnx_py.precision import int8
from paddle2onnx_py.precision.int8.plan import Plan
from paddle2onnx_py.precision.int8.regions import Network
from paddle2onnx_py.support.progress import track
from paddle2onnx_py.target import Target
from paddle2onnx_py.verification.agreement import Agreement
from paddle2onnx_py.verification.decisions import compare_decisions
from paddle2onnx_py.verification.inputs.user_feeds import read_feeds
from paddle2onnx_py.verification.interface import Input

MIN_INPUTS, MAX_INPUTS = 4, 200


def calibrate(graph: Graph, target: Target, program: Program, options: Options) -> tuple[Plan, Agreement]:
    """The first plan that reaches the user's agreement on the half of the inputs that is held out."""
    feeds, network = _read_feeds(graph, program, options), Network(graph)
    tuning, held_out = feeds[::2], feeds[1::2]
    names, bar = [options.rename.get(name, name) for name in program.output_names], options.agreement_bar
    with tempfile.TemporaryDirectory() as scratch:
        load = functools.partial(load_trial, graph, target, Path(scratch))
        observed = observe(graph, network, functools.partial(load, Plan()), tuning)
        costs, reference, missed = CostModel(graph, network, observed), load(Plan()), []
        start = int8.plan_without_data(graph)
        integer = start.integer.union(network.convolutions)
        fastest = costs.prune(Plan(integer, start.stored - integer, observed.statistics, observed.moments))
        for plan in propose_plans(fastest, costs, HarmMeter(graph, load, tuning)):
            trial, steps = load(plan), track(held_out, "Checking on the held-out inputs")
            agreement = compare_decisions(names, ((trial(feed), reference(feed)) for feed in steps))
            if agreement.share >= bar:
                return plan, agreement
            missed.append(agreement)
    raise UnsupportedError(
        f"int8 cannot reach an agreement of {bar * 100:g}% with the float model: at best, {max(missed)}. "
        "Lower --min-agreement, give more inputs, or use --fp16"
    )


def _read_feeds(graph: Graph, program: Program, options: Options) -> list[Feed]:
    preparation, inputs, feeds = edits.read_preparation(program, options), [], []
    image = preparation and next(var for var in program.main.args if var.name == preparation.input_name)
    for var, x in zip(program.main.args, graph.inputs, strict=False):
        shape = list(x.dims)
        if preparation and var is image:  # feeds are read as Paddle takes them
            shape.insert(preparation.channel_axis, shape.pop())
        inputs.append(Input(var, var.dtype or x.dtype, tuple(shape), options.rename.get(var.name)))
    for label, feed in read_feeds(
        options.calibration_sources, inputs, program.path.parent, preparation, MAX_INPUTS
    ):
        if any(np.isnan(array).any() for array in feed.values()):
            raise UsageError(f"{label} holds NaN, so it cannot be used for calibration")
        if preparation and image:
            feed[image] = preparation.to_pixels(feed[image])
        feeds.append((label, list(feed.values())))
    if len(feeds) < MIN_INPUTS:
        raise UsageError(
            f"calibration needs at least {MIN_INPUTS} inputs, but got {len(feeds)}; 64 work well"
        )
    return feeds
