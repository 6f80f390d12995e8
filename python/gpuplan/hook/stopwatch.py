"""Times batches on a visible card, by its own clock and without waiting for it."""

from __future__ import annotations

from typing import Any

import torch

_MOST_STRETCHES = 32


def _event() -> Any:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


class Stopwatch:
    def __init__(self) -> None:
        self._started: Any = None
        self._stretches: list[tuple[Any, Any, int]] = []

    def start(self) -> None:
        self._started = _event()

    def finish(self, batches: int) -> bool:
        self._stretches.append((self._started, _event(), batches))
        return len(self._stretches) == _MOST_STRETCHES

    def reset(self) -> None:
        self._stretches.clear()

    def report(self) -> dict[str, Any]:
        if not self._stretches:
            return {}
        self._stretches[-1][1].synchronize()
        return {"seconds": [start.elapsed_time(end) / 1000 / batches for start, end, batches in self._stretches]}
