"""What a report says about the job itself, apart from its memory."""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from typing import Any

from .course import Call, Course, Epoch
from .ledger import Stretch
from .loaders import Loaders, images_in_epoch


def _prominence(call: Call) -> tuple[int, ...]:
    return call.is_network, math.prod(call.batch.sides or [0]), math.prod(call.batch.sample)


class Summary:
    def __init__(self, course: Course, loaders: Loaders) -> None:
        self._course = course
        self._loaders = loaders
        self._validation = course.validation()
        self._working = [call for call in course.calls if call not in self._validation]
        self._step_ends = course.steps() if course.backwards else self._ends_of_inference()

    def _ends_of_inference(self) -> list[int]:
        fetches = sorted(moment for epoch in self._course.epochs for moment in epoch.fetches[1:])
        return fetches or [call.moment for call in self._course.calls[1:]]

    def phase_and_step(self, stretch: Stretch) -> list[Any]:
        phase = "validation" if stretch.call in self._validation else stretch.phase
        if not self._course.backwards and phase == "loss":
            phase = "forward"
        return [phase, bisect.bisect(self._step_ends, stretch.moment)]

    def _working_epochs(self) -> list[Epoch]:
        return [epoch for epoch in self._course.epochs if self._course.trains_on(epoch) or not self._course.backwards]

    def _place_of_varying_input(self) -> Any:
        """A smaller last batch is no matter, and neither is a module that takes two sizes in every step."""
        sizes: dict[tuple[int, bool], dict[int, set[Any]]] = defaultdict(lambda: defaultdict(set))
        for call in self._course.calls:
            is_validation = call in self._validation
            step = call.moment if is_validation else bisect.bisect(self._step_ends, call.moment)
            sizes[call.module, is_validation][step].update(
                tuple(shape[1:]) for shape in call.batch.shapes if len(shape) >= 3
            )
        for call in self._course.calls:
            if len({frozenset(seen) for seen in sizes[call.module, call in self._validation].values()}) > 1:
                return call.place
        return None

    def _most_images_for_a_fetch(self, calls: list[Call]) -> int:
        """A script may give its network a batch in parts, or only a part of it."""
        fetches = sorted(moment for epoch in self._working_epochs() for moment in epoch.fetches)
        images: dict[int, int] = defaultdict(int)
        for call in calls:
            images[bisect.bisect(fetches, call.moment)] += call.batch.images
        return max(images.values())

    def rise(self, in_calls: bool) -> dict[str, Any] | None:
        course = self._course
        rise_bytes = course.rise_in_calls_bytes() if in_calls else course.rise_in_steps_bytes()
        piling = [] if in_calls else [epoch for epoch in course.epochs if epoch.piles_up()]
        place = piling[-1].place if piling else course.calls[-1].place if course.calls else None
        return {"bytes": rise_bytes, "place": place} if rise_bytes else None

    def _images_in_step(self, main: Call, loader: Any) -> int:
        calls = [call for call in self._working if call.module == main.module]
        from_loader = 0 if loader is None else self._loaders.largest_batch(loader)
        is_grouped = any(epoch.loader is loader and epoch.items_in_batch() > 1 for epoch in self._course.epochs)
        if not from_loader or (from_loader == 1 and is_grouped):
            return max(call.batch.images for call in calls)
        # Only in a batch of images is the first axis sure to count them.
        if main.batch.sides and from_loader not in (main.batch.images, main.batch.shapes[0][1]):
            return min(from_loader, self._most_images_for_a_fetch(calls))
        return from_loader

    def facts(self, is_last: bool, has_ended: bool) -> dict[str, Any]:
        main = max(self._working, key=_prominence, default=None)
        loader = max((each.loader for each in self._working_epochs()), key=self._loaders.largest_batch, default=None)
        tests = self._validation if self._course.backwards else self._working
        latest = None if has_ended else max(self._course.epochs, key=lambda each: each.fetches[-1], default=None)
        return {
            "backward_passes": len(self._course.backwards),
            "optimizers": len(self._course.optimizer_steps),
            "idle_optimizers": sum(not steps for steps in self._course.optimizer_steps.values()),
            "steps": len(self._course.steps()),
            "validated": self._course.validated_at() is not None,
            "input_shapes": main.batch.shapes if main else [],
            "sample": main.batch.sample if main else [],
            "sides": main.batch.sides if main else [],
            "images": self._images_in_step(main, loader) if main else 0,
            "images_in_test": max((call.batch.images for call in tests if call.is_network), default=0),
            "images_in_epoch": images_in_epoch(loader) if is_last and loader is not None else None,
            "varying_input": self._place_of_varying_input(),
            "epochs": [
                {
                    "batches": each.batches(),
                    "length": self._loaders.length_of(each, each is latest),
                    "place": each.place,
                }
                for each in self._course.epochs
            ],
        }
