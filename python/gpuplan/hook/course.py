"""The course of a run: which of its calls train, which validate, and when enough has been seen."""

from __future__ import annotations

import bisect
import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

# An optimizer makes its state in the first step, so only the second has a forward pass beside it.
LEAST_STEPS = 2
# In backward passes. A GAN's second optimizer may wait for several steps of the first.
PATIENCE_FOR_IDLE_OPTIMIZER = 24
# Twelve short epochs, so that validation in every tenth is still seen.
PATIENCE_FOR_VALIDATION = 48
# Gradients may be accumulated, and a GradScaler skips the first steps.
PATIENCE_FOR_OPTIMIZER = 256
# Calls with no backward pass between them. A loop that no loader cuts short has shown its memory by then.
MOST_BARE_CALLS = 512


@dataclass(eq=False)
class Call:
    """Of a module that no other module called."""

    moment: int
    module: int
    is_eval: bool
    has_grad: bool
    shapes: list[list[int]]
    images: int
    place: Any


@dataclass(eq=False)
class Epoch:
    """One pass over a data loader."""

    loader: Any
    place: Any
    fetches: list[int] = field(default_factory=list)  # Moments, the last perhaps of the fetch that ended it.
    held: list[tuple[int, int]] = field(default_factory=list)  # Blocks and bytes on the cards, at each of those.


def _any_between(moments: list[int], start: int, end: int) -> bool:
    return bisect.bisect(moments, start) < bisect.bisect(moments, end)


class Course:
    def __init__(self, least_batches: int, awaits_validation: bool) -> None:
        self._least_batches = least_batches
        self._awaits_validation = awaits_validation
        self._clock = itertools.count(1)
        self.calls: list[Call] = []
        self.epochs: list[Epoch] = []
        self.backwards: list[int] = []
        self.optimizer_steps: dict[int, list[int]] = {}

    def now(self) -> int:
        return next(self._clock)

    def steps(self) -> list[int]:
        """The moments at which a step ended: those of the optimizer that steps most seldom."""
        if not self.optimizer_steps:
            return self.backwards
        return min(filter(None, reversed(self.optimizer_steps.values())), key=len, default=[])

    def trains_on(self, epoch: Epoch) -> bool:
        return _any_between(self.backwards, epoch.fetches[0], epoch.fetches[-1])

    def owes_steps(self) -> bool:
        """Whether some optimizer has yet to show its memory, and is still worth waiting for."""
        if not all(self.optimizer_steps.values()) and len(self.backwards) < PATIENCE_FOR_IDLE_OPTIMIZER:
            return True
        return len(self.steps()) < LEAST_STEPS and len(self.backwards) < PATIENCE_FOR_OPTIMIZER

    def has_stepped_in(self, epoch: Epoch) -> bool:
        """An epoch that is shorter than the script's accumulation would never step."""
        has_step = _any_between(self.steps(), epoch.fetches[0], epoch.fetches[-1])
        return has_step or len(epoch.fetches) > PATIENCE_FOR_OPTIMIZER

    def validation(self) -> set[Call]:
        """Calls on batches from which nothing is learnt, and calls in eval mode that a whole step does without.

        A teacher or a frozen backbone is in eval mode too, but every step has it.
        """
        if not self.backwards:
            return set()
        found: set[Call] = set()
        for epoch in self.epochs:
            if not self.trains_on(epoch):
                found.update(call for call in self.calls if epoch.fetches[0] < call.moment < epoch.fetches[-1])
        alike = defaultdict(list)
        for call in self.calls:
            if call.is_eval:
                alike[call.module, call.has_grad].append(call)
        ends = [0, *self.steps()]
        for calls in alike.values():
            moments = [call.moment for call in calls]
            if not all(_any_between(moments, start, end) for start, end in zip(ends, ends[1:])):
                found.update(calls)
        return found

    def validated_at(self) -> int | None:
        """Validation before the first step does not count, since the optimizer's state is not there yet."""
        steps = self.steps()
        return min((call.moment for call in self.validation() if steps and call.moment > steps[0]), default=None)

    def is_complete(self) -> bool:
        """Asked at the end of a step. Training goes on after validation, with what that has left in the cache."""
        if len(self.backwards) < self._least_batches or self.owes_steps():
            return False
        validated_at = self.validated_at()
        if validated_at is None:
            is_steady = not self._awaits_validation and len(self.steps()) >= self._least_batches
            # Two epochs at the least, however long the user has made them.
            return is_steady or len(self.backwards) >= max(PATIENCE_FOR_VALIDATION, 2 * self._least_batches)
        steps_since = sum(step > validated_at for step in self.steps())
        return (
            steps_since >= LEAST_STEPS
            or len(self.backwards) - bisect.bisect(self.backwards, validated_at) >= PATIENCE_FOR_OPTIMIZER
        )

    def is_stuck_in_inference(self) -> bool:
        """Asked at each call."""
        most = max(MOST_BARE_CALLS, self._least_batches)
        if len(self.calls) <= most:
            return False
        if not self.backwards:
            return not self.optimizer_steps
        return self.calls[-most].moment > self.backwards[-1] and not self.owes_steps()
