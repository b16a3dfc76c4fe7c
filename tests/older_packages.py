"""Tests that meet a bug in the last releases that Python 3.10 can install."""

import re
from importlib.metadata import version

# For a package and its last release with the bugs: the reason, and the tests as regular expressions.
BUGS = {
    ("onnxruntime", (1, 23)): {
        "it has no QuantizeLinear of opset 23": r"""
            ops/test_quantize.py::test_cases test_the_optimizer_changes_no_answer
            test_nothing_saturates_without_vnni computes_what_the_newest_does\[quantize""",
        "it has no ConvInteger for int8": "test_the_table_holds_every_gap_of_onnx_runtime",
        "its kernels fail on empty tensors": r"""
            test_random_programs_match_paddle keep_their_state_on_nothing test_extremes.*\[affine_grid\]
            \[(no_iterations|reduce_empty|empty_batch|truth_of_nothing|conv_float64|einsum_(sum|safe|of_three))\]""",
        "its AveragePool counts the overhang": r"Nchwc-pool tensorrt.*\[overhang\] ncnn.*\[ceil_mode\]",
        "its optimizer fails": r"""
            \[sum_from_number QuickGelu-float64 test_how_a_weight_is_stored openvino.*input,.clipped""",
    },
    ("pillow", (12, 3)): {"it resizes differently from the recorded release": r"classifier_pillow-1"},
}


def known_bugs():
    """The reason and the pattern for each bug that the installed packages have."""
    return {
        f"{package} {version(package)}: {reason}": re.compile("|".join(tests.split()))
        for (package, last), bugs in BUGS.items()
        if tuple(map(int, version(package).split(".")[:2])) <= last
        for reason, tests in bugs.items()
    }
