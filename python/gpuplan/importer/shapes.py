"""Remembers the shapes that operators give. PyTorch works them out in Python, and a network repeats its layers."""

from __future__ import annotations

from typing import Any

import torch

_PLAIN = (bool, int, float, str, type(None), torch.dtype, torch.memory_format)
_Layout = tuple[tuple[int, ...], tuple[int, ...], torch.dtype]


class _NotRepeatable(Exception):
    pass


def _layout_of(tensor: torch.Tensor) -> _Layout:
    return tuple(tensor.shape), tensor.stride(), tensor.dtype


def _key_of(value: Any, storages: set[int]) -> Any:
    if isinstance(value, list | tuple):
        return tuple(_key_of(item, storages) for item in value)
    if isinstance(value, _PLAIN):
        return type(value), value
    if not isinstance(value, torch.Tensor) or not value.is_meta or value.layout != torch.strided:
        raise _NotRepeatable
    storages.add(value.untyped_storage()._cdata)
    return _layout_of(value)


def _is_new(result: Any, given_storages: set[int]) -> bool:
    is_plain = type(result) is torch.Tensor and result.is_meta and result.layout == torch.strided
    return is_plain and result.untyped_storage()._cdata not in given_storages and result.storage_offset() == 0


class KnownShapes:
    def __init__(self) -> None:
        self._layouts: dict[Any, _Layout] = {}

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """As `func(*args, **kwargs)`. Only a call that gives one new tensor is remembered."""
        storages: set[int] = set()
        try:
            key = func, torch.get_default_dtype(), _key_of([args, sorted(kwargs.items())], storages)
        except _NotRepeatable:
            return func(*args, **kwargs)
        if key in self._layouts:
            shape, stride, dtype = self._layouts[key]
            return torch.empty_strided(shape, stride, dtype=dtype, device="meta")
        result = func(*args, **kwargs)
        if _is_new(result, storages) and not func._schema.is_mutable:
            self._layouts[key] = _layout_of(result)
        return result
