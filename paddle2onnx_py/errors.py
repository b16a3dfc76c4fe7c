"""Everything the package raises on purpose."""


class Paddle2OnnxError(Exception):
    """The base of the family. Its message is written for the user."""

    exit_status = 1


class ModelFileError(Paddle2OnnxError):
    """An input file is missing, damaged, past a limit, or not what it should be."""


class UnsupportedError(Paddle2OnnxError):
    """The model is sound, but cannot be converted faithfully."""


class UnsupportedOpsError(UnsupportedError):
    """A refusal that names its ops. `missing` counts those that have no mapper at all, by type."""

    def __init__(self, message: str, missing: dict[str, int] | None = None) -> None:
        super().__init__(message)
        self.missing = missing or {}


class OutputError(Paddle2OnnxError):
    """The result cannot be written."""


class UsageError(Paddle2OnnxError):
    """The options are malformed, or do not fit the model."""

    exit_status = 2


class VerificationError(Paddle2OnnxError):
    """The ONNX model could not be shown to match Paddle."""

    exit_status = 3
