"""Knows the script's optimizers, and tells when one steps, in compiled code too."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .compiled import uncompiled
from .course import Course
from .patching import wrap


def trained_by(optimizer: Any) -> list[Any]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


class Optimizers:
    def __init__(self, course: Course, before_step: Callable[[], None], after_step: Callable[[Any], None]) -> None:
        self._course = course
        self._before_step = before_step
        self._after_step = after_step
        self._alive: weakref.WeakSet[Any] = weakref.WeakSet()
        self._compiled_steps: list[Any] = []  # The optimizers that have stepped in the compiled call under way.

    def install(self) -> None:
        wrap(torch.optim.Optimizer, "__init__", self._make)
        register_optimizer_step_pre_hook(self._on_step_start)
        register_optimizer_step_post_hook(self._on_step_end)

    def weights(self) -> list[Any]:
        return [weight for optimizer in self._alive for weight in trained_by(optimizer)]

    def tell_of_compiled_steps(self) -> None:
        while self._compiled_steps:
            self._after_step(self._compiled_steps.pop(0))

    def _make(self, original: Callable[..., None], optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        original(optimizer, *args, **kwargs)
        self._alive.add(optimizer)
        self._course.optimizer_steps[id(optimizer)] = []
        weakref.finalize(optimizer, self._forget_if_idle, id(optimizer)).atexit = False

    def _forget_if_idle(self, optimizer_id: int) -> None:
        if not self._course.optimizer_steps.get(optimizer_id):
            self._course.optimizer_steps.pop(optimizer_id, None)

    def _on_step_start(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if not torch.compiler.is_compiling():
            uncompiled(self._before_step)()

    def _on_step_end(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if torch.compiler.is_compiling():
            self._compiled_steps.append(optimizer)  # The compiler repeats this after each run of its graph.
        else:
            uncompiled(self._after_step)(optimizer)
