"""Operators whose result has a size that follows from the data."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from . import places
from .patching import on_import

_OPERATORS = (
    "nonzero",  # Indexing with a mask comes down to this.
    "_unique",
    "_unique2",
    "unique_dim",
    "unique_consecutive",
    "bincount",
    "repeat_interleave.Tensor",
)
# Printing a tensor, and synchronised batch norm's look for ranks without images.
_HARMLESS_FILES = ("torch/_tensor_str.py", "torch/nn/modules/_functions.py")


class DataDependence:
    def __init__(self, stand_in: Callable[..., Any] | None) -> None:
        """`stand_in` takes an operator and its arguments, where the card cannot say how large the result is."""
        self.places: dict[places.Place, None] = {}  # In the order of their first use.
        self._stand_in = stand_in
        self._libraries: list[Any] = []  # Their kernels last as long as they do.

    def install(self) -> None:
        self._intercept("aten", _OPERATORS)
        on_import("torchvision", lambda _: self._intercept("torchvision", ("nms",)))

    def _intercept(self, namespace: str, names: tuple[str, ...]) -> None:
        """Just above the backends, where the calls that other kernels make pass too."""
        library = torch.library.Library(namespace, "IMPL")
        self._libraries.append(library)
        for name in names:
            packet, _, overload = name.partition(".")
            operator = getattr(getattr(getattr(torch.ops, namespace), packet, None), overload or "default", None)
            if operator is not None:
                library.impl(name, functools.partial(self._run, operator), "BackendSelect", with_keyset=True)

    def _run(self, operator: Any, keys: Any, *args: Any, **kwargs: Any) -> Any:
        if args[0].is_cuda:
            place = places.here()
            if place and not any(frame.f_code.co_filename.endswith(_HARMLESS_FILES) for frame in places.frames()):
                self.places[place] = None
            if self._stand_in is not None:
                return self._stand_in(operator, *args, **kwargs)
        return operator.redispatch(keys.remove(torch._C.DispatchKey.BackendSelect), *args, **kwargs)
