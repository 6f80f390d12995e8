"""Finds the tensors that a module keeps on the card, though they are neither parameters nor buffers."""

from __future__ import annotations

import collections
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

_MOST_NESTED = 6
_MOST_ITEMS = 100_000  # Of one list or dict. A longer one is data, such as a vocabulary.
_OWN_ATTRIBUTES = frozenset(vars(nn.Module()))


def _parts(thing: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(thing, dict | list | tuple | collections.deque) and len(thing) <= _MOST_ITEMS:
        yield from thing.items() if isinstance(thing, dict) else enumerate(thing)
    elif not isinstance(thing, type | types.ModuleType | types.FunctionType | types.MethodType):
        yield from getattr(thing, "__dict__", {}).items()


def _within(name: str, thing: Any, seen: set[int], depth: int) -> Iterator[tuple[str, torch.Tensor]]:
    if id(thing) in seen or depth > _MOST_NESTED or isinstance(thing, nn.Module | nn.Parameter):
        return
    seen.add(id(thing))
    if isinstance(thing, torch.Tensor):
        if thing.is_meta:
            yield name, thing
        return
    for key, part in _parts(thing):
        yield from _within(f"{name}.{key}", part, seen, depth + 1)


def kept_by(root: nn.Module) -> list[tuple[str, torch.Tensor]]:
    """Those in the attributes of its modules and their classes, and in the lists, dicts and objects there."""
    seen: set[int] = set()
    found: list[tuple[str, torch.Tensor]] = []
    for path, module in root.named_modules():
        for name, thing in {**vars(type(module)), **vars(module)}.items():
            if name not in _OWN_ATTRIBUTES and not name.startswith("__"):
                found += _within(f"{path}.{name}".lstrip("."), thing, seen, 0)
    return found


def whole(tensor: torch.Tensor) -> torch.Tensor:
    """A view keeps all of its base on the card."""
    return tensor if tensor._base is None else tensor._base


def storage_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata) if tensor.layout == torch.strided else id(tensor)
