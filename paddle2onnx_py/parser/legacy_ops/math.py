"""Legacy math ops."""

from paddle2onnx_py.parser.legacy_ops.rows import Rule

RULES: dict[str, Rule] = {}
