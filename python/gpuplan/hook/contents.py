"""What the simulated card's memory would hold, worked out on the CPU and only once something reads it.

A storage carries the recipe that made it. One without a recipe holds noise, as from an untrained network.
"""

from __future__ import annotations

import itertools
import threading
import weakref
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map

CPU = torch.device("cpu")
# Above zero and below one, so that logarithms, roots and probabilities all make sense of it.
NOISE_RANGE = (0.01, 0.5)
_NOISE_PERIOD = 65537  # A prime, so that no two rows of a tensor are alike.
_MOST_COPIED_ELEMENTS = 1 << 20  # A script may reuse a host tensor. The large ones are images, which decide no size.

_seeds = itertools.count()
_lock = threading.RLock()


def is_on_card(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_cuda and value.layout == torch.strided


class Layout(NamedTuple):
    dtype: Any
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    storage_bytes: int

    def over(self, storage: Any) -> Any:
        return torch.empty(0, dtype=self.dtype, device=CPU).set_(storage, self.offset, self.shape, self.stride)

    def noise(self) -> Any:
        """A whole storage. Masks are true, which errs towards more memory; indices are 0, which is always valid."""
        count = self.storage_bytes // self.dtype.itemsize
        if not self.dtype.is_floating_point:
            return torch.full([count], self.dtype == torch.bool, dtype=self.dtype, device=CPU).untyped_storage()
        period = torch.empty(min(count, _NOISE_PERIOD), dtype=torch.float32, device=CPU)
        period.uniform_(*NOISE_RANGE, generator=torch.Generator().manual_seed(next(_seeds)))
        return period.to(self.dtype).repeat(-(-count // _NOISE_PERIOD)).untyped_storage()

    def holding(self, values: Any) -> Any:
        """A whole storage."""
        result = self.over(torch.UntypedStorage(self.storage_bytes, device=CPU))
        result.copy_(values)
        return result.untyped_storage()


def layout_of(tensor: Any) -> Layout:
    storage_bytes = tensor.untyped_storage().nbytes()
    return Layout(tensor.dtype, tensor.storage_offset(), tuple(tensor.shape), tensor.stride(), storage_bytes)


class Contents:
    """Of one storage, between two writes."""

    def __init__(self, recipe: Recipe | None = None, index: int = 0, storage: Any = None) -> None:
        self.recipe = recipe
        self._index = index
        self._storage = storage
        self.views: weakref.WeakSet[View] = weakref.WeakSet()  # Through which it may yet be read.

    def storage(self, layout: Layout) -> Any:
        if self.recipe is not None:
            self._storage = self.recipe.results()[self._index]
            self.recipe = None
        if self._storage is None or self._storage.nbytes() < layout.storage_bytes:
            self._storage = layout.noise()
        return self._storage


class View:
    """A tensor as it was at one moment. It holds none of the card's memory."""

    def __init__(self, tensor: Any) -> None:
        self.layout = layout_of(tensor)
        self.contents: Contents = vars(tensor.untyped_storage()).setdefault("plan_contents", Contents())
        self.contents.views.add(self)

    def values(self) -> Any:
        with _lock:
            return self.layout.over(self.contents.storage(self.layout))


def is_blank(value: Any) -> bool:
    return is_on_card(value) and not hasattr(value.untyped_storage(), "plan_contents")


def _give(tensor: Any, contents: Contents) -> None:
    tensor.untyped_storage().plan_contents = contents


def _kept(value: Any) -> Any:
    if is_on_card(value):
        return View(value)
    if isinstance(value, torch.Tensor):
        return value.detach().clone() if value.numel() <= _MOST_COPIED_ELEMENTS else value.detach()
    if isinstance(value, torch.device):
        return CPU
    return None if isinstance(value, torch.Generator) else value


class Recipe:
    """One operator that ran on the card. `written` are the arguments that it changed."""

    def __init__(self, operator: Any, args: Any, kwargs: Any, written: list[Any], outputs: list[Any]) -> None:
        self._operator = operator
        self._arguments: Any = tree_map(_kept, (args, kwargs))
        self._written = [View(tensor) for tensor in written]
        self._outputs = [layout_of(tensor) if is_on_card(tensor) else None for tensor in outputs]
        self._results: list[Any] | None = None
        for index, tensor in enumerate([*written, *outputs]):
            if is_on_card(tensor):
                _give(tensor, Contents(self, index))

    def _unfinished_inputs(self) -> list[Recipe]:
        recipes = (leaf.contents.recipe for leaf in tree_leaves(self._arguments) if isinstance(leaf, View))
        return [recipe for recipe in recipes if recipe is not None and recipe._results is None]

    def results(self) -> list[Any]:
        waiting = [self]  # Chains are too long for recursion.
        while self._results is None:
            recipe = waiting[-1]
            unfinished = recipe._unfinished_inputs()
            waiting += unfinished
            if not unfinished and waiting.pop()._results is None:
                recipe._results = recipe._compute()
                recipe._arguments, recipe._written = (), []
        return self._results

    def _storage_to_change(self, view: View) -> Any:
        """A copy only if something else may read the old values: a volume is written window by window."""
        storage = view.contents.storage(view.layout)
        own = {leaf for leaf in [*tree_leaves(self._arguments), *self._written] if isinstance(leaf, View)}
        return storage if own.issuperset(view.contents.views) else storage.clone()

    def _compute(self) -> list[Any]:
        copies = {view.contents: self._storage_to_change(view) for view in self._written}

        def on_cpu(leaf: Any) -> Any:
            if not isinstance(leaf, View):
                return leaf
            return leaf.layout.over(copies[leaf.contents]) if leaf.contents in copies else leaf.values()

        args, kwargs = tree_map(on_cpu, self._arguments)
        try:
            results = tree_leaves(self._operator(*args, **kwargs))
            made = [layout and layout.holding(_finite(result)) for layout, result in zip(self._outputs, results)]
        except (RuntimeError, IndexError, ValueError):  # The CPU lacks the operator, or the noise does not suit it.
            made = [None] * len(self._outputs)
        return [*(copies[view.contents] for view in self._written), *made]


def _finite(result: Any) -> Any:
    """Scripts give up when a loss is not finite, and one that is made of noise means nothing anyway."""
    is_scalar = result.numel() == 1 and result.is_floating_point()
    return result.nan_to_num(*[NOISE_RANGE[1]] * 3) if is_scalar else result


def read(value: Any) -> Any:
    return View(value).values() if is_on_card(value) else value


def write(tensor: Any, values: Any) -> None:
    """`values` may be on the card or on the host."""
    Recipe(torch.ops.aten.copy_.default, (tensor, values), {}, [tensor], [])


def on_card(values: Any, device: Any) -> Any:
    tensor = torch.empty_like(values, device=device)
    _give(tensor, Contents(storage=layout_of(tensor).holding(values)))
    return tensor
