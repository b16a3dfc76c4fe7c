"""The errors of running a model, in either runtime."""

import sys

from paddle2onnx_py.errors import VerificationError

_PACKAGES = {"paddle": "paddlepaddle", "google": "protobuf", "google.protobuf": "protobuf", "PIL": "pillow"}


class RunError(Exception):
    """A runtime cannot run a model on its inputs."""


class CrashError(RunError):
    """The runtime's process is gone, and starting another takes seconds."""


class RunTimeoutError(CrashError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"it did not finish within the time limit of {seconds:g} s")


def missing_module(module: str, python: str = sys.executable) -> VerificationError:
    """Suggest only the one package: the whole extra would replace a user's GPU builds with CPU builds."""
    package = _PACKAGES.get(module, module)
    return VerificationError(
        f"running a model needs {module}; install it with: {python} -m pip install {package}"
    )
