"""Hold an ONNX model against Paddle Inference, and find the op at which the two part ways.

`paddle2onnx_py.verify` names both this package and its function, so the package itself is callable.
"""

import sys
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """See `paddle2onnx_py.verify.api.verify`."""
        from paddle2onnx_py.verify.api import verify

        return verify(*args, **keywords)


sys.modules[__name__].__class__ = _CallablePackage
