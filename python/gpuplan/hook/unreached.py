"""Signs that a script has a validation, which the trial has not reached."""

from __future__ import annotations

import ast
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader

from . import places, source
from .course import Course
from .patching import wrap


def _calls_of_eval(file: str) -> Iterator[range]:
    """The lines of each."""
    for node in ast.walk(source.tree_of(file)):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "eval" and not node.args:
            yield source.lines_of(node)


class UnreachedValidation:
    def __init__(self, course: Course) -> None:
        self._course = course
        self._loaders: list[tuple[Any, places.Place | None]] = []  # Weak references, in the order they were made.
        self._evaluated_at: set[places.Place | None] = set()
        self._calls_of_eval: dict[str, list[range]] = {}

    def install(self) -> None:
        wrap(DataLoader, "__init__", self._make_loader)
        wrap(torch.nn.Module, "eval", self._evaluate)

    def _make_loader(self, original: Callable[..., None], loader: Any, /, *args: Any, **kwargs: Any) -> None:
        original(loader, *args, **kwargs)
        self._loaders.append((weakref.ref(loader), places.here()))

    def _evaluate(self, original: Callable[[Any], Any], module: Any) -> Any:
        self._evaluated_at.add(places.here())
        return original(module)

    def read_training_loop(self) -> None:
        """Asked from inside it, so that the stack holds its files. A library validates only if it is told to,
        whatever its source has."""
        for file in {frame.f_code.co_filename for frame in places.frames()} - set(self._calls_of_eval):
            self._calls_of_eval[file] = list(_calls_of_eval(file)) if places.is_users_own(file) else []

    def _place_of_unused_loader(self) -> places.Place | None:
        used = {id(epoch.loader) for epoch in self._course.epochs}
        rebuilt: set[int] = set()  # Data sets that a later loader took over, as accelerate's does.
        for reference, place in self._loaders[::-1]:
            loader = reference()
            if loader is not None and id(loader) in used:
                rebuilt.add(id(loader.dataset))
            elif loader is not None and id(loader.dataset) not in rebuilt:
                return place
        return None

    def sign(self) -> dict[str, Any] | None:
        if place := self._place_of_unused_loader():
            return {"is_loader": True, "place": place}
        for file, calls in sorted(self._calls_of_eval.items()):
            for lines in calls:
                if not any(places.Place(file, line) in self._evaluated_at for line in lines):
                    return {"is_loader": False, "place": places.Place(file, lines[0])}
        return None
