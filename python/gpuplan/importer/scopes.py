"""Follows what changes how a stretch of layers runs: calls of modules, checkpoints and autocast."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any
from unittest import mock

import torch
import torch.utils.checkpoint
from torch import nn

from .recorder import Recorder, tensors_in
from .steps import Scope

MOST_NESTED = 16  # Keeps a description within the limit on nesting.
HOOKS_NOTE = "hooks on saved tensors are not modelled: every activation counts as kept, which overstates memory"


def _cannot_change(value: Any) -> bool:
    """A list of tensors may have grown by the time that a checkpoint runs the module again."""
    if isinstance(value, tuple):
        return all(map(_cannot_change, value))
    if isinstance(value, list):
        return all(isinstance(item, int | float) for item in value)
    return value is None or isinstance(value, torch.Tensor | int | float | str | torch.dtype | torch.device)


class _ModuleCalls:
    """Names the steps of one module, and offers each call to `--checkpoint` if it can be run a second time."""

    def __init__(self, name: str, module: nn.Module, recorder: Recorder) -> None:
        self.name, self.recorder = name, recorder
        self.is_leaf = bool(name) and next(module.children(), None) is None
        self.open: list[tuple[int, set[str], bool]] = []

    def enter(self, _module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        recorder = self.recorder
        is_plain = _cannot_change((*args, *kwargs.values())) and len(recorder.scopes) < MOST_NESTED
        self.open.append((len(recorder.section.steps), set(recorder.live_locals()), is_plain))
        recorder.enter_module(self.name, self.is_leaf)

    def leave(self, _module: nn.Module, _args: Any, kwargs: dict[str, Any], result: Any) -> None:
        first_step, locals_before, is_plain = self.open.pop()
        scope = self.recorder.leave_module()
        if not is_plain or len(self.recorder.section.steps) - first_step < 2 or not re.fullmatch(r"[\w.-]+", self.name):
            return
        returned = {id(part) for tensor in tensors_in(result) for part in (tensor, tensor._base)}
        if any(name not in locals_before and id(t) not in returned for name, t in self.recorder.live_locals().items()):
            return  # It stores a result on the side, which a second run would replace.
        gives_tensors = all(map(torch.is_tensor, result if type(result) is tuple else [result]))
        scope.word, scope.arguments = "module", {"x": self.name, "positional": gives_tensors and not kwargs}


@contextlib.contextmanager
def following_modules(root: nn.Module, recorder: Recorder) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name, module in root.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):
                calls = _ModuleCalls(name, module, recorder)
                stack.enter_context(module.register_forward_pre_hook(calls.enter, prepend=True, with_kwargs=True))
                stack.enter_context(module.register_forward_hook(calls.leave, with_kwargs=True))
        yield


@contextlib.contextmanager
def checkpoint_scope(recorder: Recorder, reentrant: bool) -> Iterator[None]:
    """It is named after the module that holds all its steps, or else after the first of them."""
    first_step, scope = len(recorder.section.steps), Scope()
    recorder.scopes.append(scope)
    yield
    recorder.scopes.pop()
    paths = [step.name.split(".") for step in recorder.section.steps[first_step:]]
    if paths and torch.is_grad_enabled():
        name = ".".join(os.path.commonprefix(paths) or paths[0][:1])  # type: ignore[type-var]
        scope.word, scope.arguments = "checkpoint", {"reentrant": reentrant, "name": name}


@contextlib.contextmanager
def following_checkpoints(recorder: Recorder, note: Callable[[str], None]) -> Iterator[None]:
    """The form without reentry. The other is an autograd function."""
    module = torch.utils.checkpoint
    hooks = torch.autograd.graph.saved_tensors_hooks
    enter_hooks = hooks.__enter__

    def around_forward(_function: Any, _keeps_random_state: bool, context: Any, *_: Any, **__: Any) -> Iterator[None]:
        if context is not module.noop_context_fn:
            raise recorder.unmodelled("a checkpoint with a context_fn, which chooses what to keep,")
        with checkpoint_scope(recorder, False):
            yield

    def enter(instance: Any) -> None:
        note(HOOKS_NOTE)
        enter_hooks(instance)

    with (
        mock.patch.object(module, "_checkpoint_without_reentrant_generator", around_forward),
        mock.patch.object(hooks, "__enter__", enter),
    ):
        yield


@contextlib.contextmanager
def remembering_autocast() -> Iterator[None]:
    """Without a GPU, autocast forgets that it was to be on. A decorator is made as its file is loaded."""
    initialize = torch.autocast.__init__

    def remember(
        self: Any, device_type: str, dtype: Any = None, enabled: bool = True, cache_enabled: Any = None
    ) -> None:
        is_for_card = device_type.startswith(("cuda", "meta"))
        initialize(self, "cuda" if is_for_card else device_type, dtype, enabled and not is_for_card, cache_enabled)
        self.as_asked = (dtype, enabled)

    with mock.patch.object(torch.autocast, "__init__", remember):
        yield


@dataclass
class AutocastQuestions:
    """A module may run otherwise under the trainer's autocast. If it asks, it is traced with both answers."""

    answer: bool = False
    were_asked: bool = False


def _is_pytorchs_own(frame: FrameType) -> bool:
    """It asks in order to choose a kernel, or to set autocast again later. custom_fwd asks on a user's behalf."""
    if frame.f_code.co_name == "decorate_fwd":
        return frame.f_locals.get("cast_inputs") is None
    return frame.f_code.co_filename.startswith(os.path.dirname(torch.__file__) + os.sep)


@contextlib.contextmanager
def following_autocast(recorder: Recorder, questions: AutocastQuestions) -> Iterator[None]:
    really_enabled = torch.is_autocast_enabled

    def is_enabled(*device_type: str) -> bool:
        if device_type not in ((), ("cuda",), ("meta",)) or _is_pytorchs_own(sys._getframe(1)):
            return bool(really_enabled(*device_type))
        questions.were_asked |= not recorder.autocasts[-1]
        return recorder.autocasts[-1] != "off" if recorder.autocasts[-1] else questions.answer

    def enter(self: Any) -> Any:
        dtype, enabled = getattr(self, "as_asked", (self.fast_dtype, self._enabled))
        around = recorder.autocasts[-1]
        if self.device != "cuda":
            recorder.autocasts.append(around)
        elif not enabled or dtype == torch.float32:
            recorder.autocasts.append("off")
        else:
            recorder.autocasts.append("bfloat16" if dtype == torch.bfloat16 else "float16")
        return self

    def leave(*_: Any) -> None:
        recorder.autocasts.pop()

    with (
        remembering_autocast(),
        mock.patch.multiple(torch.autocast, __enter__=enter, __exit__=leave),
        mock.patch.object(torch, "is_autocast_enabled", is_enabled),
    ):
        yield
