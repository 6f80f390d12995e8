"""Under FSDP, a rank's weights, gradients and optimizer state are its shards, and what it gathers is communication."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import torch

from .ledger import Ledger
from .patching import wrap

_PACKAGES = ("torch.distributed.fsdp.", "torch.distributed._composable.fsdp.")


def whole_count(parameter: Any) -> int:
    """Of its elements over all ranks."""
    return int(getattr(parameter, "_unpadded_unsharded_size", parameter).numel())


class Shards:
    def __init__(self, ledger: Ledger) -> None:
        self.is_seen = False
        self._ledger = ledger
        self._watched: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def watch(self, root: Any) -> None:
        """Comes before a call of the network."""
        kinds = (kind for module in root.modules() for kind in type(module).__mro__)
        if self.is_seen or not any(kind.__module__.startswith(_PACKAGES) for kind in kinds):
            return
        self.is_seen = True
        for module in root.modules():
            module.register_forward_pre_hook(self._watch_gradient)  # After FSDP's own, which gathers the weight.
        wrap(torch.UntypedStorage, "resize_", self._make_room_for_gathered)
        wrap(torch.distributed, "all_gather_into_tensor", self._gather)
        wrap(torch.distributed, "reduce_scatter_tensor", self._scatter)

    def _watch_gradient(self, module: Any, _: Any) -> None:
        """A whole gradient lives until it has been scattered."""
        if torch.compiler.is_compiling():
            return
        weight = getattr(module, "weight", None)
        if isinstance(weight, torch.Tensor) and weight.requires_grad and id(weight) not in self._watched:
            self._watched[id(weight)] = weight
            weight.register_hook(lambda gradient: self._ledger.mark_role("weight gradients", [gradient]))

    def _make_room_for_gathered(self, original: Callable[[Any, int], Any], storage: Any, size: int) -> Any:
        result = original(storage, size)
        if size > 0 and storage.is_cuda:
            self._ledger.mark(storage.device.index, ["role", "communication", [storage.data_ptr()]])
        return result

    def _gather(self, original: Callable[..., Any], output_tensor: Any, *args: Any, **kwargs: Any) -> Any:
        self._ledger.mark_role("communication", [output_tensor])
        return original(output_tensor, *args, **kwargs)

    def _scatter(self, original: Callable[..., Any], output: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
        self._ledger.mark_role("weight gradients", [output])
        self._ledger.mark_role("communication", [input])
        return original(output, input, *args, **kwargs)
