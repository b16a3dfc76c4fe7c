"""Save and run a row with the installed Paddle, 2.6 or 3. Paddle is imported on first use: it is slow."""

import inspect

import numpy as np

from paddle2onnx_py.api.live import fresh_tracing_state
from tests.harness.cases import Recording, as_list


def is_legacy():
    """Whether the installed Paddle saves the legacy format."""
    import paddle

    return paddle.__version__.startswith("2.")


def legacy_op(op_type, inputs, outputs=None, /, **attrs):
    """Append an op that has no public API to a legacy program. (In PIR, call `paddle._C_ops`.)

    `inputs` maps slots to tensors or lists of them. `outputs` maps slots to dtypes or lists of them, and
    defaults to one `Out` like the first input. Returns the one output, or all in order.
    """
    from paddle.base.layer_helper import LayerHelper

    helper = LayerHelper(op_type)
    outputs = outputs or {"Out": as_list(list(inputs.values()))[0].dtype}
    slots = {
        slot: [helper.create_variable_for_type_inference(dtype) for dtype in as_list(dtypes)]
        for slot, dtypes in outputs.items()
    }
    helper.append_op(type=op_type, inputs=inputs, outputs=slots, attrs=attrs)
    results = as_list(list(slots.values()))
    return results[0] if len(results) == 1 else results


def record(case, folder):
    """Save the row's model in `folder`, and run the saved files."""
    import paddle

    paddle.seed(case.seed)
    with paddle.utils.unique_name.guard():
        (_save_traced if case.jit else _save_static)(case, str(folder / "model"))
    program = folder / ("model.pdmodel" if is_legacy() else "model.json")
    if case.refused is not None:
        return Recording(program, [])
    if case.expect:
        runs = [(feed, as_list(case.expect(*feed.values()))) for feed in case.feeds()]
        return Recording(program, [(feed, list(map(np.asarray, outputs))) for feed, outputs in runs])
    return Recording(program, [(feed, infer(program, feed)) for feed in case.feeds()])


def strip_call_stacks(program):
    """Remove the paths of the saving machine from a legacy program file."""
    from paddle.base.proto.framework_pb2 import ProgramDesc

    proto = ProgramDesc.FromString(program.read_bytes())
    for block in proto.blocks:
        for op in block.ops:
            for attr in op.attrs:
                if attr.name == "op_callstack":
                    attr.ClearField("strings")
    program.write_bytes(proto.SerializeToString())


def _build(case):
    model = case.model
    takes_nothing = inspect.isfunction(model) and not inspect.signature(model).parameters
    if inspect.isclass(model) or (takes_nothing and case.inputs):
        model = model()
    if hasattr(model, "eval"):
        model.eval()
    return model


def _make_uneven(tensors, seed):
    """Zero biases and unit variances would hide a mapper that ignores them."""
    import paddle

    random = np.random.RandomState(seed)
    for tensor in tensors:
        weight = np.array(tensor)
        if weight.dtype.kind == "f" and weight.size and (weight == weight.flat[0]).all():
            uneven = np.asarray(weight + random.uniform(0.1, 0.6, weight.shape), weight.dtype)
            tensor.set(uneven, paddle.CPUPlace())


def _save_static(case, prefix):
    import paddle
    from paddle import static

    paddle.enable_static()
    try:
        main, startup, scope = static.Program(), static.Program(), static.Scope()
        with static.scope_guard(scope), static.program_guard(main, startup):
            inputs = [
                static.data(name, x.shape, x.dtype, int(bool(x.lengths))) for name, x in case.inputs.items()
            ]
            outputs = [_kept_by_saver(output) for output in as_list(_build(case)(*inputs))]
            executor = static.Executor(paddle.CPUPlace())
            if startup.global_block().ops:
                executor.run(startup)
                names = sorted({var.name for var in main.list_vars() if var.persistable and _is_named(var)})
                _make_uneven([var.get_tensor() for var in map(scope.find_var, names) if var], case.seed)
            static.save_inference_model(
                prefix, inputs, outputs, executor, program=main, clip_extra=case.clip_extra
            )
    finally:
        paddle.disable_static()


def _is_named(var):
    return is_legacy() or var.has_name


def _kept_by_saver(output):
    """Paddle 3 drops a final `scale` by 1 whatever its bias, and cannot run a model that returns an input."""
    import paddle

    if not is_legacy() and output.get_defining_op().name() in ("pd_op.scale", "pd_op.data"):
        return paddle.assign(output)
    return output


def _save_traced(case, prefix):
    import paddle

    model = _build(case)
    if isinstance(model, paddle.nn.Layer):
        _make_uneven([weight.value().get_tensor() for weight in model.state_dict().values()], case.seed)
    specs = [paddle.static.InputSpec(spec.shape, spec.dtype, name) for name, spec in case.inputs.items()]
    with fresh_tracing_state():
        paddle.jit.save(paddle.jit.to_static(model, input_spec=specs, full_graph=True), prefix)


def infer(program, feed):
    """Each run gets a new predictor: in a reused one, in-place ops see what the last run left.

    The pass that Paddle runs even without optimization overwrites tensors that second derivatives read.
    """
    return predict(load_predictor(program, ["inplace_pass"]), feed)


def load_predictor(program, without_passes=()):
    from paddle import inference

    weights = program.with_suffix(".pdiparams")
    config = inference.Config(str(program), str(weights) if weights.exists() else "")
    config.disable_glog_info()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    for name in without_passes:
        config.delete_pass(name)
    return inference.create_predictor(config)


def predict(predictor, feed):
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(feed[name])
        if f"{name}_lengths" in feed:
            predictor.get_input_handle(name).set_lod([np.cumsum([0, *feed[f"{name}_lengths"]]).tolist()])
    predictor.run()
    return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]
