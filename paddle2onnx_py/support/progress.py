"""Progress reports on long work. They are dropped unless the command line shows them."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

Tracker: TypeAlias = Callable[[Sequence[Any], str], Iterable[Any]]
_Step = TypeVar("_Step")

tracker: ContextVar[Tracker] = ContextVar("tracker", default=lambda steps, description: steps)


def track(steps: Sequence[_Step], description: str) -> Iterable[_Step]:
    return tracker.get()(steps, description)
