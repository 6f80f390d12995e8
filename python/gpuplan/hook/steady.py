"""Finds stretches of a run that each hold one steady batch, and has a meter watch them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

from .course import Course

# The sources of ticks in a script that has no loader.
_STEPS, _CALLS = "steps", "calls"


class Meter(Protocol):
    def start(self) -> None:
        """Whatever it was watching is dropped."""

    def finish(self, batches: int) -> bool:
        """True if it has seen enough."""

    def reset(self) -> None: ...

    def report(self) -> dict[str, Any]: ...


@dataclass
class _Window:
    source: Any
    work: int
    optimizer_steps: int
    others: list[Any] = field(default_factory=list)  # The sources that have ticked since the work began.


class SteadyBatches:
    """A stretch runs from one request to a loader to the next of the same pass, so no validation lies in it.

    The first batch is left out, since it loads kernels, autotunes and compiles.
    """

    def __init__(self, course: Course, meter: Meter) -> None:
        self._course = course
        self._meter = meter
        self._window: _Window | None = None
        self._trains = False
        self._is_done = False
        self._has_fetched = False

    def on_fetch(self, epoch: Any) -> None:
        self._has_fetched = True
        self._tick(epoch)

    def on_step(self) -> None:
        if not self._has_fetched:
            self._tick(_STEPS)
        self._has_fetched = False

    def on_call(self, module: int) -> None:
        calls = self._course.calls
        if not self._is_training() and not self._course.epochs and calls and calls[0].module == module:
            self._tick(_CALLS)

    def report(self) -> dict[str, Any]:
        """What the meter took may be spoilt, as by a full disk. That must not cost a trial its verdict."""
        try:
            return self._meter.report() if self._trains == self._is_training() else {}
        except (OSError, RuntimeError, ValueError, LookupError):
            return {}

    def _is_training(self) -> bool:
        return bool(self._course.backwards or self._course.optimizer_steps)

    def _tick(self, source: Any) -> None:
        if self._is_training() != self._trains:  # What came before was a validation.
            self._trains, self._is_done, self._window = self._is_training(), False, None
            self._meter.reset()
        work = len(self._course.backwards if self._trains else self._course.calls)
        if self._is_done or not work:
            return
        steps = sum(map(len, self._course.optimizer_steps.values()))
        window = self._window
        if window and work > window.work and source is window.source:
            passes_in_step = (work - window.work) // max(steps - window.optimizer_steps, 1)
            self._is_done = self._meter.finish(max(passes_in_step, 1) if source is _STEPS else 1)
        elif window and work > window.work and source not in window.others:
            window.others.append(source)  # Two loaders may feed one step.
            return
        if not self._is_done:
            self._window = _Window(source, work, steps)
            self._meter.start()
