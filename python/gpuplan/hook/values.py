"""Gives a script on the simulated card the values that its branches and sizes depend on."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.utils import _python_dispatch as dispatch
from torch.utils._pytree import tree_leaves, tree_map

from . import collectives
from .compiled import uncompiled
from .contents import Recipe, is_blank, is_on_card, on_card, read
from .patching import wrap

aten = torch.ops.aten
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

# By a part of their names. What these make is noise, and what they change keeps its values. So weights stay as
# they were, and a GradScaler never finds an overflow.
_NEVER_COMPUTED = ("empty", "_foreach", "_fused", "_amp", "cudnn", "record_stream")
# The work of a network and of its loss, which is computed only on small tensors.
_COSTLY = ("conv", "mm", "matmul", "linear", "norm", "attention", "pool", "upsample", "roi_", "loss", "entropy", "drop")
_MOST_COSTLY_ELEMENTS = 1 << 16
_MOST_ELEMENTS = 1 << 28


class _Traits(NamedTuple):
    is_view: bool
    is_composite: bool
    most_elements: int
    written: list[tuple[int, str]]  # The positions and names of the arguments that it changes.


@functools.lru_cache(maxsize=None)
def _traits_of(operator: Any) -> _Traits:
    name = operator.name()
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, name)
    is_costly = any(part in name for part in _COSTLY)
    is_dispatched = torch._C._dispatch_has_kernel(name)
    return _Traits(
        is_view=operator.is_view or torch.Tag.inplace_view in operator.tags,
        is_composite=is_dispatched and has_kernel(_COMPOSITE) and not has_kernel("CUDA") and not is_costly,
        most_elements=-1
        if any(part in name for part in _NEVER_COMPUTED)
        else (_MOST_COSTLY_ELEMENTS if is_costly else _MOST_ELEMENTS),
        written=[
            (position, argument.name)
            for position, argument in enumerate(operator._schema.arguments)
            if argument.alias_info is not None and argument.alias_info.is_write
        ],
    )


def _remember(operator: Any, traits: _Traits, args: Any, kwargs: Any, result: Any) -> None:
    inputs = [leaf for leaf in tree_leaves((args, kwargs)) if is_on_card(leaf)]
    outputs = tree_leaves(result)
    on_cards = inputs + [output for output in outputs if is_on_card(output)]
    if not on_cards or max(tensor.numel() for tensor in on_cards) > traits.most_elements:
        return
    given = {tensor.untyped_storage()._cdata for tensor in inputs}
    made = [out if is_blank(out) and out.untyped_storage()._cdata not in given else None for out in outputs]
    changed = [args[position] if position < len(args) else kwargs.get(name) for position, name in traits.written]
    Recipe(operator, args, kwargs, [leaf for leaf in tree_leaves(changed) if is_on_card(leaf)], made)


class _Values(dispatch.TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # That would import the compiler, which takes seconds.

    @uncompiled
    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        traits = _traits_of(operator)
        if traits.is_composite:  # Inference mode hands these over whole.
            with _pushed():
                return operator._op_dk(_COMPOSITE, *args, **kwargs)
        if operator in (aten._local_scalar_dense.default, aten.equal.default):
            return operator(*map(read, args))
        if operator is aten.multinomial.default and args[0].is_cuda:
            with _pushed():  # In older releases its kernel reads back a check of the probabilities.
                return operator._op_dk(torch._C.DispatchKey.CUDA, *args, **kwargs)
        result = operator(*args, **kwargs)
        if operator.namespace == "c10d":
            collectives.fill_in(operator, args)
        elif operator in (aten._to_copy.default, aten.copy_.default) and result.is_cpu:
            source = args[operator is aten.copy_.default]
            if is_on_card(source) and source.numel() <= _MOST_ELEMENTS:
                result.copy_(read(source))
        elif not traits.is_view and traits.most_elements >= 0:
            _remember(operator, traits, args, kwargs, result)
        return result


_MODE = _Values()


@contextlib.contextmanager
def _pushed() -> Iterator[None]:
    dispatch._push_mode(_MODE)
    try:
        yield
    finally:
        dispatch._pop_mode()


@contextlib.contextmanager
def followed() -> Iterator[None]:
    """For a thread that is not followed yet."""
    # Otherwise torch.tensor(data, device="cuda") makes its copy where no mode sees it.
    torch._C._set_only_lift_cpu_tensors(True)
    with contextlib.nullcontext() if _MODE in dispatch._get_current_dispatch_mode_stack() else _pushed():
        yield


def unfollowed() -> Any:
    """Under any mode PyTorch avoids some work in place, in autograd and in linear layers, and takes more memory."""
    is_on_top = dispatch._get_current_dispatch_mode() is _MODE
    return dispatch._pop_mode_temporarily() if is_on_top else contextlib.nullcontext()


def followed_if_compiled() -> Any:
    """An older compiler does not work under a mode, so there a compiled function reads zeros between its graphs."""
    return contextlib.nullcontext() if hasattr(_Values, "ignore_compile_internals") else unfollowed()


def stand_in(operator: Any, *args: Any, **kwargs: Any) -> Any:
    """For an operator whose kernel would say how large its result is."""
    device = args[0].device
    if operator.namespace == "torchvision":
        # Non-maximum suppression keeps every box: that is the most it can, and noise has no true overlaps.
        return on_card(read(args[1]).argsort(descending=True), device)
    return tree_map(lambda result: on_card(result, device), operator(*map(read, args), **kwargs))


def _start_followed(original: Callable[[Any], None], thread: Any) -> None:
    thread.run = followed()(thread.run)
    original(thread)


def _stop_following() -> None:
    if dispatch._get_current_dispatch_mode() is _MODE:
        dispatch._pop_mode()


def install() -> None:
    torch._C._set_only_lift_cpu_tensors(True)
    dispatch._push_mode(_MODE)
    wrap(threading.Thread, "start", _start_followed)
    # A forked process is a loader's worker, unless it goes on to use a card.
    os.register_at_fork(after_in_child=_stop_following)
    collectives.install(unfollowed)


def resume() -> None:
    if _MODE not in dispatch._get_current_dispatch_mode_stack():
        dispatch._push_mode(_MODE)
