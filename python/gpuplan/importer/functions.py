"""Follows a user's own torch.autograd.Function: what it keeps, and how much its backward needs."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .operators import Layer
from .recorder import Recorder, tensors_in
from .scopes import checkpoint_scope


class _Context:
    """Stands in for `ctx`."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    @property
    def saved_variables(self) -> tuple[Any, ...]:
        return self.saved_tensors

    def _ignore(self, *_: Any) -> None:
        """These change nothing that is allocated in the forward pass."""

    mark_dirty = mark_non_differentiable = set_materialize_grads = save_for_forward = _ignore


class _PeakCounter(TorchDispatchMode):
    """The most bytes that results made under it hold at one time."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.live: dict[int, int] = {}
        self.peak_bytes = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        old = {id(tensor.untyped_storage()) for tensor in tensors_in((args, kwargs))}
        for storage in (tensor.untyped_storage() for tensor in tensors_in(result)):
            if id(storage) not in old and id(storage) not in self.live:
                self.live[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.live.pop, id(storage))
        self.peak_bytes = max(self.peak_bytes, sum(self.live.values()))
        return result


def _bytes(tensor: torch.Tensor) -> int:
    return int(tensor.numel() * tensor.element_size())


def _backward_extra(
    function: Any, context: _Context, inputs: list[torch.Tensor], results: Any, recorder: Recorder
) -> float:
    """Backward's temporaries beyond its gradients, in multiples of the function's largest tensor."""
    with recorder.pause(), torch.no_grad():
        each = results if isinstance(results, tuple) else (results,)
        grads = [torch.empty_like(result) if torch.is_tensor(result) else None for result in each]
        with _PeakCounter() as counter:
            function.backward(context, *grads)
    gradient_bytes = sum(_bytes(tensor) for tensor in inputs if recorder.needs_grad(tensor))
    largest = max(_bytes(tensor) for tensor in inputs + tensors_in(results))
    return round(max(counter.peak_bytes - gradient_bytes, 0) / max(largest, 1), 3)


def _apply(function: Any, arguments: tuple[Any, ...], recorder: Recorder) -> Any:
    needs = tuple(torch.is_tensor(value) and recorder.needs_grad(value) for value in arguments)
    context = _Context(needs)
    with torch.no_grad():
        if function.setup_context is torch.autograd.Function.setup_context:
            results = function.forward(context, *arguments)
        else:
            results = function.forward(*arguments)
            function.setup_context(context, arguments, results)
        # An input handed back unchanged becomes a view, so that the input keeps its own history.
        if any(results is value for value in arguments):
            results = results.view_as(results)
    if torch.is_grad_enabled() and any(needs):
        inputs = [value for value in arguments if torch.is_tensor(value) and value.is_meta]
        layer = Layer(
            "function",
            gives_list=True,
            results=tensors_in(results),
            inputs=inputs,
            saves=[tensor for tensor in tensors_in(vars(context)) if tensor.is_meta],
            backward_extra=float(_backward_extra(function, context, inputs, results, recorder)),
        )
        with recorder.pause():
            recorder.emit(layer, tensors_in(results), True)
    return results


def _checkpoint(run: Callable[..., Any], arguments: tuple[Any, ...], recorder: Recorder) -> Any:
    """PyTorch's reentrant form, or a copy of it. Its first argument says whether to keep the random state."""
    if not isinstance(arguments[0], bool):
        raise recorder.unmodelled("a CheckpointFunction that is not PyTorch's")
    with checkpoint_scope(recorder, True):
        return run(*arguments[1:])


@contextlib.contextmanager
def following_custom_functions(recorder: Recorder) -> Iterator[None]:
    def apply(function: Any, *arguments: Any) -> Any:
        if function.__name__ == "CheckpointFunction":
            return _checkpoint(arguments[0], arguments[1:], recorder)
        return _apply(function, arguments, recorder)

    # The base class is patched, since user code often keeps its own reference to Function.apply.
    with mock.patch.object(torch.autograd.function._SingleLevelFunction, "apply", classmethod(apply), create=True):
        yield
