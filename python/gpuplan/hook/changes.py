"""Runs the job as it would run with a remedy, so that plan can say what the remedy gains."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_map_only
from torch.utils.checkpoint import checkpoint

from . import channel
from .patching import wrap

_CONTAINERS = (torch.nn.Sequential, torch.nn.ModuleList)


def _blocks_of(module: Any) -> Iterator[Any]:
    """The parts that a network repeats: the innermost that stand in a list, and have layers of their own."""
    for child in module.children():
        inner = list(_blocks_of(child))
        is_block = isinstance(module, _CONTAINERS) and not isinstance(child, torch.nn.ModuleList)
        has_layers = bool(child._modules) and any(weight.dim() > 1 for weight in child.parameters())
        yield from [child] if is_block and has_layers and len(inner) < 2 else inner


class Changes:
    def __init__(self) -> None:
        self._remedy = channel.request()["remedy"]
        self.recomputed_kinds: dict[str, None] = {}  # The classes of the blocks, in their order.

    def run_network(self, network: Any, forward: Callable[[], Any]) -> Any:
        if self._remedy == "checkpointing" and isinstance(network, torch.nn.Module):
            self._recompute_blocks(network)
        if self._remedy != "mixed-precision":
            return forward()
        with torch.autocast("cuda", torch.float16):
            output = forward()
        return tree_map_only(torch.Tensor, _in_full_precision, output)  # The loss is not under autocast here.

    def _recompute_blocks(self, network: Any) -> None:
        for block in _blocks_of(network):
            if "forward" not in vars(block):
                self.recomputed_kinds[type(block).__name__] = None
                wrap(block, "forward", _recomputed)


def _in_full_precision(tensor: Any) -> Any:
    return tensor.float() if tensor.dtype == torch.float16 else tensor


def _recomputed(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return checkpoint(forward, *args, use_reentrant=False, **kwargs)
