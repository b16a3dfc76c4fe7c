"""How to verify. `convert` takes these as `verify=`, and `verify` as keywords."""

# ruff: noqa: RUF009  (`option` returns a field, not a shared default)

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paddle2onnx_py.errors import UsageError
from paddle2onnx_py.options import (
    FEEDS,
    INTEGER,
    NUMBER,
    PATH,
    AnyPath,
    OptionSet,
    check_timeout,
    is_path,
    list_of,
    option,
)

_DEFAULT_TIMEOUT = 300


@dataclasses.dataclass(frozen=True, kw_only=True)
class VerifySettings(OptionSet):
    noun = "setting"

    feeds: Sequence[AnyPath | Mapping[str, Any]] = option(
        (), FEEDS, "--feed PATH", "use an image, an .npy or .npz file, or a folder of them; repeatable"
    )
    seed: int = option(0, INTEGER, "--seed N", "the seed of the generated inputs")
    rtol: float | None = option(
        None, NUMBER, "--rtol X", "relative tolerance (default: by the model's precision)"
    )
    atol: float | None = option(
        None, NUMBER, "--atol X", "absolute tolerance (default: rtol times each output's typical magnitude)"
    )
    paddle_python: AnyPath | None = option(
        None, PATH, "--paddle-python PATH", "run Paddle with this Python (default: the current one)"
    )
    runtime_python: AnyPath | None = option(
        None, PATH, "--runtime-python PATH", "run the target's runtime with this Python"
    )
    paddle_libraries: Sequence[AnyPath] = option(
        (), list_of("files", is_path), "--paddle-library FILE", "load the library of a custom op; repeatable"
    )
    timeout: float | None = option(
        None, NUMBER, "--timeout SECONDS", "the time limit for one run of either runtime"
    )
    report: AnyPath | None = option(
        None, PATH, "--report FILE.html", "write a page with a chart of the error along the graph"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seed < 0:
            raise UsageError(f"the seed must not be negative, but is {self.seed}")
        for name, tolerance in (("rtol", self.rtol), ("atol", self.atol)):
            if tolerance is not None and not 0 <= tolerance < math.inf:
                raise UsageError(f"{name} must be finite and not negative, but is {tolerance}")
        if self.timeout is not None:
            check_timeout(self.timeout)

    @property
    def time_limit(self) -> float:
        return self.timeout or _DEFAULT_TIMEOUT

    def feed_files(self) -> list[Path]:
        return [Path(feed) for feed in self.feeds if not isinstance(feed, Mapping)]
