"""The course of a run: which of its calls train, which validate, and when enough has been seen."""

from __future__ import annotations

import bisect
import itertools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .inputs import Batch
from .rising import has_just_risen, lasting_rise_bytes

# An optimizer makes its state in the first step, so only the second has a forward pass beside it.
LEAST_STEPS = 2
# In backward passes. A GAN's second optimizer may wait for several steps of the first.
PATIENCE_FOR_IDLE_OPTIMIZER = 24
# Twelve short epochs, so that validation in every tenth is still seen.
PATIENCE_FOR_VALIDATION = 48
EPOCHS_FOR_SECOND_VALIDATION = 4
# Gradients may be accumulated, and a GradScaler skips the first steps.
PATIENCE_FOR_OPTIMIZER = 256
# Calls with no backward pass between them. A loop that no loader cuts short has shown its memory by then.
MOST_BARE_CALLS = 512
# To settle a doubt the trial goes on for longer, while there is time: past validation at every 2000th step, or until a
# pile of a mebibyte a call has filled a usual card.
PATIENCE_FOR_KNOWN_VALIDATION = 2048
MOST_RISING_CALLS = 32_768
# A smaller rise over a whole pass is lost in the margin of any card.
LEAST_PILE_BYTES = 16 << 20


@dataclass(eq=False)
class Call:
    """Of a module or a compiled function that no other called."""

    moment: int
    module: int
    is_eval: bool
    has_grad: bool
    is_network: bool  # A loss has no weights.
    batch: Batch
    place: Any
    held_bytes: int


@dataclass(eq=False)
class Epoch:
    """One pass over a data loader. The script may take several of its items for one batch."""

    loader: Any
    place: Any
    whole_items: int | None = None  # Had it not been cut short.
    items: int = 0
    uses: int = 0  # How often the network has run between two requests.
    fetches: list[int] = field(default_factory=list)  # The moments at which a batch began, or the pass ended.
    held_bytes: list[int] = field(default_factory=list)  # On the cards, at each of those.
    items_before: list[int] = field(default_factory=list)  # Each of those.
    requests_on_cards: int = 0  # At the last.

    def items_in_batch(self) -> int:
        """The first batch does not count, since a loader that looks ahead takes more for it."""
        counts = [after - before for before, after in zip(self.items_before[1:], self.items_before[2:])]
        return max(statistics.median_low(counts), 1) if counts else 1

    def batches(self) -> int:
        return -(-self.items // self.items_in_batch())

    def piles_up(self) -> bool:
        rises = [after - before for before, after in zip(self.held_bytes[1:], self.held_bytes[2:])]
        return len(rises) > 1 and min(rises) * (self.whole_items or len(rises)) > LEAST_PILE_BYTES


def _any_between(moments: list[int], start: int, end: int) -> bool:
    return bisect.bisect(moments, start) < bisect.bisect(moments, end)


class Course:
    def __init__(self, least_batches: int, awaits_validation: bool, patience_seconds: float) -> None:
        self._least_batches = least_batches
        self._awaits_validation = awaits_validation
        self._patience_seconds = patience_seconds
        self._deadline: float | None = None
        self._had_risen = False
        self._clock = itertools.count(1)
        self.calls: list[Call] = []
        self.epochs: list[Epoch] = []
        self.backwards: list[int] = []
        self.held_after_backwards: list[int] = []
        self.optimizer_steps: dict[int, list[int]] = {}

    def now(self) -> int:
        return next(self._clock)

    def note_hurry(self) -> None:
        """What is brought forward may let go of a pile, long before the real run would."""
        self._had_risen = has_just_risen(self.held_after_backwards)

    def steps(self) -> list[int]:
        """The moments at which a step ended: those of the optimizer that steps most seldom."""
        if not self.optimizer_steps:
            return self.backwards
        return min(filter(None, reversed(self.optimizer_steps.values())), key=len, default=[])

    def has_worked_since(self, moment: int) -> bool:
        return max([*self.backwards[-1:], *(call.moment for call in self.calls[-1:])], default=0) > moment

    def last_indices_of_epoch(self) -> tuple[int, ...]:
        """Of the one that trains, counted from 0 and from 1."""
        length = next((epoch.whole_items for epoch in reversed(self.epochs) if self.trains_on(epoch)), None)
        return () if length is None else (length - 1, length)

    def trains_on(self, epoch: Epoch) -> bool:
        return _any_between(self.backwards, epoch.fetches[0], epoch.fetches[-1])

    def owes_steps(self) -> bool:
        """Whether some optimizer has yet to show its memory, and is still worth waiting for."""
        if not all(self.optimizer_steps.values()) and len(self.backwards) < PATIENCE_FOR_IDLE_OPTIMIZER:
            return True
        return len(self.steps()) < LEAST_STEPS and len(self.backwards) < PATIENCE_FOR_OPTIMIZER

    def has_filled_short_epoch(self) -> bool:
        """It is then in that epoch's last batch. A batch may have several backward passes."""
        if len(self.backwards) < self._least_batches or self.owes_steps():
            return False
        batches = [epoch.uses + 1 for epoch in self.epochs if self.trains_on(epoch)]
        is_overdue = len(self.backwards) >= max(PATIENCE_FOR_IDLE_OPTIMIZER, 2 * self._least_batches)
        return not batches or sum(batches) >= self._least_batches or is_overdue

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

    def _has_time(self) -> bool:
        """It runs from when it is first asked for, which is when the trial would usually have ended."""
        self._deadline = self._deadline or time.monotonic() + self._patience_seconds
        return time.monotonic() < self._deadline

    def has_settled(self) -> bool:
        """Where memory piles up, further epochs show whether it is ever let go."""
        may_rise = (
            self._had_risen
            or has_just_risen(self.held_after_backwards)
            or any(epoch.piles_up() for epoch in self.epochs)
        )
        return not may_rise or len(self.backwards) >= max(PATIENCE_FOR_VALIDATION, 4 * self._least_batches)

    def _gives_up_on_validation(self, knows_of_validation: Callable[[], bool]) -> bool:
        # What is brought forward comes after the first short epoch, however many passes a step has.
        if self.steps() and len(self.steps()) < self._least_batches + LEAST_STEPS:
            return len(self.backwards) >= PATIENCE_FOR_KNOWN_VALIDATION
        if not self._awaits_validation and self.steps():
            return True
        # Two epochs at the least, however long the user has made them.
        if len(self.backwards) < max(PATIENCE_FOR_VALIDATION, 2 * self._least_batches):
            return False
        return not (len(self.backwards) < PATIENCE_FOR_KNOWN_VALIDATION and knows_of_validation() and self._has_time())

    def is_complete(self, knows_of_validation: Callable[[], bool]) -> bool:
        """Asked at the end of a step. Training goes on after validation, with what that has left in the cache."""
        if len(self.backwards) < self._least_batches or self.owes_steps() or not self.has_settled():
            return False
        validated_at = self.validated_at()
        if validated_at is None:
            return self._gives_up_on_validation(knows_of_validation)
        # What was seen may be only a preview of samples, with the real validation in a later epoch.
        if len(self.steps()) < EPOCHS_FOR_SECOND_VALIDATION * self._least_batches and knows_of_validation():
            return False
        steps_since = sum(step > validated_at for step in self.steps())
        return (
            steps_since >= LEAST_STEPS
            or len(self.backwards) - bisect.bisect(self.backwards, validated_at) >= PATIENCE_FOR_OPTIMIZER
        )

    def bare_calls(self) -> int:
        """Those since the last backward pass."""
        since = self.backwards[-1] if self.backwards else 0
        return sum(1 for _ in itertools.takewhile(lambda call: call.moment > since, reversed(self.calls)))

    def rise_in_calls_bytes(self) -> int:
        return lasting_rise_bytes([call.held_bytes for call in self.calls[-MOST_BARE_CALLS + LEAST_STEPS :]])

    def rise_in_steps_bytes(self) -> int:
        """Fewer steps than these show no rise, or the trial would have gone on."""
        is_long_enough = len(self.backwards) >= PATIENCE_FOR_VALIDATION
        return lasting_rise_bytes(self.held_after_backwards[LEAST_STEPS:]) if is_long_enough else 0

    def is_stuck_in_inference(self) -> bool:
        """Asked at each call."""
        most = max(MOST_BARE_CALLS, self._least_batches)
        if len(self.calls) <= most:
            return False
        if self.backwards:
            is_stuck = self.calls[-most].moment > self.backwards[-1] and not self.owes_steps()
        else:
            is_stuck = not self.optimizer_steps
        if not is_stuck or not self.rise_in_calls_bytes():
            return is_stuck
        return len(self.calls) >= MOST_RISING_CALLS or not self._has_time()
