"""Runs a module once on the meta device, at one batch and size."""

from __future__ import annotations

import contextlib
import gc
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from .functions import following_custom_functions
from .operators import Layer, dtype_name
from .recorder import Recorder, tensors_in
from .residents import kept_by, storage_of, whole
from .scopes import AutocastQuestions, following_autocast, following_checkpoints, following_modules
from .steps import Code, ImportFailure, Section, Size, Step, Trace
from .subject import Subject, WithoutCuda, as_list


def _in_transfer_order(module: nn.Module, prefix: str) -> Iterator[tuple[str, torch.Tensor]]:
    """The order in which .cuda() places tensors, which decides where they lie in the allocator's segments."""
    for name, child in module.named_children():
        yield from _in_transfer_order(child, f"{prefix}{name}.")
    for name, tensor in [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]:
        yield prefix + name, tensor


def _crops(index: Any) -> bool:
    return (
        isinstance(index, tuple) and all(isinstance(part, slice) for part in index) and any(part.stop for part in index)
    )


class _Conversions(WithoutCuda):
    """Records the calls that PyTorch skips in this run but might not at another layout, precision or size."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.contiguous and args[0].is_meta:
            return torch.ops.aten.contiguous(*args, **(kwargs or {}))
        if func is torch.Tensor.__getitem__ and args[0].is_meta and _crops(args[1]):
            result = args[0]
            for axis, part in enumerate(args[1]):
                if part != slice(None):
                    result = torch.ops.aten.slice(result, axis, part.start, part.stop, part.step or 1)
            return result
        if not args or not torch.is_tensor(args[0]) or not args[0].is_meta or self.recorder.paused:
            return super().__torch_function__(func, types, args, kwargs)
        if func == torch.Tensor.requires_grad.__get__:  # Autograd is not running, so the recorder keeps track.
            return self.recorder.needs_grad(args[0])
        if func == torch.Tensor.device.__get__:  # Some modules take other steps on the meta device.
            return torch.device("cuda", 0)
        if func == torch.Tensor.dtype.__get__ and args[0].dtype == torch.float32:
            self.recorder.note_dtype_read(args[0])
        if func is torch.Tensor.float and args[0].dtype == torch.float32:
            with self.recorder.pause():
                result = args[0].view_as(args[0])
            differentiable = torch.is_grad_enabled() and self.recorder.needs_grad(args[0])
            self.recorder.emit(Layer("cast", x=args[0], dtype="float32"), [result], differentiable)
            return result
        return super().__torch_function__(func, types, args, kwargs)


def _is_coarser(scores: torch.Tensor, size: Sequence[int]) -> bool:
    """Whether these are a score for each place of an image of `size`, but on a smaller grid."""
    if scores.dim() != len(size) + 2 or len(size) < 2 or scores.shape[2:] in ((1,) * len(size), tuple(size)):
        return False
    return all(side <= whole for side, whole in zip(scores.shape[2:], size, strict=True))


def _cross_entropy(outputs: Any, labels: torch.Tensor) -> torch.Tensor:
    """Summed over every output that the labels suit, as for auxiliary classifiers and heads."""
    every = tensors_in(outputs)
    losses = []
    for scores in every:
        if _is_coarser(scores, labels.shape[1:]) and scores.shape[1] == every[0].shape[1]:
            mode = "bilinear" if scores.dim() == 4 else "trilinear"
            losses.append(F.cross_entropy(F.interpolate(scores, size=labels.shape[1:], mode=mode), labels))
        elif scores.shape[:1] + scores.shape[2:] == labels.shape:
            losses.append(F.cross_entropy(scores, labels))
    return sum(losses[1:], losses[0])


class Tracer:
    def __init__(self, subject: Subject, note: Callable[[str], None]) -> None:
        self.subject = subject
        self.note = note
        self.weights: list[Step] = []
        self._known: dict[int, tuple[str, bool]] = {}
        self._kept: list[torch.Tensor] = []  # A module may replace a buffer, and its id must not be used again.
        self._modes = {module: module.training for module in subject.module.modules()}
        self._float_targets = False
        self.assumed_loss = ""
        self._others: dict[int, nn.Module] = {}  # Modules that ran, although they are no part of the subject.
        self._stray_weights: list[torch.Tensor] = []
        self._strays: list[weakref.ref[torch.Tensor]] = []
        self._has_run = False
        self.autocast = AutocastQuestions()
        self._place(_in_transfer_order(subject.module, ""))
        if isinstance(subject.loss, nn.Module):
            self._place(_in_transfer_order(subject.loss, "loss."))

    def _place(self, tensors: Iterable[tuple[str, torch.Tensor]]) -> None:
        for name, tensor in tensors:
            if id(tensor) in self._known:
                continue
            variable = f"w{len(self.weights) + 1}"
            self._known[id(tensor)] = (variable, isinstance(tensor, nn.Parameter) and tensor.requires_grad)
            self._kept.append(tensor)
            arguments: dict[str, Any] = {"shape": list(tensor.shape), "dtype": dtype_name(tensor.dtype)}
            if isinstance(tensor, nn.Parameter):
                arguments["frozen"] = not tensor.requires_grad
            self.weights.append(Step("weight" if "frozen" in arguments else "buffer", arguments, [variable], name=name))

    def _set_mode(self, training: bool) -> None:
        """Parts that the user put in eval mode inside a training model stay so."""
        self.subject.module.train(training)
        if training and self._modes[self.subject.module]:
            for module, was_training in self._modes.items():
                module.training = module.training and was_training

    @contextlib.contextmanager
    def _recording(self, recorder: Recorder, training: bool) -> Iterator[None]:
        def note_other(module: nn.Module, _: Any) -> None:
            if module not in self._modes:
                self._others.setdefault(id(module), module)

        with contextlib.ExitStack() as stack:
            stack.enter_context(following_modules(self.subject.module, recorder))
            stack.enter_context(nn.modules.module.register_module_forward_pre_hook(note_other))
            if gc.isenabled():  # Collections would free tensors at moments that differ between runs.
                gc.disable()
                stack.callback(gc.enable)
            stack.enter_context(torch.set_grad_enabled(training))
            stack.enter_context(torch._C._AutoDispatchBelowAutograd())
            stack.enter_context(following_custom_functions(recorder))
            stack.enter_context(following_checkpoints(recorder, self.note))
            stack.enter_context(following_autocast(recorder, self.autocast))
            stack.enter_context(_Conversions(recorder))
            stack.enter_context(recorder)
            yield

    @staticmethod
    def _feeds(made: Any, stem: str, recorder: Recorder, steps: list[Step]) -> list[torch.Tensor]:
        with recorder.pause():
            tensors = [torch.empty(given.shape, dtype=given.dtype, device="meta") for given in as_list(made)]
        for number, tensor in enumerate(tensors, 1):
            name = stem if len(tensors) == 1 else f"{stem}{number}"
            recorder.adopt(tensor, name)
            arguments = {"shape": list(tensor.shape), "dtype": dtype_name(tensor.dtype)}
            steps.append(Step("tensor", arguments, [name], [tuple(tensor.shape)]))
        return tensors

    def _targets(self, outputs: Any, trace: Trace, recorder: Recorder) -> list[torch.Tensor]:
        if self.subject.targets is not None:
            with recorder.pause(), torch.device("meta"):
                made = self.subject.targets(trace.batch, *trace.size)
            return self._feeds(made, "target", recorder, trace.targets)
        scores = tensors_in(outputs)[0]
        like_scores = self._float_targets or scores.dim() < 2
        shape = scores.shape if like_scores else scores.shape[:1] + scores.shape[2:]
        dtype = scores.dtype if like_scores else torch.int64
        if self.subject.loss is None and _is_coarser(scores, trace.size):
            shape = torch.Size([trace.batch, *trace.size])
        elif scores.dim() > 2 and scores.shape[-len(trace.size) :] != trace.size:  # Only the output has its size.
            return [torch.empty(shape, dtype=dtype, device="meta")]
        with recorder.pause():
            made = torch.empty(shape, dtype=dtype, device="meta")
        return self._feeds(made, "target", recorder, trace.targets)

    def _loss(self, outputs: Any, trace: Trace, recorder: Recorder, keep: list[Any]) -> Any:
        first = tensors_in(outputs)[0]
        if self.subject.loss is None and first.dim() == 0:
            return first  # The module computes its own.
        keep += self._targets(outputs, trace, recorder)
        recorder.enter_module("loss", False)
        if self.subject.loss is not None:
            return self.subject.loss(outputs, *keep)
        if first.dim() < 2:
            self.assumed_loss = "the mean squared error"
            return F.mse_loss(outputs, *keep)
        enlarged = _is_coarser(first, keep[0].shape[1:])
        self.assumed_loss = "cross-entropy" + (
            ", with the scores enlarged to labels for each pixel" if enlarged else ""
        )
        return _cross_entropy(outputs, *keep)

    def run(self, batch: int, size: Size, training: bool) -> Trace:
        if self._has_run:
            return self._run_with_suitable_targets(batch, size, training)
        before = self._residents()
        trace = self._run_with_suitable_targets(batch, size, training)
        # What the first run found outside the module, such as a teacher, is on the card all the time.
        self._has_run = True
        count = len(self.weights)
        for number, module in enumerate(self._others.values(), 1):
            self._place(_in_transfer_order(module, f"outside{number}."))
        self._place((f"outside.{number}", weight) for number, weight in enumerate(self._stray_weights, 1))
        found = self._residents()
        strays = (tensor for reference in self._strays if (tensor := reference()) is not None)
        found.update(
            {storage_of(t): (f"outside.tensor{n}", t) for n, t in enumerate(strays, 1) if storage_of(t) not in found}
        )
        # What each run makes anew, such as a stored activation, is among that run's own results.
        if not set(found) <= set(before) | {storage_of(tensor) for tensor in self._kept}:
            self._run_with_suitable_targets(batch + 1, size, training)
            lasting = {
                *self._residents(),
                *(storage_of(t) for reference in self._strays if (t := reference()) is not None),
            }
            found = {storage: item for storage, item in found.items() if storage in lasting}
        placed = {storage_of(tensor) for tensor in self._kept}
        self._place(item for storage, item in found.items() if storage not in placed)
        return trace if len(self.weights) == count else self._run_with_suitable_targets(batch, size, training)

    def _residents(self) -> dict[int, tuple[str, torch.Tensor]]:
        """By their storages."""
        roots = [
            self.subject.module,
            *self._others.values(),
            *[self.subject.loss] * isinstance(self.subject.loss, nn.Module),
        ]
        return {storage_of(tensor): (name, whole(tensor)) for root in roots for name, tensor in kept_by(root)}

    def _run_with_suitable_targets(self, batch: int, size: Size, training: bool) -> Trace:
        try:
            return self._run(batch, size, training)
        except _LossRefused as refusal:
            if self.subject.targets is not None or self.subject.loss is None or self._float_targets:
                raise refusal.error from None
            # Without stated targets, a loss that refuses class labels gets tensors shaped like the output.
            self._float_targets = True
            try:
                return self._run(batch, size, training)
            except _LossRefused:
                self._float_targets = False
                raise refusal.error from None

    def _run(self, batch: int, size: Size, training: bool) -> Trace:
        self._set_mode(training)
        recorder = Recorder(self._known)
        trace = Trace(batch, size, network=recorder.section)
        with torch.device("meta"), WithoutCuda():
            made = self.subject.inputs(batch, *size)
        inputs = self._feeds(made, "input" if self.subject.under_part is None else "image", recorder, trace.inputs)
        targets: list[Any] = []
        with self._recording(recorder, training):
            outputs = self.subject.module(*inputs)
            held = recorder.live_locals()  # Also what the module has stored on itself.
            if not held or not tensors_in(outputs):
                raise ImportFailure("the module gives no tensor that it has computed")
            trace.network.results = list(held)
            trace.output = next((name for name, tensor in held.items() if tensor is tensors_in(outputs)[0]), "")
            if training:
                recorder.section = trace.loss
                shapes = [tuple(tensor.shape) for tensor in held.values()]
                trace.loss.steps.append(Step("", {"value": Code("outputs")}, list(held), shapes, gives_list=True))
                try:
                    loss = tensors_in(self._loss(outputs, trace, recorder, targets))[0]
                except ImportFailure:
                    raise
                except Exception as error:
                    raise _LossRefused(error) from None
                if not recorder.needs_grad(loss):
                    raise ImportFailure("the loss depends on no trainable parameter, so there is nothing to train")
                trace.loss.results = [recorder.refer(loss, []).text]
            recorder.section = Section()
        self._stray_weights = recorder.stray_weights
        self._strays = recorder.strays
        return trace


class _LossRefused(Exception):
    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error
